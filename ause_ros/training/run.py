"""A training run from sources to a model file: store the scans, optimise, validate."""

import copy
import json
import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from itertools import islice
from operator import add
from pathlib import Path

import numpy as np
import torch

from ause_ros import __version__
from ause_ros.core.classes import ClassSet
from ause_ros.core.errors import InputError
from ause_ros.core.scan import Fault, Scan, Source
from ause_ros.evaluation.matching import truth_by_point
from ause_ros.evaluation.offline import evaluate
from ause_ros.evaluation.result import Result
from ause_ros.evaluation.settings import EvaluationSettings, Pairing
from ause_ros.segmentation.inputs import jobs
from ause_ros.segmentation.model import Model
from ause_ros.segmentation.projection import Projection, RangeView
from ause_ros.segmentation.segmenter import Segmenter
from ause_ros.segmentation.settings import SegmenterSettings
from ause_ros.sources.playlist import ScanRange, require_labels, scan_ranges
from ause_ros.sources.registry import open_sources, sequence_folders
from ause_ros.sources.settings import Purpose, SourceSettings
from ause_ros.sources.street import Street
from ause_ros.training.augment import Crops
from ause_ros.training.loop import Batches, Trainer
from ause_ros.training.losses import class_weights
from ause_ros.training.process_group import ProcessGroup, team
from ause_ros.training.recipe import Recipe
from ause_ros.training.start import initial_model, load_base
from ause_ros.training.store import ScanStore

MODEL, CHECKPOINT, LOG = "model.safetensors", "checkpoint.pt", "log.jsonl"
log = logging.getLogger(__name__)


def split(
    paths: list[Path], held_out: list[Path], settings: SourceSettings, recipe: Recipe
) -> tuple[list[ScanRange], list[ScanRange]]:
    """Training and validation scans. A SemanticKITTI root is split by the recipe's sequences."""

    def opened(path: Path, sequences: tuple[int, ...]) -> list[Source]:
        return open_sources(path, replace(settings, sequences=sequences), Purpose())

    if both := {path.resolve() for path in paths if not sequence_folders(path)} & {
        p.resolve() for p in held_out
    }:
        raise InputError(f"{both.pop()} is given for training and for validation")
    wanted = {f"{number:02}" for number in recipe.validation_sequences}
    roots = [path for path in paths if path.is_dir() and wanted & {f.name for f in sequence_folders(path)}]
    training = [source for path in paths for source in opened(path, recipe.train_sequences)]
    validation = [
        source for path in held_out or roots for source in opened(path, recipe.validation_sequences)
    ]
    for sources in filter(None, (training, validation)):
        require_labels(scan_ranges(sources))
    # Seed 0 is the demo's street, which no model may have seen.
    training += [Street(scans=1, seed=seed + 1) for seed in range(recipe.simulated)]
    return scan_ranges(training), scan_ranges(validation)


