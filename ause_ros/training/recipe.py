"""Everything that decides how a model is trained."""

from collections.abc import Iterator, Mapping
from dataclasses import Field, dataclass, field, replace
from pathlib import Path
from typing import Any

from ause_ros.core.errors import InputError
from ause_ros.core.files import bundled_or_file, read_yaml
from ause_ros.core.settings import Settings, setting
from ause_ros.segmentation.projection import Projection
from ause_ros.segmentation.sensor import Sensor
from ause_ros.segmentation.settings import PRECISIONS
from ause_ros.sources.settings import SourceSettings

BUNDLED = Path(__file__).with_name("recipes")
_SHARE = (0, 1)


@dataclass(frozen=True)
class Augmentation(Settings):
    """How scans are varied. Of the classes named here, those that the model lacks are passed over."""

    zoom: float = setting(0.3, "The scene comes up to e^zoom times nearer or further.", within=(0, 1))
    mix: float = setting(0.5, "Share of crops that take a sector of another scan.", within=_SHARE)
    paste: tuple[str, ...] = setting((), "Classes whose objects are pasted into other scans.")
    pastes: float = setting(2.0, "Mean number of objects pasted into a crop.", within=(0, 20))
    kerb: tuple[str, ...] = setting(
        (), "The road, sidewalk and terrain class, for added kerbs, lawns and paved paths."
    )
    height: float = setting(0.15, "Deviation of the mounting height, in metres.", within=(0, 2))
    intensity: float = setting(0.2, "Deviation of the intensity's log gain.", within=(0, 2))
    sparse: float = setting(0.15, "Share of crops that lose returns.", within=_SHARE)
    noise: float = setting(0.02, "The largest deviation of added range noise, in metres.", within=(0, 1))
    fog: float = setting(0.0, "Share of crops that get fog.", within=_SHARE)
    no_intensity: float = setting(0.0, "Share of crops that lose their intensity.", within=_SHARE)


@dataclass(frozen=True)
class RecipeSource(SourceSettings):
    """One entry of a recipe's `sources`."""

    path: str = setting("", "A source, or a pattern with `*`, relative to the folder given as SOURCE.")
    label_classes: str = setting("", "The class set of its labels, if they have their own ids.")
    share: float = setting(
        1.0, "How often its scans are drawn, relative to the other entries.", within=(1e-6, 1e6)
    )
    leave_out: tuple[int, int] = setting(
        (0, 0), "Scans not to train on: the first, and one past the last.", within=(0, 10**9)
    )
    sensor: Sensor = field(default_factory=Sensor)


