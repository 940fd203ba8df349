import numpy as np
import pytest

from ause_ros import InputError
from ause_ros.core.classes import ClassSet
from ause_ros.core.label_map import LabelMap
from ause_ros.segmentation.model import STARTER

KITTI = ClassSet.load()


def test_ids_map_many_to_one_without_their_instance():
    assert KITTI.indices(np.array([10, 252, 60, 81, 0, 99, 7 << 16 | 10])).tolist() == [1, 1, 9, 19, 0, 0, 1]
    assert KITTI.id_of_index[[0, 1, 5, 9]].tolist() == [0, 10, 20, 40]


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ([1, 9, 15], "ids 9 are not in the class set: they look like training indices"),
        ([40, 77], "ids 77 "),
        ([0.5], "whole"),
        ([-1], "65535"),
    ],
)
def test_unknown_ids_are_never_scored_as_something_else(labels, cause):
    with pytest.raises(InputError, match=cause):
        KITTI.indices(np.array(labels))


def test_labels_may_have_ids_of_their_own():
    assert KITTI.for_labels("nuscenes-as-semantickitti").indices(np.array([30])) == KITTI.index("vegetation")
    with pytest.raises(InputError, match="barrier"):
        LabelMap.of(KITTI, "nuscenes")


def test_a_model_file_carries_its_class_set():
    assert ClassSet.load(STARTER) == KITTI


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ("b: {ids: [1], colour: [0, 0, 0]}", "id 1 stands twice"),
        ("b: {ids: [2]}", "b needs `ids` and `colour`"),
        ("b: {ids: [2], colour: [0, 0, 300]}", "colour of b"),
        ("all: {ids: [2], colour: [0, 0, 0]}", "'all' cannot name a class"),
    ],
)
def test_a_bad_class_set_is_named(tmp_path, second, cause):
    (tmp_path / "set.yaml").write_text(f"classes:\n  a: {{ids: [1], colour: [0, 0, 0]}}\n  {second}\n")
    with pytest.raises(InputError, match=cause):
        ClassSet.load(tmp_path / "set.yaml")


def test_a_leading_zero_is_not_octal(tmp_path):
    (tmp_path / "set.yaml").write_text(
        "classes:\n  a: {ids: [010], colour: [0, 0, 0]}\n  b: {ids: 08, colour: [0, 0, 0]}\n"
    )
    assert ClassSet.load(tmp_path / "set.yaml").ids == ((10,), (8,))
