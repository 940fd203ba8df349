"""The segmenter's settings, apart from it so that reading them needs no torch."""

from dataclasses import dataclass, field

from ause_ros.core.settings import Settings, setting
from ause_ros.segmentation.sensor import Sensor

PRECISIONS = ("auto", "float32", "bfloat16")


@dataclass(frozen=True)
class SegmenterSettings(Settings):
    model: str = setting("", "A model file. Empty: the bundled starter.")
    device: str = setting("auto", "auto, cpu, cuda or cuda:N. auto takes a GPU if there is one.")
    precision: str = setting(
        "auto", "auto: the fastest on this hardware. float32: exactly the definition.", choices=PRECISIONS
    )
    mc_samples: int = setting(30, "Dropout passes for each scan, T.", within=(1, 256))
    logit_samples: int = setting(10, "Logit samples for each pass, S. 0 ignores σ.", within=(0, 256))
    seed: int = setting(0, "Fixes the dropout masks and the logit noise.", within=(0, 2**31 - 1))
    sensor: Sensor = field(default_factory=Sensor)
