"""Sensors and their frames, for the bundled model and for one with a fixed projection."""

from dataclasses import replace

import numpy as np
import pytest

from ause_ros import InputError, Segmenter
from ause_ros.core.pose import rigid
from ause_ros.core.transforms import TransformTree
from ause_ros.segmentation.model import Model
from ause_ros.segmentation.sensor import Sensor
from tests.scenes import cloud_of, nuscenes_scans, points_of

MOUNT = [1, 0, 1.75, 0, 0, 90]


@pytest.fixture(scope="module")
def points(street):
    return points_of(street[0])


@pytest.fixture(scope="module")
def fixed(first_starter):
    return Segmenter.load(first_starter, device="cpu")


@pytest.fixture(params=["bundled", "fixed"])
def either(request, segmenter, fixed):
    return segmenter if request.param == "bundled" else fixed


def told(segmenter, **sensor):
    return Segmenter(segmenter.model, segmenter.settings.updated({"sensor": sensor}))


def in_base(points):
    x, y, z, intensity = points.T
    return np.column_stack([1 - y, x, z + 1.75, intensity])


def test_a_pose_undoes_the_clouds_frame(either, points):
    posed = told(either, pose=MOUNT)
    assert (posed(in_base(points)).label == either(points).label).mean() > 0.99
    assert not posed.warnings(posed(in_base(points)))


def test_tf_places_the_sensor(segmenter, points):
    mount, tree = np.eye(4), TransformTree()
    mount[:3, :3], mount[:3, 3] = rigid(MOUNT)
    tree.add("base_link", "roof", mount)
    cloud = cloud_of(in_base(points), frame="base_link", intensity=points[:, 3])
    assert told(segmenter, frame="roof").reader()(cloud, tree) == pytest.approx(points, abs=1e-4)
    with pytest.raises(InputError, match="roof"):
        told(segmenter, frame="roof").reader()(cloud)


@pytest.mark.parametrize("shift", [(1, 0, 1.73), (1.2, 0, 1.4), (150, -80, 3)], ids=["ground", "axle", "map"])
def test_a_cloud_in_another_frame_is_refused(either, scans08, shift):
    with pytest.raises(InputError, match=r"not in its sensor's frame.*sensor\.frame"):
        either(points_of(scans08[0]) + np.array([*shift, 0]))


def test_a_sparse_cloud_in_base_link_is_refused(segmenter, data):
    for scan in nuscenes_scans(data):
        with pytest.raises(InputError, match="not in its sensor's frame"):
            segmenter(points_of(scan) + np.array([0.94, 0, 1.84, 0]))


def test_the_bundled_model_takes_any_intensity(segmenter, points):
    assert (segmenter(points * (1, 1, 1, 4000)).label == segmenter(points).label).mean() > 0.999
    read = segmenter.reader()
    bare = segmenter(read(cloud_of(points)))
    assert (read.warning, segmenter.warnings(bare)) == ("", {})
    assert (bare.label == segmenter(points).label).mean() > 0.85


def test_it_says_what_it_found(segmenter, fixed, points):
    assert "2048 columns over 360°, 1.7 m above the ground" in segmenter.found(segmenter(points))
    assert fixed.found(fixed(points)) == ""
    assert "no ground" in segmenter.warnings(segmenter(points[points[:, 2] > 0][:10]))["height"]


def test_a_fixed_projection_warns_of_strange_inputs(fixed, points):
    with pytest.raises(InputError, match="intensity runs from 0 to 200"):
        fixed([[9, 0, -1, 200]])
    assert "brightness" in fixed.warnings(fixed(points * (1, 1, 1, 0.01)))
    assert "occupancy" in fixed.warnings(fixed(points[::100]))
    raised, higher = points * (1.7, 1.7, 1.7, 1), told(fixed, height=2.9)
    assert "height" in fixed.warnings(fixed(raised))
    assert "height" not in higher.warnings(higher(raised))


def real_clouds(data):
    for preset, maker in ("vlp16", "velodyne"), ("xt16", "hesai"), ("pandar40p", "hesai"):
        records = np.load(data / f"sensors/{maker}_{preset}.npy")
        xyz = np.column_stack([records[axis] for axis in "xyz"])
        yield preset, cloud_of(xyz, intensity=records["intensity"])
    ouster = np.fromfile(data / "sensors/ouster_os1_64_rellis.bin", np.float32).reshape(-1, 4)
    yield "os1", cloud_of(ouster, intensity=ouster[:, 3])
    yield from (("hdl32e", scan.points) for scan in nuscenes_scans(data))


def test_every_real_sensor_is_covered(segmenter, fixed, data):
    for preset, cloud in real_clouds(data):
        for model in segmenter, told(segmenter, preset=preset), told(fixed, preset=preset):
            assert model(model.reader()(cloud)).coverage >= 0.9, preset


def test_hesais_azimuth_zero_is_on_y():
    ahead = Sensor("xt32").in_own_frame(np.float32([[0, 5, 0, 1]]))
    assert ahead == pytest.approx(np.float32([[5, 0, 0, 1]]), abs=1e-5)


def test_a_model_remembers_its_sensor_until_told_of_another(fixed, tmp_path):
    model = replace(fixed.model, sensor=Sensor("hdl32e", min_range=2))
    model.save(tmp_path / "m.safetensors")
    assert Model.load(tmp_path / "m.safetensors").sensor == model.sensor
    assert Sensor(min_range=3).over(model.sensor) == Sensor("hdl32e", min_range=3)
    assert Sensor("os1").over(model.sensor) == Sensor("os1")


def test_a_cloud_that_is_cropped_by_height_is_in_its_frame(segmenter, scans08):
    points = points_of(scans08[0])
    for lowest in -1.2, -0.1:
        assert segmenter(points[points[:, 2] > lowest]).coverage > 0.96


def test_a_road_in_a_cutting_is_not_taken_for_base_link(segmenter, points):
    road = points[np.hypot(points[:, 0], points[:, 1]) < 5]
    yaw, flat = (grid.ravel() for grid in np.meshgrid(np.linspace(-3.1, 3.1, 500), np.arange(6, 35, 3)))
    banks = np.column_stack([flat * np.cos(yaw), flat * np.sin(yaw), np.full((len(yaw), 2), -0.1)])
    result = segmenter(np.vstack([road, banks]))
    assert result.view.fitted.ground.height < 0.15
    assert result.coverage > 0.6
