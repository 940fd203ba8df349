import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from ause_ros.findings import audit as audit_module
from ause_ros.findings import drives as drives_module
from ause_ros.findings.audit import Audit
from ause_ros.findings.verdicts import Verdict
from tests.findings.drives import CLASSES, Block, audit_of, drive_of

TRUCK = Block((10, 6, 0), "car", "truck")
WALL = Block((14, -9, 1), "building", "building")


def crowd(seed, count=30):
    rng, names = np.random.default_rng(seed), CLASSES.names[:3]
    return [
        Block(
            tuple(rng.uniform((-10, -10, 0), (30, 10, 1))),
            *rng.choice(names, 2).tolist(),
            wrong_in=range(rng.integers(4), rng.integers(4, 13), rng.integers(1, 4)),
            instance=int(rng.integers(2)) * number,
        )
        for number in range(count)
    ]


def described(audit):
    return [(f, f.indices.tolist(), f.context.tobytes()) for f in audit.findings()], audit.pairs


@pytest.mark.parametrize("origin", [(0, 0, 0), (456_789.25, 5_432_109.75, 312)], ids=["local", "UTM"])
def test_a_place_is_one_finding_however_many_scans_show_it(origin):
    audit = audit_of(drive_of([TRUCK, WALL], origin=origin))
    (finding,) = audit.findings()
    assert (finding.kind, finding.summary) == ("place", "labelled car, predicted truck, 12 scans")
    assert (finding.total_points, len(finding.indices), finding.agreement) == (12 * 216, 216, 1)
    assert finding.place == pytest.approx(np.add(TRUCK.at, origin), abs=0.3)
    assert audit.note == ""


def test_two_places_are_two_findings():
    findings = audit_of(drive_of([TRUCK, replace(TRUCK, at=(13, 6, 0))])).findings()
    assert sorted(round(finding.place[0]) for finding in findings) == [10, 13]
    assert len({finding.id for finding in findings}) == 2


def test_without_poses_each_scan_has_its_own_findings():
    audit = audit_of(drive_of([TRUCK], posed=False))
    assert [(finding.kind, finding.scans) for finding in audit.findings()] == [("scan", 1)] * 12
    assert len({finding.id for finding in audit.findings()}) == 12
    assert audit.note.startswith("There are no poses")


def test_a_moving_object_is_followed_by_its_instance_id():
    moving = replace(TRUCK, speed=-3.1, instance=7)
    beside = replace(moving, at=(10, 7.1, 0), instance=8, wrong_in=range(4))
    findings = audit_of(drive_of([moving, beside, WALL])).findings()
    assert [(f.kind, f.scans, round(f.agreement, 2)) for f in findings] == [
        ("object", 12, 1),
        ("object", 4, 0.33),
    ]


def test_what_rides_with_the_sensor_is_one_finding():
    bonnet = Block((2, 0, -1), "car", "road", wrong_in=range(0, 12, 2), rides=True)
    (finding,) = audit_of(drive_of([bonnet, WALL])).findings()
    assert (finding.kind, finding.scans, finding.agreement) == ("sensor", 6, 0.5)
    assert finding.place == pytest.approx(bonnet.at, abs=0.05)


def test_a_disagreement_in_one_view_of_thirty_ranks_last():
    once = Block((5, -6, 0), "fence", "pole", wrong_in=range(9, 10))
    only_view = Block((20, -6, 0), "road", "terrain", seen_in=range(9, 10))
    findings = audit_of(drive_of([once, only_view, TRUCK], scans=30)).findings()
    assert [(f.truth, round(30 * f.agreement)) for f in findings] == [("car", 30), ("road", 30), ("fence", 1)]


def test_drives_do_not_share_a_frame():
    audit = audit_of(drive_of([TRUCK], prefix="a/") + drive_of([TRUCK], scans=5, prefix="b/"))
    assert [(f.scan[0], f.scans) for f in audit.findings()] == [("a", 12), ("b", 5)]
    assert len({finding.id for finding in audit.findings()}) == 2


def test_renamed_parts_of_a_drive_join():
    scans = drive_of([TRUCK])
    first, second = audit_of(scans[:5]), audit_of(scans[5:])
    for part in first, second:
        part.rename("08/{}".format)
    first.merge(second)
    (finding,) = first.findings()
    assert (finding.scans, finding.scan[:3], len(finding.indices)) == (12, "08/", 216)


def test_an_id_outlasts_other_scans_and_other_findings():
    place, instance = replace(TRUCK, at=(10, 10, 0)), replace(TRUCK, speed=1, instance=3)
    few = audit_of(drive_of([place, instance], scans=4)).findings()
    many = audit_of(drive_of([place, instance, Block((3, -5, 0), "pole", "trunk")])[2:]).findings()
    assert {f.kind: f.id for f in few} == {f.kind: f.id for f in many if f.truth == "car"}


