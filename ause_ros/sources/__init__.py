"""The file formats that scans are read from, behind one registry."""
