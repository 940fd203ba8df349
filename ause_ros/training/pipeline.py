"""From sources to a model file: store the scans, optimise, validate."""

import copy
import json
import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from operator import add
from pathlib import Path

import numpy as np
import torch

from ause_ros import __version__
from ause_ros.core.classes import ClassSet
from ause_ros.core.errors import InputError
from ause_ros.evaluation.offline import evaluate
from ause_ros.evaluation.result import Result
from ause_ros.evaluation.settings import EvaluationSettings
from ause_ros.segmentation.model import Model, architecture_class
from ause_ros.segmentation.projection import Projection
from ause_ros.segmentation.segmenter import Segmenter
from ause_ros.segmentation.settings import SegmenterSettings
from ause_ros.sources.playlist import implied_label_classes
from ause_ros.training.augment import Crops
from ause_ros.training.checkpoint import Checkpoint
from ause_ros.training.loop import Batches, Trainer
from ause_ros.training.losses import class_weights
from ause_ros.training.objective import LabelLosses
from ause_ros.training.process_group import ProcessGroup, process_group
from ause_ros.training.recipe import Recipe
from ause_ros.training.sigma import fit_sigma
from ause_ros.training.sources import TrainingData
from ause_ros.training.start import initial_model
from ause_ros.training.store import ScanStore
from ause_ros.training.views import LabelledViews

MODEL, CHECKPOINT, LOG = "model.safetensors", "checkpoint.pt", "log.jsonl"
Progress = Callable[[int, float], None]  # is told each step and its loss
log = logging.getLogger(__name__)


