import numpy as np
import pytest

from ause_ros.sources.spoil import fog
from tests.scenes import points_of, read_report

SCANS, FOGGY = 12, range(4, 8)


@pytest.fixture
def recorded(scans08, tmp_path):
    """A drive with no labels, and predictions that are sure but for a foggy part and one thing."""
    points, rng = points_of(scans08[0])[::2], np.random.default_rng(0)
    thing = np.linalg.norm(points[:, :3] - points[np.abs(points[:, 2]).argmin(), :3], axis=1) < 1.5
    for leaf in "velodyne", "predictions", "uncertainty":
        (tmp_path / "drive" / leaf).mkdir(parents=True)
    for number in range(SCANS):
        foggy, name = number in FOGGY, f"{number:06}"
        own = fog(points, np.zeros(len(points)), rng)[0] if foggy else points
        own.tofile(tmp_path / "drive/velodyne" / f"{name}.bin")
        np.full(len(own), 40, np.uint32).tofile(tmp_path / "drive/predictions" / f"{name}.label")
        confidence = np.full(len(own), 0.6 if foggy else 0.9, np.float32)
        model = np.where(thing & (number == 10), 0.5, 0.01).astype(np.float32)
        confidence[::10], model[::10] = 0, 1  # unseen
        names = "confidence,predictive_uncertainty,model_uncertainty"
        records = np.rec.fromarrays([confidence, (1 - confidence) / 2, model], names=names)
        np.save(tmp_path / "drive/uncertainty" / f"{name}.npy", records)
    return tmp_path / "drive", "--predictions", tmp_path / "drive"


def test_a_survey_of_recorded_predictions(ause, recorded, tmp_path):
    code, said = ause("survey", *recorded, "--out", tmp_path / "out", "--pick", 2)
    assert code == 0, said
    report = read_report(tmp_path / "out")
    assert report["estimated_accuracy"] == pytest.approx(0.8)
    assert report["timeline"][0]["uncertainty"] == pytest.approx({"predictive": 0.05, "model": 0.01})
    assert [(e["first"], e["last"], list(e["drift"])) for e in report["episodes"]] == [
        ("000004", "000007", ["haze"])
    ]
    assert {found["scan"] for found in report["unknown_objects"]} == {"000010"}
    assert [pick["scan"] for pick in report["picks"]] == ["000004", "000010"]
    page = (tmp_path / "out/report.html").read_text()
    assert "data:image/png" in page
    assert '<rect class="span" x="280.0" width="280.0"' in page  # scans 4 to 7 of 12, in a plot 840 wide
    assert (
        "drifted in haze"
        in ause("survey", *recorded, "--out", tmp_path / "b", "--baseline", tmp_path / "out")[1]
    )


def test_a_survey_with_the_model_serves_as_a_baseline(ause, street_folder, tmp_path):
    options = street_folder, "--mc-samples", 4
    code, said = ause("survey", *options, "--out", tmp_path / "a")
    assert code == 0, said
    first = read_report(tmp_path / "a")
    assert first["scans"] == {"surveyed": 4, "skipped": 0}
    assert len({pick["scan"] for pick in first["picks"]}) == 4
    assert ause("survey", *options, "--out", tmp_path / "b", "--baseline", tmp_path / "a")[0] == 0
    assert read_report(tmp_path / "b") == {**first, "baseline": str(tmp_path / "a")}
    code, said = ause("survey", *options, "--out", tmp_path / "a", "--baseline", tmp_path / "a")
    assert (code, "holds the baseline" in said) == (2, True)


def test_a_lost_scan_is_reported_and_an_evaluation_is_not_replaced(ause, recorded, tmp_path):
    (tmp_path / "drive/velodyne/000001.bin").write_bytes(b"cut")
    code, said = ause("survey", *recorded, "--out", tmp_path / "out")
    assert (code, "skipped 000001" in said) == (3, True)
    (tmp_path / "out/result.npz").touch()
    code, said = ause("survey", *recorded, "--out", tmp_path / "out")
    assert (code, "holds an evaluation" in said) == (2, True)
