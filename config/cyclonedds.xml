<?xml version="1.0" encoding="UTF-8"?>
<!-- Socket buffers that hold a whole cloud. Give it to the driver and to the nodes:
       export CYCLONEDDS_URI=file:///path/to/cyclonedds.xml
     If a node then ends with "failed to increase socket receive buffer size", let Linux allow it:
       sudo sysctl -w net.core.rmem_max=16777216 -->
<CycloneDDS xmlns="https://cdds.io/config">
  <Domain Id="any">
    <General>
      <MaxMessageSize>65500B</MaxMessageSize>
    </General>
    <Internal>
      <SocketReceiveBufferSize min="8MB" max="16MB"/>
      <Watermarks>
        <WhcHigh>16MB</WhcHigh>
      </Watermarks>
    </Internal>
  </Domain>
</CycloneDDS>