@dataclass
class Training:
    """Trains `out`/model.safetensors. `base` is the model to fine-tune, if there is one."""

    data: TrainingData
    recipe: Recipe
    classes: ClassSet
    base: Model | None
    out: Path

    @property
    def fits_sigma(self) -> bool:
        """Whether only a σ head is fitted. Nothing else of an ONNX model can be trained."""
        return self.base is not None and (self.recipe.sigma_only or self.base.network.external)

    def train(self, progress: Progress = lambda step, loss: None) -> Result | None:
        """Resumes where `out` has a checkpoint. Returns the last validation, if this process made one."""
        if (self.out / MODEL).exists() and not (self.out / CHECKPOINT).exists():
            raise InputError(f"{self.out / MODEL} exists, and is never overwritten: choose another --out")
        self.out.mkdir(parents=True, exist_ok=True)
        with process_group(self.recipe.device) as group:
            if self.base and self.fits_sigma:
                return self._fit_sigma(self.base, group)
            file = self.out / f"scans-{group.rank}.tmp"
            try:
                return self._from_store(file, group, progress)
            finally:
                file.unlink(missing_ok=True)

    def _projection(self) -> tuple[Projection, bool]:
        """The new model's projection, and whether it fits its view to each scan instead."""
        recipe, base = self.recipe, self.base
        any_sensor = architecture_class(base.architecture if base else recipe.architecture).any_sensor
        projection = base.projection if base else recipe.projection
        if any_sensor or (base and base.network.external):
            return projection, any_sensor
        return recipe.sensor.fixed_projection(projection), False

    def _views(self, group: ProcessGroup) -> LabelledViews:
        teacher = None
        if self.base and self.recipe.self_training:
            teacher = Segmenter(self.base, SegmenterSettings(device=str(group.device)))
        return LabelledViews(self.data, self.classes, *self._projection(), teacher, group)

    def _fit_sigma(self, base: Model, group: ProcessGroup) -> Result | None:
        if group.size > 1:
            raise InputError("σ alone is fitted in one process: leave torchrun out")
        views = self._views(group)
        labelled = ((scan.view, scan.labels) for scan in views)
        fit_sigma(base, labelled, views.table.members, self.recipe.seed).save(self.out / MODEL)
        return self._validate(self.recipe.device)

    def _from_store(self, file: Path, group: ProcessGroup, progress: Progress) -> Result | None:
        recipe, base, views = self.recipe, self.base, self._views(group)
        projection, any_sensor = self._projection()
        store = ScanStore(file, len(views.table), views)
        if not min(group.gather(len(store))):
            raise InputError(f"there are fewer labelled scans to train on than processes ({group.size})")
        statistics = reduce(add, group.gather(store.statistics))
        torch.manual_seed(recipe.seed)
        model = initial_model(recipe, base, self.classes, projection, statistics)
        if recipe.crop % model.network.stride[1]:
            raise InputError(f"crop is {recipe.crop}, but must divide by {model.network.stride[1]}")
        points = views.table.by_class(statistics.points)
        model.origin = self._origin(statistics.scans, points)
        shares = np.array([source.share for source in self.data.training])
        crops = Crops(store, shares, self.classes, views.table, recipe.augment, any_sensor)
        members = views.table.members
        weights = class_weights(points, members) if recipe.loss == "wxe" else np.ones(len(members))
        ground = views.table.within(self.classes.index(n) for n in recipe.ground if n in self.classes.names)
        trainer = Trainer(
            copy.deepcopy(model.network), recipe, LabelLosses(members, weights, ground), group.device
        )
        checkpoint = Checkpoint(self.out / CHECKPOINT, recipe, points, group.gather(views.digest.hexdigest()))
        return self._optimise(model, trainer, Batches(crops, recipe, group.rank), checkpoint, group, progress)

    def _origin(self, scans: int, points: np.ndarray) -> dict[str, object]:
        recipe, base = self.recipe, self.base
        return {
            "version": __version__,
            "terms": recipe.terms or (base.origin.get("terms", "") if base else ""),
            "recipe": {
                **recipe.values(),
                "start_from": base.name if base else "",
                "sources": [source.values() for source in recipe.sources],
            },
            "scans": scans,
            "points": dict(zip(self.classes.names, map(int, points), strict=True)),
        }

    def _optimise(
        self,
        model: Model,
        trainer: Trainer,
        batches: Batches,
        checkpoint: Checkpoint,
        group: ProcessGroup,
        progress: Progress,
    ) -> Result | None:
        recipe = self.recipe
        if checkpoint.path.exists():
            checkpoint.resume(trainer)
            log.info("resuming after step %d", trainer.step)
        if len(set(group.gather(trainer.step))) > 1:
            raise InputError(
                f"not every process finds the same {checkpoint.path}: put --out on a shared disk"
            )
        for loss in trainer.run(batches):
            if group.rank:
                continue
            progress(trainer.step, loss)
            last = trainer.step == recipe.steps
            if last or trainer.step % recipe.checkpoint_every == 0:
                checkpoint.save(trainer)
                self._record(step=trainer.step, loss=loss)
            if not last and recipe.validate_every and trainer.step % recipe.validate_every == 0:
                self._publish(model, trainer)
        return None if group.rank else self._publish(model, trainer)

    def _publish(self, model: Model, trainer: Trainer) -> Result | None:
        """Save the averaged weights, and validate them as users will run them."""
        recipe = self.recipe
        model.take(trainer.average, f"step {trainer.step}")
        model.temperature, model.origin["steps"] = recipe.temperature, trainer.step
        model.save(self.out / MODEL)
        result = self._validate(str(trainer.device))
        if result is not None:
            overall = result.summary(full=False).overall
            self._record(
                step=trainer.step, **{k: getattr(overall, k) for k in ("iou", "ause", "chance", "ece")}
            )
            log.info(
                "step %d: mIoU %.3f, AUSE %.3f",
                trainer.step,
                overall.iou or 0,
                overall.ause["predictive"] or 0,
            )
        return result

    def _validate(self, device: str) -> Result | None:
        if not self.data.validation:
            return None
        file, recipe = str(self.out / MODEL), self.recipe
        settings = SegmenterSettings(file, device, sensor=recipe.sensor).updated({"sensor.height": 0})
        scoring = EvaluationSettings(
            file, recipe.label_classes or implied_label_classes(self.data.validation, self.classes)
        )
        result = evaluate(self.data.validation, scoring, Segmenter(Model.load(file), settings))
        if result.partial:
            raise KeyboardInterrupt
        return result

    def _record(self, **figures: object) -> None:
        with (self.out / LOG).open("a") as file:
            print(json.dumps(figures), file=file)
