import numpy as np
import pytest
import yaml

from ause_ros import InputError
from ause_ros.core.classes import BUNDLED, ClassSet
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
    assert LabelMap.of(KITTI).merged == KITTI
    assert LabelMap.of(KITTI, "carla-as-semantickitti").truth(np.array([14])) == KITTI.index("car")
    with pytest.raises(InputError, match="barrier"):
        LabelMap.of(KITTI, "nuscenes")


def test_a_model_file_carries_its_class_set():
    assert ClassSet.load(STARTER) == KITTI


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ("b: {ids: [1], colour: [0, 0, 0]}", "id 1 appears twice"),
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


def test_a_coarse_label_merges_the_classes_that_it_covers():
    labels = LabelMap.of(KITTI, "nuscenes-as-semantickitti")
    manmade, barrier = labels.indices(np.array([28, 9]))
    assert np.flatnonzero(labels.allowed[manmade]).tolist() == [13, 14, 18, 19]
    assert np.flatnonzero(labels.allowed[barrier]).tolist() == [14]
    merged = labels.merged.index("manmade")
    assert labels.truth(np.array([28, 9, 12])).tolist() == [merged, merged, 0]
    assert labels.merged_of_class[KITTI.index("pole")] == merged == labels.merged.indices(np.array([80]))
    assert ClassSet.from_dict(labels.merged.to_dict()) == labels.merged
    assert LabelMap.of(KITTI, labels.merged).merged == labels.merged


def test_labels_that_overlap_merge_into_one_class():
    merged = LabelMap.of(KITTI, "kitti360-as-semantickitti").merged
    assert merged.covers["bicycle+motorcycle+rider"] == ("bicycle", "motorcycle", "bicyclist", "motorcyclist")


@pytest.mark.parametrize("file", sorted(BUNDLED.glob("*.yaml")), ids=lambda file: file.stem)
def test_every_bundled_set_fits_its_classes(file):
    classes = KITTI if file.stem.endswith("-as-semantickitti") else ClassSet.load(file.stem)
    labels = LabelMap.of(classes, file.stem)
    assert labels.truth(np.array([ids[0] for ids in labels.labels.ids])).all()


@pytest.mark.parametrize(
    ("ids", "ignored", "none"), [(1, [255, 0], 0), (0, [255], 255), (1, [], 0), (0, [], 65535)]
)
def test_no_prediction_is_an_ignored_id(ids, ignored, none):
    entries = {"a": {"ids": ids, "colour": [0, 0, 0]}, "b": {"ids": 2, "color": [0, 0, 0]}}
    classes = ClassSet.from_dict({"classes": entries, "ignored": ignored})
    assert classes.id_of_index.tolist() == [none, ids, 2]
    assert classes.indices(classes.id_of_index).tolist() == [0, 1, 2]


def test_training_indices_that_are_valid_ids_are_told_from_genuine_labels(data):
    nuscenes = ClassSet.load("nuscenes")
    for labels in LabelMap.of(nuscenes), LabelMap.of(KITTI, "nuscenes-as-semantickitti"):
        for file in (data / "nuscenes/labels").glob("*.label"):
            raw = np.fromfile(file, np.uint8)
            assert labels.truth(raw).any()
            assert labels.truth(np.where(raw <= 17, raw, 0)).any()  # only objects are labelled
            with pytest.raises(InputError, match="training indices"):
                labels.truth(nuscenes.indices(raw))


def test_nuscenes_submissions_have_a_set_of_their_own():
    labels = LabelMap.of(ClassSet.load("nuscenes-indices"), "nuscenes")
    assert (
        labels.truth(np.array([9, 17, 24, 30])).tolist()
        == labels.merged.indices(np.array([1, 4, 11, 16])).tolist()
    )


def test_a_class_file_with_a_learning_map(tmp_path):
    content = {
        "labels": {0: "unlabeled", 10: "car", 13: "bus", 20: "other-vehicle", 52: "other-structure"},
        "color_map": {10: [245, 150, 100], 20: [255, 0, 0]},
        "learning_map": {0: 0, 10: 2, 13: 1, 20: 1, 52: 0},
        "learning_map_inv": {0: 0, 1: 20, 2: 10},
        "learning_ignore": {0: True, 1: False, 2: False},
        "split": {"train": [0]},
    }
    (tmp_path / "set.yaml").write_text(yaml.safe_dump(content))
    expected = ClassSet(("other-vehicle", "car"), ((20, 13), (10,)), ((0, 0, 255), (100, 150, 245)), (0, 52))
    assert ClassSet.load(tmp_path / "set.yaml") == expected
    with pytest.raises(InputError, match="give id 20 a name"):
        ClassSet.from_dict({**content, "labels": {10: "car"}})
