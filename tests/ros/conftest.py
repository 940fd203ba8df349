import pytest

from ause_ros.ros.network import environment, private_graph, profile_environment


@pytest.fixture(scope="package", autouse=True)
def ros():
    import rclpy

    with private_graph(), environment(profile_environment()):
        rclpy.init(args=[], signal_handler_options=rclpy.signals.SignalHandlerOptions.NO)
        yield
        rclpy.shutdown()


@pytest.fixture
def probe(tmp_path):
    from tests.ros.graph import Probe

    made = Probe(tmp_path)
    yield made
    made.close()
