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
    "odometry": ("/odometry", "The vehicle's poses, if TF does not give them."),
    "params": (str(CONFIG / "params.yaml"), "The nodes' parameter file."),
    "model": ("", "A model file, which also gives the monitor its classes."),
    "sensor_frame": ("", "The sensor's TF frame, if the clouds come in another."),
    "preset": ("", "A known sensor, such as vlp16. Only a model with a fixed projection needs it."),
    "queue": ("", "Scans that may wait for the segmenter."),
    "out": ("", "The folder for the monitor's report."),
    "frame": ("velodyne", "The clouds' frame, which becomes RViz's fixed frame."),
    "segmenter": ("true", "Start the segmenter. Without it, the monitor scores another model."),
    "rviz": ("false", "Start RViz."),
}


def nodes(context: LaunchContext) -> list[Node]:
    given = context.launch_configurations
    file = Path(given["params"]).expanduser()
    if not file.is_file():  # launch_ros would only warn, and start the nodes without it
        raise FileNotFoundError(f"params:={file} is not a file")

    def parameters(**by_argument: str) -> list[object]:
        """The parameter file, overridden by those of the named launch arguments that were given."""
        named = {name: given[argument] for argument, name in by_argument.items() if given[argument]}
        typed = {n: ParameterValue(v, value_type=str) for n, v in named.items()}
        return [str(file), *([typed] if typed else [])]

    segmenter = Node(
        package="ause_ros",
        executable="segmenter",
        output="screen",
        parameters=parameters(
            model="model", preset="sensor.preset", sensor_frame="sensor.frame", queue="queue"
        ),
        remappings=[("points", given["points"])],
        condition=IfCondition(given["segmenter"]),
    )
    monitor = Node(
        package="ause_ros",
        executable="monitor",
        output="screen",
        parameters=parameters(model="classes", out="out"),
        remappings=[(topic, given[topic]) for topic in ("predictions", "labels", "odometry")],
        sigterm_timeout="60",  # it writes its report at shutdown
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
