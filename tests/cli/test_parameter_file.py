import pytest
import yaml

from ause_ros import InputError
from ause_ros.cli.parameter_file import parameters_for
from ause_ros.evaluation.settings import EvaluationSettings
from ause_ros.segmentation.settings import SegmenterSettings


def read(tmp_path, sections, defaults=None):
    file = tmp_path / "params.yaml"
    file.write_text(
        yaml.safe_dump({node: {"ros__parameters": own} for node, own in sections.items()}, sort_keys=False)
    )
    return parameters_for(defaults or SegmenterSettings(), file)


def test_renamed_nodes_and_wildcards_apply_and_other_nodes_do_not(tmp_path):
    sections = {
        "/**": {"use_sim_time": True, "seed": 1, "min_points": 7, "robot_description": ""},
        "/car/front_lidar_segmenter": {"mc_samples": 3, "queue": 5},
        "/velodyne_driver": {"model": "VLP16", "rpm": 600},
        "/system_monitor": {"cpu_limit": 0.9},
        "/monitor": None,
    }
    assert read(tmp_path, sections) == {"seed": 1, "mc_samples": 3}
    assert read(tmp_path, sections, EvaluationSettings()) == {"min_points": 7}


@pytest.mark.parametrize(
    ("sections", "cause"),
    [
        ({"/monitor": {"windw": 3}}, "did you mean window"),
        ({"/**": {"mc_sample": 3}}, "did you mean mc_samples"),
        ({"/perception": {"mc_samples": 3}}, "only settings of the segmenter"),
        ({"/front_segmenter": {"seed": 1}, "/rear_segmenter": {"seed": 2}}, "two nodes"),
    ],
)
def test_a_section_that_would_have_no_effect_is_refused(tmp_path, sections, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, sections)
