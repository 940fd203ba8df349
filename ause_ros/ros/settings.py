"""The nodes' settings."""

from dataclasses import dataclass

from ause_ros.core.settings import Settings, setting
from ause_ros.evaluation.settings import MonitorSettings
from ause_ros.segmentation.settings import SegmenterSettings


@dataclass(frozen=True)
class SegmenterNodeSettings(SegmenterSettings):
    autostart: bool = setting(True, "Configure and activate without a lifecycle manager.")
    queue: int = setting(
        1, "Scans that may wait. With 1, only the newest does. Raise it for replay.", within=(1, 1000)
    )
    latency_budget: float = setting(
        0.0,
        "Latency limit in seconds. Fewer dropout passes are used to stay under it. 0: no limit.",
        within=(0, 60),
    )

    def segmenter(self) -> SegmenterSettings:
        """Without what only the node has."""
        return SegmenterSettings(**{name: getattr(self, name) for name in vars(SegmenterSettings())})


NODE_SETTINGS: dict[str, Settings] = {"segmenter": SegmenterNodeSettings(), "monitor": MonitorSettings()}
