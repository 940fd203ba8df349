"""Drift and its episodes, on real scans with planted faults. No model is needed."""

import numpy as np
import pytest

from ause_ros.evaluation.drift import drift
from ause_ros.evaluation.profile import Profile
from ause_ros.evaluation.survey.episodes import episodes
from ause_ros.evaluation.survey.steps import Steps
from ause_ros.metrics.points import ScanInfo, ScoredPoints
from ause_ros.metrics.timeline import ScanMeans
from ause_ros.sources.spoil import fog
from benchmarks.survey import beams

NAMES = ("road",)


@pytest.fixture(scope="module")
def drives(data):
    kitti = sorted(data.glob("semantickitti/sequences/*/velodyne/00000[03].bin"))
    nuscenes = sorted(data.glob("nuscenes/points/*.bin"))
    return {
        "kitti": [np.fromfile(file, np.float32).reshape(-1, 4) for file in kitti],
        "nuscenes": [np.fromfile(file, np.float32).reshape(-1, 5)[:, :4] for file in nuscenes] * 3,
    }


def scored(points):
    ones = np.ones(len(points), np.uint8)
    return ScoredPoints(points[:, :3].T.copy(), ones, 0 * ones, {"predictive": ones / np.float32(5)}, None)


def profile(points):
    return Profile.of(scored(points), 1)


def found(scans, baseline=None):
    steps = Steps(len(scans), NAMES)
    for at in reversed(range(len(scans))):
        points = scored(scans[at])
        steps.add(at, ScanInfo(str(at), number=at), points, Profile.of(points, 1), ScanMeans.of(points))
    return [
        (e.whole.first.position, e.whole.last.position, e.drift)
        for e in episodes(steps.in_order(), NAMES, baseline)
    ]


def blocked(points, start=30):
    return points[(np.degrees(np.arctan2(points[:, 1], points[:, 0])) - start) % 360 > 30]


@pytest.mark.parametrize(("sensor", "beam", "elevation"), [("kitti", 10, -1.4), ("nuscenes", 20, -4.0)])
def test_fog_a_blocked_sector_and_a_lost_beam_are_episodes(drives, sensor, beam, elevation):
    scans = list(drives[sensor])
    assert found(scans) == []
    scans[2:5] = [fog(p, np.zeros(len(p)), np.random.default_rng(0))[0] for p in scans[2:5]]
    scans[8:12] = [p[beams(p, sensor) != beam] for p in scans[8:12]]
    scans[15:19] = map(blocked, scans[15:19])
    foggy, lost, dark = found(scans)
    assert [episode[:2] for episode in (foggy, lost, dark)] == [(2, 4), (8, 11), (15, 18)]
    assert "fog" in foggy[2]["haze"]
    assert dark[2]["azimuth"] == "30 to 60 degrees hold 0% of the usual points"
    assert float(lost[2]["beam"].split("of ")[1].split()[0]) == pytest.approx(elevation, abs=0.8)


def test_a_short_or_passing_loss_is_no_episode(drives):
    scans = list(drives["nuscenes"])
    scans[2:4] = map(blocked, scans[2:4])
    scans[10:14] = [blocked(points, 30 + 40 * n) for n, points in enumerate(scans[10:14])]
    assert found(scans) == []


def test_a_fault_of_the_whole_drive_needs_a_baseline(drives):
    scans = drives["nuscenes"][:8]
    baseline = sum(map(profile, scans[1:]), profile(scans[0])).summary(NAMES)
    faulty = list(map(blocked, scans))
    assert found(faulty) == found(scans, baseline) == []
    assert [episode[:2] for episode in found(faulty, baseline)] == [(0, 7)]


def test_scans_without_returns_are_drift(drives):
    baseline = profile(drives["kitti"][0]).summary(NAMES)
    for nothing in np.zeros((0, 4), np.float32), np.full((500, 4), np.nan, np.float32):
        assert "elevation" in drift(baseline, profile(nothing).summary(NAMES))
