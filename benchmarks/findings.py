"""Relabel ten objects or patches throughout a drive, and count them among the first 25 findings.

If cleanlab is installed, it gets the network's softmax for all points. The points that it flags are
grouped by our own code, and those groups are ranked by cleanlab's mean label quality and by size.
"""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from importlib.util import find_spec
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from ause_ros import Segmenter
from ause_ros.core.label_map import LabelMap
from ause_ros.core.scan import Scan
from ause_ros.findings.across_scans import Candidate
from ause_ros.findings.audit import Audit
from ause_ros.findings.regions import LabelledScan, region_of
from ause_ros.findings.settings import FindingSettings
from ause_ros.metrics.points import ScanInfo, ScoredPoints
from ause_ros.segmentation.result import Segmentation
from ause_ros.sources.playlist import playlist
from ause_ros.sources.settings import Purpose, SourceSettings
from benchmarks.planted import Drive, Plant, Planter
from benchmarks.timing import parser, truth_of

PLANTED, ROWS = 10, 25


def segmented(sequence: Path, segmenter: Segmenter, labels: LabelMap) -> tuple[Drive, np.ndarray]:
    """The drive, and the (N, C) softmax of all its points."""
    drive, softmax, read = [], [], segmenter.reader()
    for scan in playlist([sequence], SourceSettings(), Purpose())[0]:
        assert isinstance(scan, Scan)
        result = segmenter(read(scan.points, scan.transforms))
        predicted = labels.merged_of_class[segmenter.classes.indices(result.label)]
        xyz, truth = np.stack(scan.points.xyz()), labels.truth(truth_of(scan))
        points = ScoredPoints(xyz, predicted, truth, {"predictive": result.predictive}, None)
        drive.append((ScanInfo(scan.name, pose=scan.pose), points))
        softmax.append(probabilities(segmenter, result, labels))
    return drive, np.vstack(softmax)


@torch.inference_mode()
def probabilities(segmenter: Segmenter, result: Segmentation, labels: LabelMap) -> np.ndarray:
    """With dropout off, summed over merged classes, and uniform where a point is unseen."""
    network = segmenter.model.network.eval()
    logits, _ = network(network.padded(torch.from_numpy(result.view.image)[None]))
    by_pixel = (logits[0] / segmenter.model.temperature).softmax(dim=0).flatten(1).T.numpy()
    merged = by_pixel @ np.eye(len(labels.merged), dtype=np.float32)[labels.merged_of_class[1:] - 1]
    source, seen = result.view.sources()
    return np.where(seen[:, None], merged[source], np.float32(1 / len(labels.merged)))


def candidates(drive: Drive, names: tuple[str, ...]) -> Iterable[Candidate]:
    """In the order of findings.csv."""
    audit = Audit(names, FindingSettings())
    for scan, points in drive:
        audit.add(scan, points)
    return (candidate for _, candidate in audit.everything() if candidate)


def samples(planter: Planter, candidate: Candidate) -> np.ndarray:
    """The first point of each of its sightings, as indices into all points of the drive."""
    starts = dict(zip((scan.name for scan, _ in planter.drive), planter.starts, strict=False))
    rows = candidate.rows
    return np.array([starts[candidate.drive.scans[scan][0]] for scan in rows["scan"]]) + rows["first"]


def owners(planter: Planter, plants: list[Plant], rows: list[Candidate]) -> np.ndarray:
    """For each row, the plant on which it mostly lies, or `len(plants)`."""
    owner = np.full(len(planter.truth), len(plants), np.int8)
    for number, plant in enumerate(plants):
        owner[plant.points] = number
    return np.array([np.bincount(owner[samples(planter, row)], row.rows["points"]).argmax() for row in rows])


