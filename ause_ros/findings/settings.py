"""What counts as a finding, and how many are kept."""

from dataclasses import dataclass

from ause_ros.core.settings import Settings, setting


@dataclass(frozen=True)
class FindingSettings(Settings):
    threshold: float = setting(0.2, "A predictive uncertainty under this is certain, for PAvPU too.")
    min_points: int = setting(10, "The smallest finding.", within=(1, 10**7))
    shown: int = setting(10, "Findings drawn for a scan.", within=(0, 200))
    kept: int = setting(50, "Findings kept from the whole run.", within=(0, 1000))
