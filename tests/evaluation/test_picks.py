"""Places, the stretches made of them, and picks that are spread over them."""

import numpy as np

from ause_ros.evaluation.places import SECTORS, Place, Places
from ause_ros.evaluation.survey.episodes import Episode
from ause_ros.evaluation.survey.picks import distinct, pick
from ause_ros.evaluation.survey.steps import Sighting, Step, SurveyedScan
from ause_ros.findings.unknown import UnknownObject
from ause_ros.metrics.timeline import ScanMeans


def places_at(metres, posed=True, source="a"):
    """Scans at the same number of metres show the same view."""
    views = [np.random.default_rng(int(x)).uniform(1, 4, SECTORS) for x in metres]
    positions = [np.array([x, 0.0, 0.0]) if posed else None for x in metres]
    return [Place(source, n / 10, *place) for n, place in enumerate(zip(positions, views, strict=True))]


def steps_of(places, uncertainties):
    means = [ScanMeans({"scans": 1, "seen": 100, "model": u, "model points": 100}) for u in uncertainties]
    scans = [SurveyedScan(n, str(n), *pair) for n, pair in enumerate(zip(places, means, strict=True))]
    return [Step(scan, scan, scan, scan.means, 0) for scan in scans]


def positions(picks):
    return [chosen.scan.position for chosen in picks]


def test_standing_still_makes_no_stretches():
    for posed in True, False:
        assert Places(places_at([0] * 50, posed)).stretches().tolist() == [0] * 50
        assert Places(places_at([0, 0, 0, 10, 20, 20], posed)).stretches().tolist() == [0, 0, 0, 1, 2, 2]
    assert Places(places_at(range(0, 240, 10))).stretches().tolist() == np.arange(12).repeat(2).tolist()
    two = Places(places_at([0, 0], source="a") + places_at([1, 1], source="b"))
    assert two.stretches().tolist() == [0, 0, 1, 1]


def test_no_place_is_picked_twice_while_others_are_left():
    for posed in True, False:
        steps = steps_of(places_at([0, 0, 0, 100, 200, 0], posed), [9, 8, 7, 1, 2, 6])
        assert sorted(positions(pick(3, steps, [], []))) == [0, 3, 4]
        assert positions(pick(99, steps, [], []))[3:] == [1, 2, 5]
    assert pick(0, steps, [], []) == []


def test_a_nearly_empty_scan_is_not_picked():
    steps = steps_of(places_at([0, 100, 200]), [1, 9, 2])
    steps[1].means.sums["seen"] = 3
    assert positions(pick(3, steps, [], [])) == [2, 0]


def test_no_episode_is_picked_twice_while_other_scans_are_left():
    steps = steps_of(places_at([0, 100, 200, 300, 305]), [7, 9, 8, 1, 2])
    picks = pick(4, steps, [Episode(steps[0] + steps[1] + steps[2], {"haze": "fog"})], [])
    assert positions(picks) == [1, 4, 3, 2]
    assert picks[0].reason.endswith("drift in haze")
    assert "0.02, 0.3 times" in picks[1].reason


def test_an_object_is_listed_once_and_its_scan_is_picked():
    steps = steps_of(places_at([0, 5, 100, 200]), [1, 1, 9, 8])

    def sighting(scan, ahead):
        found = UnknownObject("car", 0.5, 1, (ahead, 5, 0), (ahead, 5, 0), np.arange(20))
        return Sighting(steps[scan].first, found, steps[scan].first.place.position + found.center, None)

    objects = distinct([sighting(1, 12), sighting(0, 17), sighting(0, 40)])
    assert [s.place[0] for s in objects] == [17, 40]
    assert pick(2, steps, [], objects)[1].reason == "an unknown object, predicted car, 20 points, 13 m away"