def relabelled_points(drive: Drive, plants: list[Plant], rows: list[Candidate]) -> np.ndarray:
    """The points of `plants`, those of them that verdicts on `rows` change, and all that they change."""
    regions, changed = [region_of(row) for row in rows], []
    for scan, points in drive:
        assert scan.pose is not None
        labelled = LabelledScan(points.xyz, points.truth, np.zeros_like(points.truth), scan.pose)
        changed.append(np.any([region(labelled) for region in regions], axis=0))
    mask, planted = np.concatenate(changed), np.concatenate([plant.points for plant in plants])
    return np.array([len(planted), mask[planted].sum(), mask.sum()])


def cleanlab_lists(
    planter: Planter, drive: Drive, softmax: np.ndarray, names: tuple[str, ...]
) -> dict[str, Iterable[Candidate]]:
    from cleanlab.filter import find_label_issues

    warnings.filterwarnings("ignore", module="cleanlab")  # of classes that the drive lacks
    truth = np.concatenate([points.truth for _, points in drive])
    labelled, flagged = np.flatnonzero(truth), np.zeros(len(truth), bool)
    flagged[labelled] = find_label_issues(truth[labelled].astype(int) - 1, softmax[labelled], n_jobs=1)
    suggested = np.where(flagged, softmax.argmax(axis=1) + 1, truth).astype(np.uint8)
    # Label quality stands in for the uncertainty, scaled to lie under the threshold.
    quality = softmax[np.arange(len(truth)), truth.astype(int) - 1] * np.float32(FindingSettings().threshold)
    parts = zip(
        drive, *(np.split(column, planter.starts[1:-1]) for column in (suggested, quality)), strict=True
    )
    flags = [(scan, replace(p, predicted=own, uncertainty={"predictive": q})) for (scan, p), own, q in parts]
    groups = list(candidates(flags, names))
    return {
        "cleanlab, by quality": sorted(
            groups, key=lambda c: np.average(c.rows["uncertainty"], weights=c.rows["points"])
        ),
        "cleanlab, by size": sorted(groups, key=lambda c: -c.rows["points"].sum()),
    }


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--label-classes", default="")
    options.add_argument("--seeds", type=int, default=5)
    options.add_argument("--confusable", action="store_true", help="plant the model's commonest confusion")
    options.add_argument("--alone", action="store_true", help="without cleanlab")
    options.add_argument("--model")
    arguments = options.parse_args()
    segmenter = Segmenter.load(arguments.model, device="cpu")
    labels = LabelMap.of(segmenter.classes, arguments.label_classes)
    drive, softmax = segmented(arguments.sequence, segmenter, labels)
    planter, names = Planter(drive), labels.merged.names
    results: dict[str, list[np.ndarray]] = {}
    points = np.zeros(3, int)
    for seed in range(arguments.seeds):
        plants = planter.plant(PLANTED, seed, arguments.confusable)
        spoiled = planter.relabelled(plants)
        lists = {"ause_ros": candidates(spoiled, names)}
        if find_spec("cleanlab") and not arguments.alone:
            lists |= cleanlab_lists(planter, spoiled, softmax, names)
        for who, listed in lists.items():
            rows = list(islice(listed, ROWS))
            owner = owners(planter, plants, rows)
            results.setdefault(who, []).append(np.bincount(owner, minlength=len(plants) + 1)[:-1])
            if who == "ause_ros" and (hits := np.flatnonzero(owner < len(plants))).size:
                found = [plants[number] for number in set(owner[hits])]
                points += relabelled_points(spoiled, found, [rows[hit] for hit in hits])
    print(f"{'':22}precision at {ROWS}   most rows for one   found of {PLANTED}, by seed")
    for who, by_seed in results.items():
        counts = np.count_nonzero(by_seed, axis=1)
        print(f"{who:22}{counts.mean() / ROWS:15.2f}{np.max(by_seed):20}   {counts.tolist()}")
    planted, restored, changed = points
    print(f"verdicts on our rows restore {restored / planted:.1%} of those plants' points, ", end="")
    print(f"and {1 - restored / changed:.1%} of the points that they change were right")


if __name__ == "__main__":
    main()
