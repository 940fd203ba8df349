"""Model files: weights, and everything needed to use them, in one safetensors file."""

import copy
import hashlib
import json
from dataclasses import asdict, dataclass, field
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from safetensors.torch import load, save

from ause_ros.core.classes import ClassSet
from ause_ros.core.errors import InputError
from ause_ros.core.files import replacing
from ause_ros.core.model_file import FORMAT, KEY, Promise, read_description
from ause_ros.segmentation.networks.base import Network, Normalisation
from ause_ros.segmentation.networks.beamunet import BeamUNet
from ause_ros.segmentation.networks.onnx import OnnxNetwork
from ause_ros.segmentation.networks.rangeunet import RangeUNet
from ause_ros.segmentation.networks.salsanext import SalsaNext
from ause_ros.segmentation.projection import Projection
from ause_ros.segmentation.sensor import InputStatistics, Sensor

STARTER = Path(__file__).with_name("starter.safetensors")
ARCHITECTURES: dict[str, type[Network]] = {
    "beamunet": BeamUNet,
    "onnx": OnnxNetwork,
    "rangeunet": RangeUNet,
    "salsanext": SalsaNext,
}
PLUGINS = "ause_ros.networks"  # the entry-point group of users' own networks


@dataclass
class Model:
    """A network with its weights, its classes, and what it needs of its input."""

    architecture: str
    options: dict[str, Any]  # the architecture's own arguments
    dropout: float
    classes: ClassSet
    projection: Projection
    normalisation: Normalisation
    statistics: InputStatistics
    origin: dict[str, Any] = field(default_factory=dict)  # how it was made, and on what terms
    name: str = ""  # of its file, with a digest
    temperature: float = 1.0  # divides the logits and σ at run time
    promise: Promise | None = None  # with its thresholds; `ause calibrate` makes one
    balanced_masks: bool = False  # see `uncertainty.Masks`
    sensor: Sensor = field(default_factory=Sensor)  # what it was trained with; settings override it
    network: Network = field(init=False)

    def __post_init__(self) -> None:
        kind = architecture_class(self.architecture)
        try:
            self.network = kind(len(self.classes), self.normalisation, **self.options)
        except TypeError as error:
            raise InputError(f"{self.architecture} does not take {self.options}: {error}") from error
        if self.projection.width % kind.stride[1]:
            raise InputError(f"projection.width must divide by {kind.stride[1]}")

    def calibrated(self, temperature: float, promise: Promise | None) -> "Model":
        """The same network and weights, with another temperature and promise."""
        model = copy.copy(self)
        model.temperature, model.promise = temperature, promise
        return model

    def save(self, path: str | Path) -> None:
        description = {
            "format": FORMAT,
            "architecture": self.architecture,
            "options": self.options,
            "dropout": self.dropout,
            "classes": self.classes.to_dict(),
            "projection": self.projection.values(),
            "normalisation": asdict(self.normalisation),
            "statistics": asdict(self.statistics),
            "sensor": self.sensor.values(),
            "origin": self.origin,
            "temperature": self.temperature,
            "promise": asdict(self.promise) if self.promise else None,
            "balanced_masks": self.balanced_masks,
        }
        weights = {key: x.cpu().contiguous() for key, x in self.network.state_dict().items()}
        with replacing(Path(path).expanduser()) as draft:
            draft.write_bytes(save(weights, {KEY: json.dumps(description)}))

    @classmethod
    def load(cls, path: str | Path | None = None) -> "Model":
        """The model in a file; by default the bundled starter."""
        path = Path(path).expanduser() if path else STARTER
        description, content = read_description(path), path.read_bytes()
        description.update(
            classes=ClassSet.from_dict(description["classes"]),
            projection=Projection(**description["projection"]),
            normalisation=Normalisation(**description["normalisation"]),
            statistics=InputStatistics(**description["statistics"]),
            sensor=Sensor(**description.get("sensor", {})),
            promise=Promise(**description["promise"]) if description.get("promise") else None,
            name=f"{path.name} (sha256 {hashlib.sha256(content).hexdigest()[:12]})",
        )
        model = cls(**description)
        model.take(load(content), str(path))
        return model

    def take(self, weights: dict[str, Any], source: str) -> None:
        """Set every weight, or name the first that is missing, misshapen or not finite."""
        wanted = self.network.state_dict()
        for key in [*wanted, *weights]:
            found, expected = (tuple(d[key].shape) if key in d else "absent" for d in (weights, wanted))
            if found != expected:
                raise InputError(f"{source}: {key} is {found}, but in {self.architecture} {expected}")
            if not weights[key].isfinite().all():
                raise InputError(f"{source}: {key} is not finite")
        self.network.load_state_dict(weights)
        self.network.eval()


def architecture_class(name: str) -> type[Network]:
    """A bundled architecture, or one that another package has registered."""
    if name in ARCHITECTURES:
        return ARCHITECTURES[name]
    plugins = entry_points(group=PLUGINS)
    if name not in plugins.names:
        known = ", ".join([*ARCHITECTURES, *sorted(plugins.names)])
        raise InputError(f"no architecture {name!r}: installed are {known}")
    kind: type[Network] = plugins[name].load()
    return kind
