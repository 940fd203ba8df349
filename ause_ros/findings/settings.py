"""What counts as a finding, and how many are kept."""

from dataclasses import dataclass

from ause_ros.core.settings import Settings, setting


@dataclass(frozen=True)
class FindingSettings(Settings):
    threshold: float = setting(
        0.2, "A point with a lower predictive uncertainty counts as certain, in findings and in PAvPU."
    )
    min_points: int = setting(10, "The fewest points in one scan that make a finding.", within=(1, 10**7))
    shown: int = setting(10, "The most findings that RViz shows at a time.", within=(0, 200))
    kept: int = setting(50, "The most findings in the report and in findings.csv.", within=(0, 1000))
    verdicts: str = setting(
        "", "A findings.csv with verdicts. The findings judged in it are not listed again."
    )
