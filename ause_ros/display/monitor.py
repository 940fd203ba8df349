"""What the monitor shows of a `LiveEvaluation`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ause_ros.display.boxes import scan_markers
from ause_ros.display.curves import curves_image
from ause_ros.display.markers import Drawing
from ause_ros.display.scoreboard import board_markers, profile_table, score_table
from ause_ros.display.scores import score_statuses
from ause_ros.display.statuses import Status
from ause_ros.evaluation.live import LiveEvaluation
from ause_ros.metrics.summary import worsened

PAIRS = 5  # class pairs of confident errors that `~/ause` lists
LABELS_GONE = 10  # scans after the last scored one, from which on the display is that for no labels
WORSENED = 6  # classes that the scoreboard names as having got worse


class MonitorDisplay:
    """The contents of the monitor's topics. Figures are those of the last `refresh`."""

    def __init__(self, live: LiveEvaluation) -> None:
        self._live, self._frame = live, ""
        self._computed: tuple[int, int] | None = None
        self.refresh()

    @property
    def frame(self) -> str:
        """Of the newest predictions, or empty. It outlasts a reset, so that markers can be cleared."""
        if self._live.newest:
            self._frame = self._live.newest.scan.frame
        return self._frame

    @property
    def has_labels(self) -> bool:
        """Whether one of the last few scans was scored."""
        newest, scored = self._live.newest, self._live.latest
        return bool(newest and scored and newest.scan.number - scored.scan.number < LABELS_GONE)

    def refresh(self) -> None:
        """Compute the figures, if scans were scored since the last time."""
        live = self._live
        if self._computed != (live.run, live.result.scans):
            self._computed = live.run, live.result.scans
            self._summary, self._recent = live.result.summary(full=False), live.recent()

    def values(self) -> dict[str, Any]:
        """The counts and the estimate that are on both `~/ause` and /diagnostics."""
        live = self._live
        return {
            "scans": live.result.scans,
            **live.counts(),
            "estimated_accuracy": live.means().estimated_accuracy,
        }

    def statuses(self) -> list[Status]:
        live = self._live
        run: dict[str, Any] = {"run": live.run, "run_reason": live.reason, **self.values()}
        for rank, pair in enumerate(live.result.class_pairs()[:PAIRS], 1):
            run[f"pair_{rank}"] = (
                "labelled {truth}, predicted {predicted}: {findings} findings, {points} points".format(**pair)
            )
        return score_statuses(self._summary, self._recent or self._summary, live.profile(), run)

    def curves(self) -> np.ndarray:
        return curves_image(self._summary)

    def confident_errors(self) -> Drawing:
        """The latest scan's findings, or its unknown objects if there are no labels."""
        live = self._live
        if live.newest and not self.has_labels:
            return Drawing(self.frame, list(scan_markers(live.unknown_objects(), live.newest.points.xyz)))
        return Drawing(self.frame, list(scan_markers(*live.on_show())))

    def scoreboard(self, warnings: Mapping[str, str]) -> Drawing:
        """`warnings` are by kind. They become notes, with broken promises first."""
        live = self._live
        notes = [warnings[kind] for kind in sorted(warnings, key=lambda kind: "promise" not in kind)]
        if live.reason:
            notes.append(f"new run {live.run}: {live.reason}")
        if self._summary.overall.scans:
            title, table = self._title(), score_table(self._summary)
            notes += self._score_notes()
        else:
            title, table = (
                f"no labels yet: {self._estimate() or 'what is predicted'}",
                profile_table(live.profile()),
            )
        return Drawing(self.frame, list(board_markers(title, notes, table)), follows_frame=True)

    def _title(self) -> str:
        overall = self._summary.overall
        title = f"{overall.scans} scans"
        if (ause := overall.value("ause")) is not None:
            title += f": AUSE {ause:.3f}, chance {overall.chance:.3f}, {overall.classes} classes"
        if self._recent and (recent := self._recent.overall.value("ause")) is not None:
            title += f"; last {self._recent.overall.scans}: {recent:.3f}"
        return title

    def _estimate(self) -> str:
        accuracy = self._live.means().estimated_accuracy
        return "" if accuracy is None else f"estimated accuracy {accuracy:.0%}"

    def _score_notes(self) -> list[str]:
        notes, counts = [], self._live.counts()
        if self._recent and (worse := worsened(self._summary, self._recent)):
            notes.append(f"worse in the recent window: {', '.join(worse[:WORSENED])}")
        if not self.has_labels and (estimate := self._estimate()):
            notes.append(f"the last scans have no labels: {estimate}")
        predictions, labels = counts["unpaired_predictions"], counts["unpaired_labels"]
        if max(predictions, labels) > 1:
            notes.append(f"unpaired: {predictions} predictions, {labels} labels")
        return notes
