import numpy as np
import pytest

from ause_ros.core.pose import rigid
from ause_ros.segmentation.projection import NOWHERE
from ause_ros.segmentation.view.projection import GROUND_Z, AnySensor
from tests.scenes import nuscenes_scans, points_of

PROJECT = AnySensor(min_range=0.5)
UNEVEN = np.array([15, 10, 6, 3, 2, 1, 0.5, 0, -0.5, -1, -2, -3, -5, -8, -12, -18, -25])


def yard(elevations, azimuths, height=1.5, roll=0.0):
    """Flat ground inside a round wall 30 m away, as beams in these directions (degrees) see it."""
    pitch, yaw = np.radians(elevations), np.radians(azimuths)
    rays = np.column_stack([np.cos(pitch) * np.cos(yaw), np.cos(pitch) * np.sin(yaw), np.sin(pitch)])
    level = rays @ rigid((0, 0, 0, roll, 0, 0))[0].T
    to_ground = height / np.maximum(-level[:, 2], 1e-9)
    distance = np.minimum(to_ground, 30 / np.hypot(level[:, 0], level[:, 1]))
    return np.column_stack([rays * distance[:, None], np.arange(len(rays)) % 100]).astype(np.float32)


def spinning(beams, columns, span=360, **mount):
    azimuths = (np.arange(columns) + 0.5) * span / columns - span / 2
    return yard(np.repeat(beams, columns), np.tile(azimuths, len(beams)), **mount)


@pytest.mark.parametrize(
    ("beams", "columns"),
    [(np.linspace(15, -15, 16), 1792), (np.linspace(22.5, -22.5, 128), 1024), (UNEVEN, 512)],
    ids=["16 beams", "128 beams", "uneven"],
)
def test_each_beam_gets_a_row_and_each_return_a_pixel(beams, columns):
    view = PROJECT(spinning(beams, columns))
    assert view.owner.shape == (len(beams), columns)
    assert np.array_equal(view.pixel // columns, np.repeat(np.arange(len(beams)), columns))
    assert (view.owner != NOWHERE).all()
    assert (view.fitted.fov_up, view.fitted.fov_down) == pytest.approx((beams[0], beams[-1]), abs=0.1)


@pytest.mark.parametrize(("height", "roll"), [(0.6, 0), (2.4, 0), (1.8, 12)])
def test_the_ground_is_found_and_levelled(height, roll):
    view = PROJECT(spinning(np.linspace(15, -25, 32), 1024, height=height, roll=roll))
    assert (view.fitted.ground.height, view.fitted.ground.tilt) == pytest.approx((height, roll), abs=0.03)
    on_ground = np.hypot(view.points[:, 0], view.points[:, 1]) < 29
    assert view.points[on_ground, 2] == pytest.approx(GROUND_Z, abs=0.03)


def test_a_front_facing_sensor_gets_no_empty_columns():
    view = PROJECT(spinning(np.linspace(12, -12, 48), 512, span=90))
    assert view.owner.shape in [(48, 512), (48, 576)]
    assert np.count_nonzero(view.owner != NOWHERE) > 0.98 * len(view.pixel)


def test_a_solid_state_pattern_fills_its_view():
    rng = np.random.default_rng(0)
    view = PROJECT(yard(rng.uniform(-30, 30, 24_000), rng.uniform(145, 215, 24_000)))  # it looks backwards
    assert 0.3 < (view.owner != NOWHERE).mean() < 0.9
    assert view.sources()[1].mean() > 0.95


def test_intensity_enters_by_rank():
    points = spinning(UNEVEN, 500)
    ranks = PROJECT(points).points[:, 3]
    assert ranks == pytest.approx((points[:, 3] + 0.5) / 100, abs=1e-6)
    assert np.array_equal(PROJECT(points * (1, 1, 1, 655) - (0, 0, 0, 40)).points[:, 3], ranks)
    for constant in 0, 7, np.nan:
        points[:, 3] = constant
        assert (PROJECT(points).points[:, 3] == 0.5).all()


def test_settings_override_what_is_found():
    view = AnySensor(0.5, fov=(-10, 4), height=2.5)(spinning(UNEVEN, 512))
    assert view.fitted.height == 11
    assert view.image[3][view.image[0] > 0].min() == pytest.approx(GROUND_Z + 1, abs=0.03)


@pytest.mark.parametrize(
    "points", [np.zeros((0, 4)), np.full((3, 4), np.nan), [[0, 0, 5, 1]], [[4, 1, -1, 1]]]
)
def test_any_cloud_has_a_view(points):
    view = PROJECT(np.asarray(points, np.float32))
    assert view.fitted.ground is None
    assert view.owner.shape[1] % 32 == 0
    assert len(view.pixel) == len(points)


def test_real_sensors_are_recognised(data, scans08):
    kitti = PROJECT.fitted(points_of(scans08[0]))
    assert (kitti.height, kitti.width) == (pytest.approx(64, abs=3), 2048)
    assert kitti.ground.height == pytest.approx(1.73, abs=0.15)
    for scan in nuscenes_scans(data):
        found = AnySensor(1.0).fitted(points_of(scan))
        assert (found.height, found.ground.height) == (32, pytest.approx(1.84, abs=0.15))
