"""The segmenter node's settings. The monitor's are `evaluation.live.MonitorSettings`."""

from dataclasses import dataclass

from ause_ros.core.settings import setting
from ause_ros.segmentation.settings import SegmenterSettings


@dataclass(frozen=True)
class SegmenterNodeSettings(SegmenterSettings):
    autostart: bool = setting(True, "Configure and activate without a lifecycle manager.")
    queue: int = setting(1, "Scans that may wait. 1: the newest wins. Raise it for replay.", within=(1, 1000))
    latency_budget: float = setting(0.0, "Seconds a scan; T falls to keep it. 0: none.", within=(0, 60))