@dataclass(frozen=True)
class Recipe(Settings):
    architecture: str = setting("rangeunet", "beamunet, rangeunet, salsanext, or an installed plug-in.")
    width: int = setting(32, "Channels of the first layer.", within=(4, 256))
    dropout: float = setting(0.2, "The rate of channel dropout.", within=(0, 0.9))
    dropout_throughout: bool = setting(False, "rangeunet: dropout in its middle too. Much slower.")
    start_from: str = setting(
        "", "A model file, or `starter`, to fine-tune. It fixes the network and the projection."
    )
    classes: str = setting(
        "", "The class set to predict: a name or a YAML file. Empty: start_from's, or semantickitti."
    )
    label_classes: str = setting("", "The class set of the labels, if they have their own ids.")
    train_sequences: tuple[int, ...] = setting(
        (0, 1, 2, 3, 4, 5, 6, 7, 9, 10), "Of a SemanticKITTI root, those to train on."
    )
    validation_sequences: tuple[int, ...] = setting((8,), "Of such a root, those to validate on.")
    simulated: int = setting(
        0, "Simulated streets to add, with one scan of each. Not used with start_from.", within=(0, 10**5)
    )
    self_training: bool = setting(
        False, "Learn from scans without labels too, by start_from's surest predictions."
    )
    sigma_only: bool = setting(False, "Fit only a σ head to start_from, and keep all else as it is.")
    loss: str = setting("wxe", "Plain or class-weighted cross-entropy.", choices=("xe", "wxe"))
    balance_after: float = setting(
        0.0,
        "Share of the steps before rare classes are helped, by wxe's weights and by paving.",
        within=_SHARE,
    )
    lovasz: float = setting(1.0, "Weight of the Lovász term.", within=(0, 100))
    ground: tuple[str, ...] = setting(
        (), "Classes whose model uncertainty is trained to be low, so that it marks unknown objects."
    )
    logit_samples: int = setting(10, "Logit samples in the loss, S.", within=(1, 256))
    steps: int = setting(2000, "Optimiser steps.", within=(1, 10**9))
    batch: int = setting(8, "Crops of 64 rows in a step, in each process.", within=(1, 4096))
    crop: int = setting(512, "Columns of a crop.", within=(32, 8192))
    loss_pixels: int = setting(2048, "Pixels of each crop that the loss samples.", within=(16, 2**20))
    learning_rate: float = setting(4e-3, "The peak of a cosine schedule.", within=(0, 1e9))
    weight_decay: float = setting(0.05, "Decoupled weight decay of the convolution kernels.", within=(0, 10))
    averaging: float = setting(0.1, "Weights are averaged over about this share of the steps.", within=_SHARE)
    temperature: float = setting(1.0, "Divides the finished model's logits and σ.", within=(0.05, 20))
    seed: int = setting(0, "Fixes the initial weights and every draw.", within=(0, 2**31 - 1))
    device: str = setting("auto", "auto, cpu, cuda or cuda:N.")
    precision: str = setting("auto", "auto: mixed precision, on hardware with bfloat16.", choices=PRECISIONS)
    workers: int = setting(0, "Processes that prepare batches.", within=(0, 256))
    checkpoint_every: int = setting(250, "Steps between checkpoints.", within=(1, 10**9))
    validate_every: int = setting(0, "Steps between validations. 0: at the end only.", within=(0, 10**9))
    terms: str = setting("", "The terms of use that the model file states.")
    augment: Augmentation = field(default_factory=Augmentation)
    projection: Projection = field(default_factory=Projection)
    sensor: Sensor = field(default_factory=Sensor)
    sources: tuple[RecipeSource, ...] = ()  # only a recipe file can give them

    def entries(self, prefix: str = "") -> Iterator[tuple[str, Field[Any], Any]]:
        return (entry for entry in super().entries(prefix) if entry[0] != f"{prefix}sources")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.architecture == "beamunet" and not self.start_from and self.needs_fixed_projection():
            raise InputError(
                "beamunet finds its own view, and has dropout only before its head: set architecture "
                "to rangeunet, or leave projection.* and dropout_throughout as they are"
            )
        if both := set(self.train_sequences) & set(self.validation_sequences):
            raise InputError(f"train_sequences and validation_sequences both have {sorted(both)}")

    def is_balanced(self, step: int) -> bool:
        """Features form best on the classes as they come, so rare ones are helped only later."""
        return step >= self.balance_after * self.steps

    def needs_fixed_projection(self) -> bool:
        """Whether it has settings that beamunet could not follow."""
        return self.dropout_throughout or self.projection != Projection(min_range=self.projection.min_range)

    def with_options(self, options: Mapping[str, Any]) -> "Recipe":
        """With a command's options. One that asks for a fixed projection also chooses rangeunet."""
        of_network = [
            n for n in options if n.startswith(("architecture", "width", "dropout_throughout", "projection."))
        ]
        if of_network and options.get("start_from", self.start_from):
            raise InputError(f"{of_network[0]} has no effect with start_from, which fixes the network")
        if self.architecture == "beamunet":
            fixed = self.updated({"architecture": "rangeunet", **options})
            if fixed.needs_fixed_projection():
                return fixed
        return self.updated(options)

    @classmethod
    def load(cls, name: str | Path) -> "Recipe":
        """A bundled recipe by its name, or a YAML file."""
        path = bundled_or_file(name, BUNDLED, "recipe")
        content = read_yaml(path)
        try:
            sources = _sources(content.pop("sources", []))
            return replace(cls().updated(content), sources=sources)
        except InputError as error:
            raise InputError(f"recipe {path}: {error}") from None


def _sources(entries: Any) -> tuple[RecipeSource, ...]:
    if not isinstance(entries, list) or not all(isinstance(e, dict) and e.get("path") for e in entries):
        raise InputError("sources must be a list, with a `path` in each entry")
    return tuple(RecipeSource().updated(entry) for entry in entries)
