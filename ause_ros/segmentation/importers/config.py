"""What a network's weights do not say: its range view, its normalisation and its classes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ause_ros import __version__
from ause_ros.core.classes import ClassSet
from ause_ros.core.errors import InputError
from ause_ros.core.files import read_yaml
from ause_ros.segmentation.model import Model
from ause_ros.segmentation.networks.base import Normalisation
from ause_ros.segmentation.networks.onnx import CHANNELS
from ause_ros.segmentation.projection import Projection
from ause_ros.segmentation.sensor import InputStatistics

USUAL_CHANNELS = CHANNELS[:5]
KITTI_NORMALISATION = Normalisation((12.12, 10.88, 0.23, -1.04, 0.21), (12.32, 11.47, 6.91, 0.86, 0.16))
KITTI = Projection(64, 2048, 3.0, -25.0), KITTI_NORMALISATION
KITTI_GROUND = -1.73  # z in the sensor's frame, m


@dataclass(frozen=True)
class NetworkConfig:
    """How a network was trained. The normalisation is of range, x, y, z and intensity, in this order."""

    projection: Projection
    normalisation: Normalisation
    classes: ClassSet
    channels: tuple[str, ...] = USUAL_CHANNELS  # of its input, in its own order
    intensity_scale: float | None = None  # full intensity in its training data; None: by its normalisation
    unlabeled: tuple[int, ...] = (0,)  # the outputs that stand for no class, if it has more than C

    def __post_init__(self) -> None:
        if not self.channels or set(self.channels) - set(CHANNELS):
            raise InputError(f"channels is {list(self.channels)}, but must be among {', '.join(CHANNELS)}")
        if self.intensity_scale is not None and not 0 < self.intensity_scale < np.inf:
            raise InputError(f"intensity_scale is {self.intensity_scale}, but must be above 0")

    @property
    def full_intensity(self) -> float:
        """The intensity in the training data that a `Segmenter` is given as 1."""
        typical = max(self.normalisation.mean[4], self.normalisation.deviation[4])
        return self.intensity_scale or (1 if typical <= 1 else 255 if typical <= 255 else 65535)

    def columns(self, outputs: int) -> list[int]:
        """Which of a network's outputs stand for the C classes, in their order."""
        count = len(self.classes)
        if outputs == count:
            return list(range(count))
        if outputs != count + len(self.unlabeled):
            raise InputError(
                f"the network has {outputs} outputs, but {count} classes and unlabeled need "
                f"{count + len(self.unlabeled)} outputs: give its own class set as `classes`"
            )
        return [column for column in range(outputs) if column not in self.unlabeled]

    def model(self, architecture: str, options: dict[str, Any], dropout: float, source: str) -> Model:
        """A model of this configuration, still without its weights. `source` names what was imported."""
        mean, deviation = (
            (*values[:4], values[4] / self.full_intensity)
            for values in (self.normalisation.mean, self.normalisation.deviation)
        )
        fov = self.projection.fov_down, self.projection.fov_up
        is_kitti = self.normalisation == KITTI_NORMALISATION and fov == (-25, 3)
        statistics = InputStatistics(KITTI_GROUND if is_kitti else None, mean[4])
        origin = {
            "version": __version__,
            "imported": source,
            "terms": "those of the imported weights and their training data",
        }
        normalisation = Normalisation(mean, deviation)
        return Model(
            architecture,
            options,
            dropout,
            self.classes,
            self.projection,
            normalisation,
            statistics,
            origin,
            name=source,
        )


def checked_normalisation(mean: Sequence[float], std: Sequence[float]) -> Normalisation:
    """From five means and five standard deviations, as lists, arrays or tensors."""
    try:
        means, deviations = (tuple(float(value) for value in values) for values in (mean, std))
    except (TypeError, ValueError):
        means = deviations = ()
    if not (len(means) == len(deviations) == 5 and np.isfinite(means + deviations).all()):
        raise InputError(
            f"the means are {mean} and the standard deviations {std}, "
            "but each must be five numbers: for range, x, y, z and intensity"
        )
    if min(deviations) <= 0:
        raise InputError(f"the standard deviations are {std}, but must be above 0")
    return Normalisation(means, deviations)


def read_arch_cfg(path: Path) -> tuple[Projection, Normalisation]:
    """The range view and normalisation in an arch_cfg.yaml of RangeNet++, SalsaNext or CENet."""
    content = read_yaml(path)

    def value(key: str) -> Any:
        found: Any = content
        for part in f"dataset.sensor.{key}".split("."):
            if not isinstance(found, dict) or part not in found:
                raise InputError(f"dataset.sensor.{key} is missing")
            found = found[part]
        return found

    try:
        height, width = value("img_prop.height"), value("img_prop.width")
        projection = Projection(height, width, value("fov_up"), value("fov_down"))
        return projection, checked_normalisation(value("img_means"), value("img_stds"))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def load_classes(classes: str | Path | ClassSet) -> tuple[ClassSet, tuple[int, ...]]:
    """A class set, and the outputs that stand for no class: those that a data_cfg.yaml ignores, or 0."""
    if isinstance(classes, ClassSet):
        return classes, (0,)
    class_set, path = ClassSet.load(classes), Path(classes).expanduser()
    ignored = read_yaml(path).get("learning_ignore") if path.suffix in (".yaml", ".yml") else None
    return class_set, tuple(int(index) for index in ignored if ignored[index]) if ignored else (0,)
