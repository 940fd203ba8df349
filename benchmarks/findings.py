"""Relabel ten objects or patches throughout a drive, and count them among the first 25 findings.

If cleanlab is installed, it gets the network's softmax for all points. The points that it flags are
grouped by our own code, and those groups are ranked by cleanlab's mean label quality and by size.
"""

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


def rows_of(planter: Planter, plants: list[Plant], listed: Iterable[Candidate]) -> np.ndarray:
    """For each plant, how many of the first rows lie mostly on it."""
    owner = np.full(len(planter.truth), len(plants), np.int8)
    for number, plant in enumerate(plants):
        owner[plant.points] = number
    rows = np.zeros(len(plants) + 1, int)
    for candidate in islice(listed, ROWS):
        rows[np.bincount(owner[samples(planter, candidate)], candidate.rows["points"]).argmax()] += 1
    return rows[:-1]


def cleanlab_lists(
    planter: Planter, drive: Drive, softmax: np.ndarray, names: tuple[str, ...]
) -> dict[str, Iterable[Candidate]]:
    from cleanlab.filter import find_label_issues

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
    for seed in range(arguments.seeds):
        plants = planter.plant(PLANTED, seed, arguments.confusable)
        spoiled = planter.relabelled(plants)
        lists = {"ause_ros": candidates(spoiled, names)}
        if find_spec("cleanlab") and not arguments.alone:
            lists |= cleanlab_lists(planter, spoiled, softmax, names)
        for who, listed in lists.items():
            results.setdefault(who, []).append(rows_of(planter, plants, listed))
    print(f"{'':22}precision at {ROWS}   most rows for one   found of {PLANTED}, by seed")
    for who, by_seed in results.items():
        found = np.count_nonzero(by_seed, axis=1)
        print(f"{who:22}{found.mean() / ROWS:15.2f}{np.max(by_seed):20}   {found.tolist()}")


if __name__ == "__main__":
    main()
