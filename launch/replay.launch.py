"""A bag, played into both nodes and RViz. It takes every argument of ause.launch.py too."""

from pathlib import Path

from launch.actions import (
    DeclareLaunchArgument,
    ExecuteProcess,
    IncludeLaunchDescription,
    SetEnvironmentVariable,
)
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration

from ause_ros.ros.network import profile_environment
from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    bag, rate, delay = map(LaunchConfiguration, ("bag", "rate", "delay"))
    return LaunchDescription(
        [
            DeclareLaunchArgument("bag", description="The bag to play."),
            DeclareLaunchArgument("rate", default_value="1.0", description="Times real time."),
            DeclareLaunchArgument(
                "delay", default_value="15", description="Seconds for the nodes to warm up."
            ),
            DeclareLaunchArgument(
                "queue", default_value="20", description="Scans that may wait for the segmenter."
            ),
            DeclareLaunchArgument("rviz", default_value="true", description="Start RViz."),
            *(SetEnvironmentVariable(name, value) for name, value in profile_environment().items()),
            IncludeLaunchDescription(
                PythonLaunchDescriptionSource(str(Path(__file__).with_name("ause.launch.py")))
            ),
            ExecuteProcess(
                cmd=["ros2", "bag", "play", bag, "--rate", rate, "--delay", delay], output="screen"
            ),
        ]
    )
