"""An ONNX file against the models imported from it: labels, IoU, AUSE, and CPU time in its own passes.

The reference is the unchanged file in ONNX Runtime. It must take (1, 5, H, W) and have an unlabeled
output first, with arch_cfg.yaml and data_cfg.yaml beside it.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch

from ause_ros import AuseMeter, Segmenter
from ause_ros.segmentation.importers.config import NetworkConfig, load_classes, read_arch_cfg
from ause_ros.segmentation.importers.onnx_graph import import_onnx
from ause_ros.segmentation.networks.onnx import Session
from ause_ros.segmentation.settings import SegmenterSettings
from benchmarks.timing import COMMON

MEASURES = ("predictive", "model", "data")
Scans = list[tuple[np.ndarray, np.ndarray]]  # points and label ids
T = TypeVar("T")


def timed(work: Callable[[Any], T], given: Any) -> tuple[T, float]:
    """The result of `work(given)`, and its CPU time in all threads."""
    start = time.process_time()
    return work(given), time.process_time() - start


def figures(segmenter: Segmenter, original: Session, scans: Scans) -> list[float]:
    """The share of pixels with the original's label; IoU; three AUSEs; chance; time in single passes."""
    classes, same, ratios = segmenter.classes, [], []
    meters = [AuseMeter(len(classes) + 1) for _ in MEASURES]
    segmenter.warm_up()
    for points, truth in scans:
        result, seconds = timed(segmenter, points)
        image = segmenter.model.network.normalised(torch.from_numpy(result.view.image)[None])
        outputs, single_pass = timed(original, [image])
        ratios.append(seconds / single_pass)
        theirs = classes.id_of_index[outputs[0][0].argmax(dim=0)]
        same.append((result.view.paint(result.label) == theirs)[result.view.owner >= 0].mean())
        for meter, measure in zip(meters, MEASURES, strict=True):
            meter.update(classes.indices(truth), classes.indices(result.label), getattr(result, measure))
    scores, common = [meter.compute() for meter in meters], [classes.index(name) for name in COMMON]
    by_class = scores[0].iou, *(score.ause for score in scores), scores[0].chance
    return [np.mean(same), *(values[common].mean() for values in by_class), float(np.median(ratios))]


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("file", type=Path, help="an ONNX file")
    options.add_argument("sequence", type=Path, help="a SemanticKITTI sequence")
    options.add_argument("--scans", type=int, default=10)
    options.add_argument("--dropout", type=float, nargs="*", default=[0, 0.1], help="rates to import with")
    options.add_argument("--model", nargs="*", default=[], help="more model files made from the ONNX file")
    arguments = options.parse_args()
    file, folder = arguments.file, arguments.sequence
    scans = [
        (
            np.fromfile(path, np.float32).reshape(-1, 4),
            np.fromfile(folder / "labels" / f"{path.stem}.label", np.uint32),
        )
        for path in sorted(folder.glob("velodyne/*.bin"))[: arguments.scans]
    ]
    classes, _ = load_classes(file.with_name("data_cfg.yaml"))
    config = NetworkConfig(*read_arch_cfg(file.with_name("arch_cfg.yaml")), classes)
    segmenters = {
        f"dropout {rate:g}": Segmenter(import_onnx(file, config, rate), SegmenterSettings(device="cpu"))
        for rate in arguments.dropout
    }
    segmenters.update({path: Segmenter.load(path, device="cpu") for path in arguments.model})
    original = Session(file.read_bytes())
    print("".join(f"{head:>12}" for head in ("same label", "IoU", *MEASURES, "chance", "passes")))
    for name, segmenter in segmenters.items():
        print("".join(f"{value:12.4f}" for value in figures(segmenter, original, scans)), name, flush=True)


if __name__ == "__main__":
    main()
