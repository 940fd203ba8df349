"""What is scored, and how. The monitor and `ause evaluate` share these."""

from dataclasses import dataclass, field

from ause_ros.core.errors import InputError
from ause_ros.core.pose import NO_POSE, Pose
from ause_ros.core.settings import Settings, setting
from ause_ros.findings.settings import FindingSettings
from ause_ros.metrics.points import MEASURES

_FAR = 1e6  # m


@dataclass(frozen=True)
class Fields(Settings):
    truth: str = setting("label", "The labels' class id.")
    label: str = setting("label", "The predictions' class id.")
    confidence: str = setting("confidence", "The predicted class's probability. Empty: none.")
    confidence_scale: float = setting(1.0, "The confidence that means certain.", within=(1e-9, 1e9))
    predictive: str = setting(
        "predictive_uncertainty", "The main uncertainty, at any scale. `1-NAME` inverts a confidence."
    )
    model: str = setting("model_uncertainty", "As predictive. Empty: none.")
    data: str = setting("data_uncertainty", "As predictive. Empty: none.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.predictive:
            raise InputError("predictive is empty, but must name a field")

    @property
    def measures(self) -> tuple[str, ...]:
        return tuple(measure for measure in MEASURES if getattr(self, measure))


@dataclass(frozen=True)
class Pairing(Settings):
    tolerance: float = setting(
        0.0, "Seconds by which stamps may differ; less than half a scan's period.", within=(0, 10)
    )
    by: str = setting(
        "position", "How points meet their labels. index suits deskewed ones.", choices=("position", "index")
    )
    distance: float = setting(0.002, "Metres by which positions may differ.", within=(1e-6, 0.5))
    transform: Pose = setting(
        NO_POSE,
        "The labels' frame in the predictions': x, y, z in metres, then roll, pitch, yaw in degrees.",
        within=(-_FAR, _FAR),
    )


@dataclass(frozen=True)
class Region(Settings):
    range: tuple[float, float] = setting(
        (0.0, _FAR), "Score only from this distance to that, in metres.", within=(0, float("inf"))
    )
    box: tuple[float, float, float, float, float, float] = setting(
        (-_FAR, -_FAR, -_FAR, _FAR, _FAR, _FAR), "Score only here: least x, y, z, then greatest."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, bounds in vars(self).items():
            half = len(bounds) // 2
            if any(low >= high for low, high in zip(bounds[:half], bounds[half:], strict=True)):
                raise InputError(f"{name} is {list(bounds)}, but must give the lower bounds first")


@dataclass(frozen=True)
class EvaluationSettings(Settings):
    classes: str = setting("semantickitti", "The predictions' class set: a name, YAML or model file.")
    label_classes: str = setting("", "The labels' own id map onto those classes, if they have one.")
    min_points: int = setting(100, "A class with fewer points has no AUSE.", within=(1, 10**12))
    fields: Fields = field(default_factory=Fields)
    pairing: Pairing = field(default_factory=Pairing)
    roi: Region = field(default_factory=Region)
    findings: FindingSettings = field(default_factory=FindingSettings)
