"""Swap the label of one object or patch a scan, and see whether the findings show it.

An object is an instance where the labels have one, and otherwise the points of one class within
0.3 to 2 m of a random point. Only those that the model has 80% right are swapped. If cleanlab is
installed, it gets the same predictions as full probabilities.
"""

from collections.abc import Iterator
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import torch

from ause_ros import Segmenter
from ause_ros.evaluation.predictions import PredictionReader
from ause_ros.evaluation.settings import EvaluationSettings
from ause_ros.findings.in_scan import find
from ause_ros.metrics.points import ScoredPoints
from ause_ros.segmentation.path import Segmentation
from ause_ros.segmentation.uncertainty import Masks, draw_noise
from benchmarks.timing import first_scans, parser, points_of, truth_of

SIZES = {"300 or more": (300, 10**9), "30 to 299": (30, 299)}


def candidates(points: ScoredPoints, labels: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Each class is drawn equally often, so that the road does not stand for all."""
    members = [np.flatnonzero(points.truth == c) for c in np.unique(points.truth) if c]
    while True:
        own = members[rng.integers(len(members))]
        seed = rng.choice(own)
        if labels[seed] >> 16:
            patch = own[labels[own] == labels[seed]]
        else:
            patch = own[
                np.linalg.norm(points.xyz[:, own].T - points.xyz[:, seed], axis=1) < rng.uniform(0.3, 2)
            ]
        if (points.predicted[patch] == points.truth[patch]).mean() >= 0.8:
            yield patch


@torch.inference_mode()
def probabilities(segmenter: Segmenter, result: Segmentation) -> np.ndarray:
    """p̄ for each point, uniform where it is unseen."""
    network, noise = segmenter.model.network, torch.from_numpy(draw_noise(0, 10, 19))[..., None, None]
    shared = network.trunk(torch.from_numpy(result.view.image)[None])
    passes = (network.tail(shared, Masks(0, [t], segmenter.model.dropout)) for t in range(30))
    total = sum((f + sigma * noise).softmax(dim=1).mean(dim=0) for f, sigma in passes if sigma is not None)
    source, seen = result.view.sources()
    return np.where(seen[:, None], np.asarray(total).reshape(19, -1).T[source] / 30, 1 / 19)


def cleanlab_flags(truth: np.ndarray, p: np.ndarray) -> np.ndarray:
    from cleanlab.filter import find_label_issues

    flags, labelled = np.zeros(len(truth), bool), truth > 0
    flags[labelled] = find_label_issues(truth[labelled].astype(int) - 1, p[labelled], n_jobs=1)
    return flags


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--swaps", type=int, default=20, help="of each size, a scan")
    options.add_argument("--seed", type=int, default=0)
    options.add_argument("--model")
    arguments, settings = options.parse_args(), EvaluationSettings()
    segmenter = Segmenter.load(arguments.model, device="cpu")
    read, rng, peer = PredictionReader(settings), np.random.default_rng(arguments.seed), find_spec("cleanlab")
    hits: dict[str, list[bool]] = {size: [] for size in SIZES}
    counts = {
        (size, who): np.zeros(3)
        for size in SIZES
        for who in ["ten best findings", *["cleanlab"] * bool(peer)]
    }
    for scan in first_scans(arguments.sequence):
        assert scan.labels is not None
        result = segmenter(points_of(scan))
        cloud, p = result.on(scan.points), probabilities(segmenter, result) if peer else None
        points = read.labelled(read.predictions(cloud), cloud, scan.labels)
        for size, (least, most) in SIZES.items():
            patches = (
                patch for patch in candidates(points, truth_of(scan), rng) if least <= len(patch) <= most
            )
            for number, patch in zip(range(arguments.swaps), patches, strict=False):
                truth = points.truth.copy()
                truth[patch] = (truth[patch[0]] + rng.integers(18)) % 19 + 1
                best = find(
                    scan.name, replace(points, truth=truth), read.classes.names, settings.findings
                ).best[:10]
                hits[size].append(any(np.isin(finding.indices, patch).mean() > 0.5 for finding in best))
                if number < 2:  # cleanlab takes a while
                    flagged = {"ten best findings": np.concatenate([finding.indices for finding in best])}
                    if p is not None:
                        flagged["cleanlab"] = np.flatnonzero(cleanlab_flags(truth, p))
                    for who, indices in flagged.items():
                        counts[size, who] += np.isin(indices, patch).sum(), len(indices), len(patch)
    for size, found in hits.items():
        print(f"swaps of {size} points: {np.mean(found):.1%} of {len(found)} are among the ten best findings")
    for (size, who), (right, raised, swapped) in counts.items():
        print(f"{size:12} {who:18} by point: precision {right / raised:.3f}, recall {right / swapped:.3f}")


if __name__ == "__main__":
    main()