@pytest.mark.parametrize("posed", [True, False])
@pytest.mark.parametrize("tight", [False, True], ids=["roomy", "past every limit"])
@pytest.mark.parametrize("seed", range(3))
def test_order_splitting_and_saving_change_nothing(seed, posed, tight, monkeypatch):
    if tight:
        monkeypatch.setattr(drives_module, "MAX_CELLS", {"wrong": 300, "right": 200, "route": 5})
        monkeypatch.setattr(drives_module, "MAX_SIGHTINGS", 20)
        monkeypatch.setattr(audit_module, "VIEWS", 3)
    scans, rng = drive_of(crowd(seed), posed=posed), np.random.default_rng(seed)
    if tight:  # sightings of many sizes
        scans = [(s, replace(p, truth=p.truth * (rng.random(len(p.truth)) < rng.random()))) for s, p in scans]
    whole = audit_of(scans, kept=7)
    assert len(whole.findings()) >= 3
    shuffled = [scans[i] for i in rng.permutation(len(scans))]
    assert described(audit_of(shuffled, kept=7)) == described(whole)

    merged = Audit(CLASSES.names, whole.settings)
    for part in shuffled[:1], shuffled[1:8], shuffled[8:]:
        plain, arrays = audit_of(part, kept=7).state()
        restored = Audit(CLASSES.names, whole.settings)
        restored.restore(json.loads(json.dumps(plain)), arrays)
        merged.merge(restored)
    assert described(merged) == described(whole)


def test_the_state_stops_growing(monkeypatch):
    monkeypatch.setattr(drives_module, "MAX_CELLS", {"wrong": 200, "right": 200, "route": 20})
    monkeypatch.setattr(drives_module, "MAX_SIGHTINGS", 30)
    monkeypatch.setattr(audit_module, "VIEWS", 3)
    blocks = [Block((4 * n, 5, 0), "car", "truck", seen_in=range(2 * n, 2 * n + 3)) for n in range(150)]
    scans = drive_of(blocks, scans=300)
    short, long = (len(pickle.dumps(audit_of(scans[:count], kept=2).state())) for count in (30, 300))
    assert long < 1.3 * short


def test_threads_may_share_an_audit():
    scans, shared = drive_of(crowd(0)), audit_of([])
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda scan: shared.add(*scan), scans))
    shared.merge(shared)
    assert described(shared) == described(audit_of(scans))


def test_a_snapshot_stays_as_it_was():
    scans = drive_of([TRUCK])
    audit = audit_of(scans[:5])
    snapshot = audit.copy()
    audit.add(*scans[5])
    assert [a.findings()[0].scans for a in (snapshot, audit)] == [5, 6]


@pytest.mark.parametrize("posed", [True, False])
def test_what_was_judged_makes_room_for_the_next(posed):
    scans = drive_of(crowd(0), posed=posed)
    ids = [finding.id for finding in audit_of(scans, kept=8).findings()]
    verdicts = [Verdict(id_.upper(), "model", 2) for id_ in ids[:4]]
    assert [finding.id for finding in audit_of(scans, verdicts, kept=4).findings()] == ids[4:]


def test_a_verdict_finds_its_place_under_another_id():
    scans = drive_of([TRUCK, replace(TRUCK, at=(20, 6, 0))])
    verdict = Verdict("F-0", "label", 2, "Car", "Truck", "place", (10.3, 6.2, 0))
    assert [round(finding.place[0]) for finding in audit_of(scans, [verdict]).findings()] == [20]


def test_a_finding_whose_points_were_not_kept_is_drawn_from_the_votes(monkeypatch):
    monkeypatch.setattr(audit_module, "VIEWS_A_SCAN", 0)
    (finding,) = audit_of(drive_of([TRUCK, replace(WALL, at=(10, 6, 2))])).findings()
    context, found = finding.context, finding.context["found"]
    assert len(finding.indices) == 0
    assert (set(context["predicted"][found]), set(context["truth"][~found])) == ({4}, {13})  # truck, building
    assert [context["z"][part].mean() / 100 for part in (found, ~found)] == pytest.approx([0, 2], abs=0.2)


def test_many_views_make_up_for_low_confidence():
    unsure = [
        (s, replace(p, uncertainty={"predictive": p.uncertainty["predictive"] * 6}))
        for s, p in drive_of([TRUCK])
    ]
    assert audit_of(unsure[:2]).findings() == audit_of(unsure, threshold=0.1).findings() == []
    assert [finding.scans for finding in audit_of(unsure).findings()] == [12]


def test_a_verdict_does_not_pass_to_a_neighbour_that_inherits_the_id():
    first, second = replace(TRUCK, at=(8.5, 4.5, 0)), replace(TRUCK, at=(11.5, 7.5, 0), wrong_in=range(9))
    judged, _ = audit_of(drive_of([first, second])).findings()
    verdict = Verdict(judged.id, "label", 2, *judged.pair, "place", tuple(judged.place))
    assert [finding.id for finding in audit_of(drive_of([second]), [verdict]).findings()] == [judged.id]


def test_what_a_parked_sensor_sees_does_not_ride_with_it():
    scan, points = drive_of([TRUCK], scans=1)[0]
    poses = np.tile(np.eye(4), (12, 1, 1))
    poses[:, :2, 3] = np.random.default_rng(0).normal(0, 0.02, (12, 2))
    audit = audit_of(
        (replace(scan, name=str(number), pose=pose), points) for number, pose in enumerate(poses)
    )
    assert [(finding.kind, finding.scans) for finding in audit.findings()] == [("place", 12)]
