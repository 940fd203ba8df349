import numpy as np
import pytest

from ause_ros.core.classes import ClassSet
from ause_ros.segmentation.projection import Projection
from ause_ros.segmentation.view.projection import GROUND_Z, AnySensor
from ause_ros.training import ground, sensor_effects
from ause_ros.training.augment import Crops
from ause_ros.training.labels import LabelTable
from ause_ros.training.patch import FLAT, LABEL, Patch
from ause_ros.training.recipe import Augmentation
from ause_ros.training.store import STEP, LabelledView, ScanStore
from tests.scenes import points_of

CLASSES = ClassSet.load()
TABLE = LabelTable(len(CLASSES), [])
ROAD, SIDEWALK, CAR = map(CLASSES.index, ("road", "sidewalk", "car"))
NOTHING = {"zoom": 0, "mix": 0, "height": 0, "intensity": 0, "sparse": 0, "noise": 0}


def labelled(scan, project, source=0, only=None):
    points, labels = points_of(scan), CLASSES.indices(scan.labels.field("label"))
    kept = labels == only if only else slice(None)
    return LabelledView(project(points[kept]), labels[kept], source)


def crops(store, any_sensor, shares=(1,), **settings):
    augmentation = Augmentation(**{**NOTHING, **settings})
    made = Crops(store, np.array(shares), CLASSES, TABLE, augmentation, any_sensor)
    rng = np.random.default_rng(0)
    return [made(made.height(rng), 256, rng) for _ in range(30)]


def test_the_store_gives_back_views_of_any_size(street, tmp_path):
    scans = [labelled(street[0], Projection(16, 256)), labelled(street[1], AnySensor(1.0))]
    store = ScanStore(tmp_path / "store", len(TABLE), scans)
    for number, scan in enumerate(scans):
        pixels, (_, x, y, z, intensity) = store[number].pixels, scan.view.image
        assert np.abs(pixels["flat"] * STEP - np.hypot(x, y)).max() < 0.6 * STEP
        assert np.abs(pixels["z"] * STEP - z).max() < 0.6 * STEP
        assert np.abs(pixels["intensity"] / 255 - intensity).max() < 0.6 / 255
        assert np.array_equal(pixels["label"], scan.view.paint(scan.labels))
    roads = sum(np.count_nonzero(scan.labels == ROAD) for scan in scans)
    assert (store.statistics.scans, store.statistics.points[ROAD]) == (2, roads)


@pytest.mark.parametrize("project", [Projection(), AnySensor(1.0)], ids=["fixed", "any sensor"])
def test_zooming_keeps_labels_on_their_points(street, tmp_path, project):
    store = ScanStore(tmp_path / "store", len(TABLE), [labelled(street[0], project)])
    drawn = crops(store, isinstance(project, AnySensor), zoom=0.5)
    heights = np.concatenate([image[3][labels == ROAD] for image, labels in drawn])
    assert np.quantile(np.abs(heights - GROUND_Z), 0.99) < 0.15
    assert {len(labels) for _, labels in drawn} == ({64} if project == Projection() else {16, 32, 64})


def test_a_kerb_raises_what_it_relabels(street, tmp_path):
    store = ScanStore(tmp_path / "store", len(TABLE), [labelled(street[0], Projection(), only=ROAD)])
    raised = np.concatenate(
        [image[3][at == SIDEWALK] for image, at in crops(store, False, kerb=("road", "sidewalk"))]
    )
    assert 0.05 < np.median(raised) - GROUND_Z < 0.18


def test_pasted_objects_stand_on_the_ground_of_the_source_that_is_drawn(street, tmp_path):
    scans = [labelled(street[0], Projection(), 0, only=ROAD), labelled(street[0], Projection(), 1)]
    drawn = crops(ScanStore(tmp_path / "store", len(TABLE), scans), False, (1, 0), paste=("car", "tram"))
    assert set(np.concatenate([labels.ravel() for _, labels in drawn])) == {0, ROAD, CAR}
    heights = np.concatenate([image[3][labels == CAR] for image, labels in drawn]) - GROUND_Z
    assert 0 < heights.min() < heights.max() < 1.9


def test_fog_is_near_and_has_no_label():
    patch = Patch(np.stack([np.full((32, 99), value, np.float32) for value in (40, 0, 0.5, CAR)]), 1024, 0)
    sensor_effects.add_fog(patch, np.random.default_rng(0))
    assert 0.02 < (fog := patch.values[LABEL] == 0).mean() < 0.35
    assert np.array_equal(patch.values[FLAT] < 12, fog)


def test_paving_smooths_what_it_relabels():
    rng, terrain = np.random.default_rng(0), CLASSES.index("terrain")
    z = rng.normal(-1.7, 0.02, (8, 200))
    patch = Patch(np.stack([-3 * z, z, np.full_like(z, 0.8), np.full_like(z, terrain)]), 2048, 0)
    ground.pave(patch, patch.labels == terrain, SIDEWALK, rng)
    paved = patch.labels == SIDEWALK
    assert patch.values[1, paved].std() < 0.01
    assert np.array_equal(patch.values[1, ~paved], z[~paved])
    assert patch.values[FLAT] == pytest.approx(-3 * patch.values[1])  # each point stays on its beam