@dataclass
class Run:
    training: list[ScanRange]
    validation: list[ScanRange]
    recipe: Recipe
    out: Path
    progress: Callable[[int, float], None] = lambda step, loss: None

    def train(self) -> Result | None:
        """Resumes where `out` has a checkpoint. Returns the last validation, if this process made one."""
        recipe, base = self.recipe, load_base(self.recipe)
        if (self.out / MODEL).exists() and not (self.out / CHECKPOINT).exists():
            raise InputError(f"{self.out / MODEL} exists, and is never overwritten: choose another --out")
        classes = ClassSet.load(recipe.classes)
        projection = recipe.sensor.projection(base.projection if base else recipe.projection)
        self.out.mkdir(parents=True, exist_ok=True)
        with team(recipe.device) as us:
            file = self.out / f"scans-{us.rank}.tmp"
            try:
                store = ScanStore(file, len(classes), self._views(classes, projection, us))
                if not min(us.gather(len(store))):
                    raise InputError(f"there are fewer labelled scans than processes ({us.size})")
                census = reduce(add, us.gather(store.census))
                torch.manual_seed(recipe.seed)
                model = initial_model(recipe, base, classes, projection, census)
                if recipe.crop % model.network.stride[1]:
                    raise InputError(f"crop is {recipe.crop}, but must divide by {model.network.stride[1]}")
                model.origin = {
                    "version": __version__,
                    "terms": recipe.terms or (base.origin.get("terms", "") if base else ""),
                    "recipe": {**recipe.values(), "start_from": base.name if base else ""},
                    "scans": census.scans,
                    "points": dict(zip(classes.names, map(int, census.points[1:]), strict=True)),
                }
                crops = Crops(store, projection, classes, recipe.crop, recipe.augment)
                return self._optimise(model, Batches(crops, recipe, us.rank), census.points[1:], us)
            finally:
                file.unlink(missing_ok=True)

    def _optimise(
        self, model: Model, batches: Batches, points: np.ndarray, us: ProcessGroup
    ) -> Result | None:
        recipe, checkpoint = self.recipe, self.out / CHECKPOINT
        weights = class_weights(points) if recipe.loss == "wxe" else np.ones(len(points))
        trainer = Trainer(copy.deepcopy(model.network), recipe, weights, us.device)
        data = json.dumps([points.tolist(), us.size])
        if checkpoint.exists():
            trainer.resume(checkpoint, data)
            log.info("resuming after step %d", trainer.step)
        if len(set(us.gather(trainer.step))) > 1:
            raise InputError(f"not every process finds the same {checkpoint}: put --out on a shared disk")
        for loss in trainer.run(batches):
            if us.rank:
                continue
            self.progress(trainer.step, loss)
            last = trainer.step == recipe.steps
            if last or trainer.step % recipe.checkpoint_every == 0:
                trainer.save(checkpoint, data)
                self._record(step=trainer.step, loss=loss)
            if not last and recipe.validate_every and trainer.step % recipe.validate_every == 0:
                self._publish(model, trainer)
        return None if us.rank else self._publish(model, trainer)

    def _publish(self, model: Model, trainer: Trainer) -> Result | None:
        """Save the averaged weights, and validate them as users will run them."""
        recipe = self.recipe
        model.take(trainer.average, f"step {trainer.step}")
        model.temperature, model.promise = recipe.temperature, None
        model.origin["steps"] = trainer.step
        model.save(self.out / MODEL)
        if not self.validation:
            return None
        settings = SegmenterSettings(
            str(self.out / MODEL), str(trainer.device), sensor=replace(recipe.sensor, height=0)
        )
        scoring = EvaluationSettings(recipe.classes, recipe.label_classes)
        result = evaluate(self.validation, scoring, Segmenter(Model.load(settings.model), settings))
        if result.partial:
            raise KeyboardInterrupt
        overall = result.summary(full=False)["all"]
        self._record(step=trainer.step, **{key: overall[key] for key in ("iou", "ause", "chance", "ece")})
        log.info(
            "step %d: mIoU %.3f, AUSE %.3f",
            trainer.step,
            overall["iou"] or 0,
            overall["ause"]["predictive"] or 0,
        )
        return result

    def _record(self, **figures: object) -> None:
        with (self.out / LOG).open("a") as file:
            print(json.dumps(figures), file=file)

    def _views(
        self, classes: ClassSet, projection: Projection, us: ProcessGroup
    ) -> Iterator[tuple[RangeView, np.ndarray]]:
        """This process's share of the labelled scans."""
        sensor, ids = self.recipe.sensor, classes.for_labels(self.recipe.label_classes)
        everything = (job for scan_range in self.training for job in jobs(scan_range, sensor))
        usable = (job for job in everything if isinstance(job[0], Fault) or job[0].labels is not None)
        for scan, points, _ in islice(usable, us.rank, None, us.size):
            if isinstance(scan, Fault):
                log.warning("skipped scan %s: %s", scan.name, scan.reason)
                continue
            assert points is not None
            view, truth = projection(sensor.in_own_frame(points)), _truth(scan, ids)
            if view.paint(truth).any():
                yield view, truth


def _truth(scan: Scan, ids: ClassSet) -> np.ndarray:
    assert scan.labels is not None
    try:
        indices = ids.indices(scan.labels.field("label"))
        return truth_by_point(scan.points, np.stack(scan.points.xyz()), scan.labels, indices, Pairing())
    except InputError as error:
        raise InputError(f"scan {scan.name}: {error} (settings: classes, label_classes)") from None
