import pytest
from rcl_interfaces.srv import GetParameters

from ause_ros.ros.children import Child


def monitor_with(probe, text, *arguments):
    file = probe.folder / "params.yaml"
    file.write_text(text)
    arguments = ["--ros-args", "--params-file", str(file), *arguments]
    probe.children.append(Child("ause_ros.ros.monitor_node", arguments, probe.log.append))
    return probe.children[-1]


def test_one_file_serves_both_nodes_and_other_instances(probe):
    monitor_with(
        probe,
        "/**: {ros__parameters: {mc_samples: 3, min_points: 5}}\n"
        "/monitor: {ros__parameters: {window: 7, roi.range: !!python/tuple [0.0, 9.0]}}\n"  # as from launch
        "/**/segmenter: {ros__parameters: {sensor.frame: roof}}\n"
        "/rear/monitor: {ros__parameters: {queue_megabytes: 9}}\n",
    )
    probe.until(lambda: probe.health["monitor"])
    names = ["min_points", "window", "queue_megabytes"]
    values = probe.call(GetParameters, "/monitor/get_parameters", names=names).values
    assert [value.integer_value for value in values] == [5, 7, 64]
    assert not any("WARN" in line for line in probe.log)


@pytest.mark.parametrize(
    ("text", "arguments", "cause"),
    [
        ("monitor: {ros__parameters: {window: 7}}", ["-r", "__ns:=/front"], "this node is /front/monitor"),
        ("monitor: {ros__parameters: {mc_samples: 3}}", [], "unknown setting 'mc_samples'"),
        ("monitor: {ros__parameters: {window: [", [], "ROS cannot start"),
    ],
)
def test_a_section_that_would_have_no_effect_is_refused(probe, text, arguments, cause):
    child = monitor_with(probe, text, *arguments)
    probe.until(lambda: child.ended)
    assert child.stop() == 1
    assert any(line.startswith("error:") and cause in line for line in probe.log), probe.log
    assert not any("Traceback" in line for line in probe.log)
