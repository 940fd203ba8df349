"""What the monitor shows of a `LiveEvaluation`."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ause_ros.display.boxes import scan_markers
from ause_ros.display.curves import curves_image
from ause_ros.display.markers import Drawing
from ause_ros.display.scoreboard import board_markers, profile_table, score_table
from ause_ros.display.statuses import Status, score_statuses
from ause_ros.evaluation.live import LiveEvaluation
from ause_ros.metrics.summary import worsened

PAIRS = 5  # class pairs of confident errors that `~/ause` lists
WORSENED = 6  # classes that the scoreboard names as having got worse


class MonitorDisplay:
    """The contents of the monitor's topics. Figures are those of the last `refresh`."""

    def __init__(self, live: LiveEvaluation) -> None:
        self.frame = ""  # of the latest predictions
        self._live = live
        self._computed: tuple[int, int] | None = None
        self.refresh()

    def refresh(self) -> None:
        """Compute the figures, if scans were scored since the last time."""
        live = self._live
        if self._computed != (live.run, live.result.scans):
            self._computed = live.run, live.result.scans
            self._summary, self._recent = live.result.summary(full=False), live.recent()

    def counts(self) -> dict[str, int]:
        """What became of the clouds that were not scored."""
        return self._live.counts()

    def statuses(self) -> list[Status]:
        live = self._live
        run: dict[str, Any] = {"run": live.run, "run_reason": live.reason, **self.counts()}
        for rank, pair in enumerate(live.result.class_pairs()[:PAIRS], 1):
            run[f"pair_{rank}"] = (
                "labelled {truth}, predicted {predicted}: {findings} findings, {points} points".format(**pair)
            )
        return score_statuses(self._summary, self._recent or self._summary, live.profile(), run)

    def curves(self) -> np.ndarray:
        return curves_image(self._summary)

    def confident_errors(self) -> Drawing:
        """The latest scan's findings."""
        findings, xyz = self._live.on_show()
        return Drawing(self.frame, list(scan_markers(findings, [], xyz)))

    def scoreboard(self, warnings: Iterable[str]) -> Drawing:
        live = self._live
        notes = [f"new run {live.run}: {live.reason}"] if live.reason else []
        notes += warnings
        if self._summary.overall.scans:
            title, table = self._title(), score_table(self._summary)
            notes += self._score_notes()
        else:
            title, table = "no labels yet: what is predicted", profile_table(live.profile())
        return Drawing(self.frame, list(board_markers(title, notes, table)), follows_frame=True)

    def _title(self) -> str:
        overall = self._summary.overall
        title = f"{overall.scans} scans"
        if (ause := overall.value("ause")) is not None:
            title += f": AUSE {ause:.3f}, chance {overall.chance:.3f}, {overall.classes} classes"
        if self._recent and (recent := self._recent.overall.value("ause")) is not None:
            title += f"; last {self._recent.overall.scans}: {recent:.3f}"
        return title

    def _score_notes(self) -> list[str]:
        notes, counts = [], self.counts()
        if self._recent and (worse := worsened(self._summary, self._recent)):
            notes.append(f"worse in the recent window: {', '.join(worse[:WORSENED])}")
        predictions, labels = counts["unpaired_predictions"], counts["unpaired_labels"]
        if max(predictions, labels) > 1:
            notes.append(f"unpaired: {predictions} predictions, {labels} labels")
        return notes
