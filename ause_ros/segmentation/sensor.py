"""The sensor's settings, and presets for known sensors."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ause_ros.core.errors import InputError
from ause_ros.core.pose import NO_POSE, Pose, moved, rigid
from ause_ros.core.settings import Settings, setting
from ause_ros.segmentation.projection import EDGE_MARGIN, Projection
from ause_ros.segmentation.view.projection import AnySensor


class Preset(NamedTuple):
    fov_down: float
    fov_up: float
    intensity_field: str = ""
    intensity_gain: float = 1.0
    yaw: float = 0.0


# Velodyne and Hesai keep 0-100 of 0-255 for diffuse targets, which fill 0..1 in KITTI.
_DIFFUSE = 2.55
# Hesai's drivers put azimuth 0 on +y, and Ouster's default frame has x backwards.
PRESETS = {
    "hdl64e": Preset(-25, 3),
    "hdl32e": Preset(-31, 11, intensity_gain=_DIFFUSE),
    "vlp16": Preset(-15.5, 15.5, intensity_gain=_DIFFUSE),
    "vlp32c": Preset(-25.5, 15.5, intensity_gain=_DIFFUSE),
    "vls128": Preset(-25.5, 15.5, intensity_gain=_DIFFUSE),
    "pandar40p": Preset(-25.5, 15.5, intensity_gain=_DIFFUSE, yaw=90),
    "pandar64": Preset(-25.5, 15.5, intensity_gain=_DIFFUSE, yaw=90),
    "xt16": Preset(-15.5, 15.5, intensity_gain=_DIFFUSE, yaw=90),
    "xt32": Preset(-16.5, 15.5, intensity_gain=_DIFFUSE, yaw=90),
    "os0": Preset(-46, 46, "reflectivity", _DIFFUSE, yaw=180),
    "os1": Preset(-23, 23, "reflectivity", _DIFFUSE, yaw=180),
    "os2": Preset(-11.5, 11.5, "reflectivity", _DIFFUSE, yaw=180),
}


@dataclass(frozen=True)
class Sensor(Settings):
    """A model that takes any sensor needs none of these. For a model with a fixed projection, they
    say how the sensor differs from the one that it was trained on.
    """

    preset: str = setting(
        "none", "A known sensor: its field of view, intensity and yaw.", choices=("none", *PRESETS)
    )
    fov: tuple[float, float] = setting(
        (0.0, 0.0),
        "Lowest and highest elevation, in degrees. Zeros: the preset's, or else as the model needs.",
        within=(-90, 90),
    )
    height: float = setting(
        0.0, "Metres above the ground. 0: measured, or else as in the training data.", within=(0, 50)
    )
    pose: Pose = setting(
        NO_POSE,
        "The sensor in the cloud's frame: x, y, z in metres, then roll, pitch, yaw in degrees. "
        "Zeros: from TF, or else the preset's yaw alone.",
        within=(-1000, 1000),
    )
    frame: str = setting(
        "", "The sensor's TF frame, for a cloud that comes in another. Empty: the vehicle's only LiDAR frame."
    )
    min_range: float = setting(
        0.0, "Points nearer than this many metres are left out. 0: the model's.", within=(0, 100)
    )
    intensity_field: str = setting(
        "", "Empty: the preset's, or the first of intensity, i, reflectivity and signal."
    )
    intensity_scale: float = setting(
        0.0, "The raw intensity that means 1. 0: found from the data.", within=(0, 1e9)
    )
    intensity_gain: float = setting(
        0.0, "Multiplies the scaled intensity. 0: the preset's, or else 1.", within=(0, 1e4)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if any(self.fov) and self.fov[0] >= self.fov[1]:
            raise InputError(f"fov is {list(self.fov)}, but must give the lowest elevation first")
        if self.frame and any(self.pose):
            raise InputError("frame and pose both say where the sensor is: give only one of them")

    @property
    def known(self) -> Preset:
        return PRESETS.get(self.preset, Preset(0, 0))

    def over(self, remembered: "Sensor") -> "Sensor":
        """These settings, with a model's own in place of those left at their defaults."""
        if self.preset not in ("none", remembered.preset):  # another sensor
            return self
        given = {name: value for name, value in vars(self).items() if value != getattr(Sensor, name)}
        return replace(remembered, **given)

    def to_remember(self) -> "Sensor":
        """What a model file keeps: the sensor itself, and not where it is mounted."""
        return replace(self, height=0, pose=NO_POSE, frame="")

    @property
    def _fov(self) -> tuple[float, float]:
        return self.fov if any(self.fov) else self.known[:2]

    def projection(self, trained: Projection, any_sensor: bool) -> Projection | AnySensor:
        """How this sensor's points become the range view of a model with the projection `trained`."""
        if not any_sensor:
            return self.fixed_projection(trained)
        limits = (self._fov[0] - EDGE_MARGIN, self._fov[1] + EDGE_MARGIN) if any(self._fov) else AnySensor.fov
        return AnySensor(self.min_range or trained.min_range, limits, self.height)

    def fixed_projection(self, trained: Projection) -> Projection:
        """`trained`, with rows added or dropped to span this sensor's field of view."""
        projection = trained.covering(*self._fov) if any(self._fov) else trained
        return replace(projection, min_range=self.min_range or trained.min_range)

    def in_own_frame(self, points: np.ndarray) -> np.ndarray:
        """(N, 4) points as the sensor saw them."""
        pose = self.pose if any(self.pose) else (*NO_POSE[:5], self.known.yaw)
        if not any(pose):
            return points
        rotation, shift = rigid(pose)
        xyz = moved(list(points.T[:3]), rotation.T, -rotation.T @ shift)
        return np.stack([*xyz, points[:, 3]], axis=1)


@dataclass(frozen=True)
class InputStatistics:
    """What a model expects of its input, and what a scan is compared with."""

    ground: float | None  # z of the ground near the sensor, m; None if an imported model does not know it
    intensity: float  # mean

    @classmethod
    def of(cls, image: np.ndarray) -> "InputStatistics":
        """Of a range view with at least one occupied pixel."""
        sparse = image[:, :, ::8] if image[0, :, ::8].any() else image
        distance, _, _, z, intensity = sparse[:, sparse[0] > 0]
        near = z[(distance > 2) & (distance < 15)]
        return cls(float(np.quantile(near if len(near) else z, 0.2)), float(intensity.mean()))
