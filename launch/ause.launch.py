"""The segmenter, the monitor and RViz, on live topics."""

from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.conditions import IfCondition
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchContext, LaunchDescription

CONFIG = Path(get_package_share_directory("ause_ros"), "config")
ARGUMENTS = {
    "points": ("/points", "The raw clouds."),
    "labels": ("/labels", "Clouds with a label field. It may be the same topic as points."),
    "predictions": ("/segmenter/uncertainty", "What the monitor scores."),
    "params": (str(CONFIG / "params.yaml"), "The nodes' parameter file."),
    "model": ("", "A model file, which also gives the monitor its classes."),
    "preset": ("", "A known sensor, such as vlp16 or os1."),
    "queue": ("", "Scans that may wait for the segmenter."),
    "out": ("", "The folder for the monitor's report."),
    "frame": ("velodyne", "The clouds' frame, which becomes RViz's fixed frame."),
    "segmenter": ("true", "Start the segmenter. Without it, the monitor scores another model."),
    "rviz": ("false", "Start RViz."),
}


def nodes(context: LaunchContext) -> list[Node]:
    given = context.launch_configurations

    def parameters(**by_argument: str) -> list[object]:
        """The file, and then the arguments that were given."""
        named = {name: given[argument] for argument, name in by_argument.items() if given[argument]}
        typed = {n: ParameterValue(v, value_type=str) for n, v in named.items()}
        return [given["params"], *([typed] if typed else [])]

    segmenter = Node(
        package="ause_ros",
        executable="segmenter",
        output="screen",
        parameters=parameters(model="model", preset="sensor.preset", queue="queue"),
        remappings=[("points", given["points"])],
        condition=IfCondition(given["segmenter"]),
    )
    monitor = Node(
        package="ause_ros",
        executable="monitor",
        output="screen",
        parameters=parameters(model="classes", out="out"),
        remappings=[("predictions", given["predictions"]), ("labels", given["labels"])],
    )
    rviz = Node(
        package="rviz2",
        executable="rviz2",
        arguments=["-d", str(CONFIG / "ause.rviz"), "-f", given["frame"]],
        condition=IfCondition(given["rviz"]),
    )
    return [segmenter, monitor, rviz]


def generate_launch_description() -> LaunchDescription:
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=about)
        for name, (default, about) in ARGUMENTS.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=nodes)])
