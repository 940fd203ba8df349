"""From a driver's cloud to the points that a `Segmenter` takes."""

from collections import Counter, deque

import numpy as np

from ause_ros.core.cloud import INTENSITY_FIELDS, Cloud
from ause_ros.core.pose import moved
from ause_ros.core.transforms import TransformTree
from ause_ros.segmentation.sensor import Sensor

MEMORY = 9  # scans that vote on the scale
_SCALES = (1.0, 255.0, 65535.0)
_DIM = 0.03  # a scan whose bright end lies below this share of a scale does not settle it


class SensorReader:
    """Turns clouds into (N, 4) points: x, y, z in the sensor's frame, and intensity.

    Intensity is scaled to 0..1, unless the model takes it `by_rank`. The last few scans vote on
    the scale, so that one odd scan never flips it.
    """

    def __init__(self, sensor: Sensor, by_rank: bool = False) -> None:
        self._sensor = sensor
        self._unscaled = by_rank and not (sensor.intensity_scale or sensor.intensity_gain)
        self._by_rank = by_rank
        self._layout: object = None
        self._votes: deque[float | None] = deque(maxlen=MEMORY)
        self.scale = sensor.intensity_scale or 1.0
        self.warning = ""  # why the last cloud's intensity may be wrong, and the cure

    @property
    def memory(self) -> int:
        """How many earlier clouds can change the result for a cloud."""
        return 0 if self._unscaled or self._sensor.intensity_scale else MEMORY - 1

    def __call__(self, cloud: Cloud, transforms: TransformTree | None = None) -> np.ndarray:
        """`transforms` place the sensor, if the cloud is in another frame and `sensor.pose` is not set."""
        points, self.warning = np.zeros((len(cloud), 4), np.float32), ""
        points[:, 0], points[:, 1], points[:, 2] = self._xyz(cloud, transforms or TransformTree())
        with np.errstate(over="ignore", invalid="ignore"):
            points[:, 3] = self._intensity(cloud)
        return points

    def _xyz(self, cloud: Cloud, transforms: TransformTree) -> list[np.ndarray]:
        sensor = self._sensor
        if any(sensor.pose) or (mount := transforms.mount(cloud.frame, cloud.stamp, sensor.frame)) is None:
            return cloud.xyz()
        to_sensor = np.linalg.inv(mount)
        return moved(cloud.xyz(), to_sensor[:3, :3], to_sensor[:3, 3])

    def _intensity(self, cloud: Cloud) -> np.ndarray | float:
        if (raw := self._raw(cloud)) is None:
            if not self._by_rank:
                self.warning = (
                    f"the cloud has no intensity, only {', '.join(cloud.fields)}, "
                    "so results are poor: set sensor.intensity_field"
                )
            return 0.0
        if self._unscaled:
            return raw
        if not self._sensor.intensity_scale:
            self._vote(cloud, raw)
        gain = self._sensor.intensity_gain or self._sensor.known.intensity_gain
        return np.clip(raw.astype(np.float32) / np.float32(self.scale / gain), 0, 1)

    def _raw(self, cloud: Cloud) -> np.ndarray | None:
        if self._sensor.intensity_field:
            return cloud.field(self._sensor.intensity_field, "sensor.intensity_field")
        names = filter(None, (self._sensor.known.intensity_field, *INTENSITY_FIELDS))
        return next((cloud.fields[name] for name in names if name in cloud.fields), None)

    def _vote(self, cloud: Cloud, raw: np.ndarray) -> None:
        layout = cloud.frame, [(name, column.dtype) for name, column in cloud.fields.items()]
        if layout != self._layout:
            self._layout = layout
            self._votes.clear()
        vote, bright = _suggested_scale(raw)
        self._votes.append(vote)
        tally = Counter(filter(None, self._votes)).most_common(1)  # the oldest wins a tie
        self.scale = tally[0][0] if tally else 1.0
        if not bright:
            self.warning = "every intensity is 0, so results are poor: set sensor.intensity_field"
        elif vote != self.scale or bright < _DIM * self.scale:
            self.warning = (
                f"intensity reaches {bright:.4g} and is read on a scale of {self.scale:g}, "
                "which is a guess: set sensor.intensity_scale"
            )


def _suggested_scale(raw: np.ndarray) -> tuple[float | None, float]:
    """The scale that one scan suggests, if any, and the bright end of its intensities."""
    lit = raw[(raw > 0) & (raw < np.inf)]
    if not len(lit):
        return None, 0.0
    rank = len(lit) * 99 // 100  # past a few glints
    bright = float(np.partition(lit, rank)[rank])
    if raw.dtype.itemsize == 1:
        return 255.0, bright
    if (lit == 1).all():  # darkness in whole numbers, or saturation in 0..1
        return None, bright
    return next((scale for scale in _SCALES if bright <= scale), _SCALES[-1]), bright
