"""What is scored, and how. The monitor and `ause evaluate` share these."""

import re
from dataclasses import dataclass, field

import numpy as np

from ause_ros.core.cloud import Cloud
from ause_ros.core.errors import InputError
from ause_ros.core.pairing import DEFAULT_TOLERANCE
from ause_ros.core.pose import NO_POSE, Pose, rigid
from ause_ros.core.settings import Settings, setting
from ause_ros.core.transforms import TransformTree
from ause_ros.findings.settings import FindingSettings
from ause_ros.metrics.points import MEASURES

_FAR = 1e6  # m
_INVERTED = re.compile(r"\s*1\s*[-−]\s*(.+)")


def inverted_field(name: str) -> str:
    """NAME, if `name` is `1-NAME`. Otherwise it is empty."""
    return inverted[1] if (inverted := _INVERTED.fullmatch(name)) else ""


def matrix_of_pose(pose: Pose) -> np.ndarray:
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = rigid(pose)
    return matrix


@dataclass(frozen=True)
class Fields(Settings):
    """The names of the clouds' fields."""

    truth: str = setting("label", "The field of the labels' class ids.")
    label: str = setting("label", "The field of the predicted class ids.")
    confidence: str = setting("confidence", "The field of the predicted class's probability. Empty: none.")
    confidence_scale: float = setting(1.0, "The confidence that means 100%.", within=(1e-9, 1e9))
    predictive: str = setting(
        "predictive_uncertainty",
        "The field of the main uncertainty, at any scale. `1-NAME` inverts a confidence. Empty: no AUSE.",
    )
    model: str = setting("model_uncertainty", "The field of the model uncertainty. Empty: none.")
    data: str = setting("data_uncertainty", "The field of the data uncertainty. Empty: none.")

    @property
    def measures(self) -> tuple[str, ...]:
        """The uncertainties that are counted. Without any, a constant stands in as the predictive one."""
        if not self.predictive:
            return ("predictive",)
        return tuple(measure for measure in MEASURES if getattr(self, measure))

    @property
    def richness(self) -> int:
        """How many of the confidence and the uncertainties there are."""
        return sum(bool(getattr(self, name)) for name in ("confidence", *MEASURES))

    def adapted_to(self, cloud: Cloud) -> "Fields":
        """Without the fields that are at their defaults and that `cloud` lacks.

        A confidence then stands in for the predictive uncertainty. A field that the user named must be there.
        """
        defaults = {name: getattr(Fields, name) for name in ("confidence", *MEASURES)}
        lacking = [
            n for n, usual in defaults.items() if getattr(self, n) == usual and usual not in cloud.fields
        ]
        changes = dict.fromkeys(lacking, "")
        if "predictive" in lacking and "confidence" not in lacking and self.confidence:
            changes["predictive"] = f"1-{self.confidence}"
        return self.updated(changes) if changes else self


@dataclass(frozen=True)
class Pairing(Settings):
    """How a scan finds its labels, and a point its label."""

    tolerance: float = setting(
        DEFAULT_TOLERANCE,
        "Seconds by which the stamps of a scan and its labels may differ. Keep it under half a scan period.",
        within=(0, 10),
    )
    by: str = setting(
        "position",
        "How a point finds its label. Use index for labels that were deskewed.",
        choices=("position", "index"),
    )
    distance: float = setting(
        0.002, "Metres by which a point and its label may be apart.", within=(1e-6, 0.5)
    )
    transform: Pose = setting(
        NO_POSE,
        "The labels' frame in the predictions' frame: x, y, z in metres, then roll, pitch, yaw in degrees. "
        "Zeros: from TF.",
        within=(-_FAR, _FAR),
    )


@dataclass(frozen=True)
class Region(Settings):
    """The region of interest, in the predictions' frame."""

    range: tuple[float, float] = setting(
        (0.0, _FAR), "Score only points between these two distances, in metres.", within=(0, float("inf"))
    )
    box: tuple[float, float, float, float, float, float] = setting(
        (-_FAR, -_FAR, -_FAR, _FAR, _FAR, _FAR),
        "Score only points in this box: the lowest x, y, z, then the highest.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, bounds in vars(self).items():
            half = len(bounds) // 2
            if any(low >= high for low, high in zip(bounds[:half], bounds[half:], strict=True)):
                raise InputError(f"{name} is {list(bounds)}, but must give the lower bounds first")


@dataclass(frozen=True)
class EvaluationSettings(Settings):
    classes: str = setting(
        "semantickitti", "The predictions' class set: a name, a YAML file or a model file."
    )
    label_classes: str = setting("", "The labels' class set, if they have other ids or coarser classes.")
    min_points: int = setting(100, "A class with fewer points has no AUSE.", within=(1, 10**12))
    promise: float = setting(
        0.0, "The precision that `trusted` points must have. 0: what the model promises.", within=(0, 1)
    )
    fields: Fields = field(default_factory=Fields)
    pairing: Pairing = field(default_factory=Pairing)
    roi: Region = field(default_factory=Region)
    findings: FindingSettings = field(default_factory=FindingSettings)


@dataclass(frozen=True)
class Mount(Settings):
    """Where the sensor is, for a cloud that comes in another frame. Drift is judged from there."""

    frame: str = setting("", "The sensor's TF frame, for a cloud that comes in another.")
    pose: Pose = setting(
        NO_POSE,
        "The sensor in the cloud's frame: x, y, z in metres, then roll, pitch, yaw in degrees. "
        "Zeros: from TF.",
        within=(-1000, 1000),
    )

    def in_frame(self, frame: str, stamp: int, transforms: TransformTree) -> np.ndarray | None:
        """The sensor's (4, 4) pose in a cloud's `frame`, or None if it is at that frame's origin."""
        return matrix_of_pose(self.pose) if any(self.pose) else transforms.mount(frame, stamp, self.frame)


@dataclass(frozen=True)
class MonitorSettings(EvaluationSettings):
    window: int = setting(100, "Scans in the recent window, and up to a quarter more.", within=(1, 10**7))
    queue_megabytes: int = setting(64, "Memory for clouds that wait for their partner.", within=(1, 10**5))
    baseline: str = setting("", "The report.json of a healthy run, or its folder, to warn of drift.")
    out: str = setting("", "The folder for reports, which are written on request and when a run ends.")
    sensor: Mount = field(default_factory=Mount)

    def evaluation(self) -> EvaluationSettings:
        """Without what only the live monitor has."""
        return EvaluationSettings(**{name: getattr(self, name) for name in vars(EvaluationSettings())})
