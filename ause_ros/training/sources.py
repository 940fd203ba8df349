"""What is trained and validated on: the command's sources, or those that a recipe lists."""

import glob
from dataclasses import dataclass, fields, replace
from pathlib import Path

from ause_ros.core.classes import ClassSet
from ause_ros.core.errors import InputError
from ause_ros.core.label_map import LabelMap
from ause_ros.core.scan import Source
from ause_ros.segmentation.sensor import Sensor
from ause_ros.sources.options import check_effect, check_options
from ause_ros.sources.playlist import ScanRange, implied_label_classes, require_labels, scan_ranges
from ause_ros.sources.registry import open_sources
from ause_ros.sources.semantickitti import sequence_folders
from ause_ros.sources.settings import Purpose, SourceSettings
from ause_ros.sources.street import Street
from ause_ros.training.boxes import BOX_FILE, Boxes
from ause_ros.training.recipe import Recipe, RecipeSource

SIMULATED_WEIGHT = 0.3  # of a simulated scan, against the mean of the real ones, in a recipe with sources


@dataclass(frozen=True)
class TrainingSource:
    """Scans of one sensor, whose labels have one meaning."""

    playlist: list[ScanRange]
    sensor: Sensor
    label_map: LabelMap
    share: float  # how often its scans are drawn, relative to the other sources'
    boxes: Boxes | None = None

    def __len__(self) -> int:
        return sum(map(len, self.playlist))


@dataclass(frozen=True)
class TrainingData:
    training: list[TrainingSource]
    validation: list[ScanRange]

    @classmethod
    def open(
        cls,
        paths: list[Path],
        held_out: list[Path],
        reading: SourceSettings,
        recipe: Recipe,
        classes: ClassSet,
    ) -> "TrainingData":
        """A SemanticKITTI root is split by the recipe's sequences, unless `reading` names some."""
        check_options(reading, Purpose())
        if recipe.sources:
            entries = [(_matches(paths, entry), _over(entry, reading, recipe)) for entry in recipe.sources]
        else:
            entries = [([path], _over(RecipeSource(), reading, recipe)) for path in paths]
        training = [_training_source(found, entry, recipe, classes) for found, entry in entries]
        check_effect([part.source for source in training for part in source.playlist], reading)
        if not recipe.sources:
            training = [replace(source, share=len(source)) for source in training]
        roots = [
            path for found, _ in entries for path in found if _has_any(path, recipe.validation_sequences)
        ]
        validation = [
            source
            for path in held_out or roots
            for source in _opened(path, replace(reading, sequences=()), recipe.validation_sequences)
        ]
        if validation:
            require_labels(scan_ranges(validation))
        if recipe.simulated and not recipe.start_from:
            training.append(_simulated(recipe, classes, training))
        return cls(training, scan_ranges(validation))


def _matches(paths: list[Path], entry: RecipeSource) -> list[Path]:
    if len(paths) != 1 or not paths[0].is_dir():
        raise InputError("the recipe lists its sources: give only the folder that their paths start from")
    found = sorted(glob.glob(str(Path(entry.path).expanduser()), root_dir=paths[0]))
    if not found:
        raise InputError(f"the recipe's source {entry.path} is not in {paths[0]}")
    return [paths[0] / path for path in found]


def _over(entry: RecipeSource, reading: SourceSettings, recipe: Recipe) -> RecipeSource:
    """The entry, with the command's and the recipe's settings where it has none of its own."""
    shared = {f.name: getattr(reading, f.name) for f in fields(reading)}
    shared.update(label_classes=recipe.label_classes, sensor=recipe.sensor)
    default = RecipeSource()
    return replace(
        entry, **{n: value for n, value in shared.items() if getattr(entry, n) == getattr(default, n)}
    )


def _training_source(
    paths: list[Path], entry: RecipeSource, recipe: Recipe, classes: ClassSet
) -> TrainingSource:
    sequences = entry.sequences or recipe.train_sequences
    playlist = scan_ranges([source for path in paths for source in _opened(path, entry, sequences)])
    box_file = paths[0] / BOX_FILE
    own_boxes = Boxes(box_file, classes) if len(paths) == 1 and box_file.is_file() else None
    if not own_boxes and not recipe.self_training:
        require_labels(playlist)
    label_map = LabelMap.of(classes, entry.label_classes or implied_label_classes(playlist, classes))
    if any(entry.leave_out):
        playlist = [part for whole in playlist for part in _without(whole, *entry.leave_out) if len(part)]
    return TrainingSource(playlist, entry.sensor, label_map, entry.share, own_boxes)


def _opened(path: Path, reading: SourceSettings, sequences: tuple[int, ...]) -> list[Source]:
    is_root = path.is_dir() and bool(sequence_folders(path))
    return open_sources(path, replace(reading, sequences=sequences) if is_root else reading, Purpose())


def _has_any(path: Path, sequences: tuple[int, ...]) -> bool:
    return path.is_dir() and any(
        f.name.isdecimal() and int(f.name) in sequences for f in sequence_folders(path)
    )


def _without(whole: ScanRange, first: int, end: int) -> list[ScanRange]:
    return [
        replace(whole, stop=min(first, whole.stop)),
        replace(whole, start=min(max(end, first), whole.stop)),
    ]


def _simulated(recipe: Recipe, classes: ClassSet, real: list[TrainingSource]) -> TrainingSource:
    """Streets have SemanticKITTI's ids and their own sensors. A class that the model lacks is ignored."""
    known = ClassSet.load().to_dict()
    for name in set(known["classes"]) - set(classes.names):
        known["ignored"] += known["classes"].pop(name)["ids"]
    if len(known["classes"]) < 2:
        return TrainingSource([], Sensor(), LabelMap.of(classes), 0)
    # Seed 0 is the demo's street, which no model may have seen.
    varied = recipe.architecture == "beamunet"
    streets: list[Source] = [
        Street(scans=1, seed=seed + 1, varied=varied) for seed in range(recipe.simulated)
    ]
    share_of_a_scan = sum(source.share for source in real) / sum(map(len, real))
    share = recipe.simulated * share_of_a_scan * (SIMULATED_WEIGHT if recipe.sources else 1)
    return TrainingSource(
        scan_ranges(streets), Sensor(), LabelMap.of(classes, ClassSet.from_dict(known)), share
    )
