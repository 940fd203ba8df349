import os

import pytest

from ause_ros.ros.network import private_graph, profile_environment


@pytest.fixture(scope="package", autouse=True)
def ros():
    import rclpy

    before = dict(os.environ)
    with private_graph():
        os.environ.update(profile_environment())
        rclpy.init(args=[], signal_handler_options=rclpy.signals.SignalHandlerOptions.NO)
        yield
        rclpy.shutdown()
    os.environ.clear()
    os.environ.update(before)


@pytest.fixture
def probe(tmp_path):
    from tests.ros.graph import Probe

    made = Probe(tmp_path)
    yield made
    made.close()
