"""What must be known about a sensor before its points can stand in for the training data's."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ause_ros.core.errors import InputError
from ause_ros.core.pose import NO_POSE, Pose, moved, rigid
from ause_ros.core.settings import Settings, setting
from ause_ros.segmentation.projection import Projection


class Preset(NamedTuple):
    fov_down: float
    fov_up: float
    intensity_field: str = ""
    intensity_gain: float = 1.0
    yaw: float = 0.0


# Velodyne and Hesai keep 0-100 of 0-255 for diffuse targets, which fill 0..1 in KITTI.
_DIFFUSE = 2.55
PRESETS = {
    "hdl64e": Preset(-25, 3),
    "hdl32e": Preset(-31, 11, intensity_gain=_DIFFUSE),
    "vlp16": Preset(-15.5, 15.5, intensity_gain=_DIFFUSE),
    "vlp32c": Preset(-25.5, 15.5, intensity_gain=_DIFFUSE),
    "vls128": Preset(-25.5, 15.5, intensity_gain=_DIFFUSE),
    "pandar40p": Preset(-25.5, 15.5, intensity_gain=_DIFFUSE),
    "pandar64": Preset(-25.5, 15.5, intensity_gain=_DIFFUSE),
    "xt16": Preset(-15.5, 15.5, intensity_gain=_DIFFUSE),
    "xt32": Preset(-16.5, 15.5, intensity_gain=_DIFFUSE),
    "os0": Preset(-46, 46, "reflectivity", _DIFFUSE, yaw=180),
    "os1": Preset(-23, 23, "reflectivity", _DIFFUSE, yaw=180),
    "os2": Preset(-11.5, 11.5, "reflectivity", _DIFFUSE, yaw=180),
}


@dataclass(frozen=True)
class Sensor(Settings):
    preset: str = setting("none", "A known sensor.", choices=("none", *PRESETS))
    fov: tuple[float, float] = setting(
        (0.0, 0.0),
        "Lowest and highest elevation, in degrees. Zeros: the preset's, or else the model's.",
        within=(-90, 90),
    )
    height: float = setting(0.0, "Metres above the ground. 0: as in the training data.", within=(0, 50))
    pose: Pose = setting(
        NO_POSE,
        "The sensor in the cloud's frame: x, y, z in metres, then roll, pitch, yaw in degrees. "
        "Zeros: the preset's yaw alone.",
        within=(-1000, 1000),
    )
    min_range: float = setting(
        0.0, "Nearer points have no return, in metres. 0: the model's.", within=(0, 100)
    )
    intensity_field: str = setting(
        "", "Empty: the preset's, or the first of intensity, i, reflectivity and signal."
    )
    intensity_scale: float = setting(
        0.0, "The raw intensity that means 1. 0: tell 1, 255 or 65535 from the data.", within=(0, 1e9)
    )
    intensity_gain: float = setting(
        0.0, "Multiplies the scaled intensity. 0: the preset's, or else 1.", within=(0, 1e4)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if any(self.fov) and self.fov[0] >= self.fov[1]:
            raise InputError(f"fov is {list(self.fov)}, but must give the lowest elevation first")

    @property
    def known(self) -> Preset:
        return PRESETS.get(self.preset, Preset(0, 0))

    def projection(self, trained: Projection) -> Projection:
        fov = self.fov if any(self.fov) else self.known[:2]
        projection = trained.covering(*fov) if any(fov) else trained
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

    ground: float  # z of the ground near the sensor, m
    intensity: float  # mean

    @classmethod
    def of(cls, image: np.ndarray) -> "InputStatistics":
        """Of a range view with at least one occupied pixel."""
        sparse = image[:, :, ::8] if image[0, :, ::8].any() else image
        distance, _, _, z, intensity = sparse[:, sparse[0] > 0]
        near = z[(distance > 2) & (distance < 15)]
        return cls(float(np.quantile(near if len(near) else z, 0.2)), float(intensity.mean()))
