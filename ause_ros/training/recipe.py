"""Everything that decides a training run."""

from dataclasses import dataclass, field
from pathlib import Path

from ause_ros.core.errors import InputError
from ause_ros.core.files import bundled_or_file, read_yaml
from ause_ros.core.settings import Settings, setting
from ause_ros.segmentation.projection import Projection
from ause_ros.segmentation.sensor import Sensor
from ause_ros.segmentation.settings import PRECISIONS

BUNDLED = Path(__file__).with_name("recipes")
_SHARE = (0, 1)


@dataclass(frozen=True)
class Augmentation(Settings):
    zoom: float = setting(0.3, "The scene comes up to e^zoom times nearer or further.", within=(0, 1))
    mix: float = setting(0.5, "Share of crops that take a band of another scan.", within=_SHARE)
    paste: tuple[str, ...] = setting((), "Classes whose objects are pasted into other scans.")
    pastes: float = setting(2.0, "Mean number of pastes a crop.", within=(0, 20))
    kerb: tuple[str, ...] = setting((), "Two classes: parts of the first are raised, to become the second.")
    height: float = setting(0.15, "Deviation of the mounting height, in metres.", within=(0, 2))
    intensity: float = setting(0.2, "Deviation of the intensity's log gain.", within=(0, 2))
    sparse: float = setting(0.15, "Share of crops that lose beams or columns.", within=_SHARE)


@dataclass(frozen=True)
class Recipe(Settings):
    architecture: str = setting("rangeunet", "rangeunet, salsanext, or an installed plug-in.")
    width: int = setting(32, "Channels of the first layer.", within=(4, 256))
    dropout: float = setting(0.2, "The rate of channel dropout.", within=(0, 0.9))
    dropout_throughout: bool = setting(False, "rangeunet: dropout in its middle too. Much slower.")
    start_from: str = setting(
        "", "A model file, or `starter`, to fine-tune. It fixes the network and the projection."
    )
    classes: str = setting("semantickitti", "The class set to predict: a name or a YAML file.")
    label_classes: str = setting("", "The labels' own id map onto those classes, if they have one.")
    train_sequences: tuple[int, ...] = setting(
        (0, 1, 2, 3, 4, 5, 6, 7, 9, 10), "Of a SemanticKITTI root, those to train on."
    )
    validation_sequences: tuple[int, ...] = setting((8,), "Of such a root, those to validate on.")
    simulated: int = setting(0, "Simulated streets to add, a scan each.", within=(0, 10**5))
    loss: str = setting("wxe", "Plain or class-weighted cross-entropy.", choices=("xe", "wxe"))
    lovasz: float = setting(1.0, "Weight of the Lovász term.", within=(0, 100))
    logit_samples: int = setting(10, "S in the loss.", within=(1, 256))
    steps: int = setting(2000, "Optimiser steps.", within=(1, 10**9))
    batch: int = setting(8, "Crops a step, in each process.", within=(1, 4096))
    crop: int = setting(512, "Columns of a crop.", within=(32, 8192))
    loss_pixels: int = setting(2048, "Pixels of each crop that the loss samples.", within=(16, 2**20))
    learning_rate: float = setting(4e-3, "Its peak, on a cosine.", within=(0, 1e9))
    weight_decay: float = setting(0.05, "Decoupled, of the kernels.", within=(0, 10))
    averaging: float = setting(0.1, "Weights are averaged over about this share of the steps.", within=_SHARE)
    temperature: float = setting(1.0, "Divides the finished model's logits and σ.", within=(0.05, 20))
    seed: int = setting(0, "Fixes the initial weights and every draw.", within=(0, 2**31 - 1))
    device: str = setting("auto", "auto, cpu, cuda or cuda:N.")
    precision: str = setting("auto", "auto: mixed, where there is bfloat16.", choices=PRECISIONS)
    workers: int = setting(0, "Processes that prepare batches.", within=(0, 256))
    checkpoint_every: int = setting(250, "Steps between checkpoints.", within=(1, 10**9))
    validate_every: int = setting(0, "Steps between validations. 0: at the end only.", within=(0, 10**9))
    terms: str = setting("", "The terms of use that the model file states.")
    augment: Augmentation = field(default_factory=Augmentation)
    projection: Projection = field(default_factory=Projection)
    sensor: Sensor = field(default_factory=Sensor)

    def __post_init__(self) -> None:
        super().__post_init__()
        if both := set(self.train_sequences) & set(self.validation_sequences):
            raise InputError(f"train_sequences and validation_sequences both have {sorted(both)}")

    @classmethod
    def load(cls, name: str | Path) -> "Recipe":
        """A bundled recipe by its name, or a YAML file."""
        path = bundled_or_file(name, BUNDLED, "recipe")
        content = read_yaml(path)
        try:
            return cls().updated(content)
        except InputError as error:
            raise InputError(f"recipe {path}: {error}") from None
