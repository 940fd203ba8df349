"""Sparsification plots as one image. OpenCV draws them in a few milliseconds, so scoring never waits."""

import numpy as np

from ause_ros.metrics.ause import OK
from ause_ros.metrics.figures import Figures, Summary
from ause_ros.metrics.summary import KEPT
from ause_ros.report.colours import MEASURE_COLOURS, MUTED, Colour, verdict

WIDTH, HEIGHT, MARGIN, LEGEND = 170, 112, 22, 44  # pixels: a panel, and the strip above them
COLUMNS, PANELS = 3, 18
WHITE, FRAME, BACKGROUND = (240, 240, 240), (70, 70, 78), 24


def curves_image(summary: Summary) -> np.ndarray:
    """uint8 RGB: the mean over classes, and then the classes that have a score, worst first."""
    import cv2  # only while someone looks

    def write(target: np.ndarray, text: str, x: int, y: int, colour: Colour) -> int:
        cv2.putText(target, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, 0.42, colour, 1, cv2.LINE_AA)
        return x + int(cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.42, 1)[0][0]) + 18

    def plot(panel: np.ndarray, values: list[float], colour: Colour) -> None:
        x = 8 + (1 - KEPT) * (WIDTH - 16)
        y = HEIGHT - 8 - np.clip(values, 0, 1) * (HEIGHT - 8 - MARGIN)
        line = (np.column_stack([x, y]) * 16).astype(np.int32)
        cv2.polylines(panel, [line], False, colour, 1, cv2.LINE_AA, shift=4)

    named: list[tuple[str, Figures]] = [
        ("mean", summary.overall),
        *((n, summary.classes[n]) for n in summary.worst_first()),
    ]
    entries = [(name, entry, entry.curves) for name, entry in named if entry.status == OK and entry.curves][
        :PANELS
    ]
    image = np.full((LEGEND + HEIGHT * -(-len(entries) // COLUMNS), WIDTH * COLUMNS, 3), BACKGROUND, np.uint8)
    x = 8
    write(image, "IoU (0 to 1) as ever more uncertain points are removed, and AUSE", x, 16, MUTED)
    for name, colour in {"oracle": WHITE, **{m: MEASURE_COLOURS[m] for m in summary.overall.ause}}.items():
        x = write(image, name, x, 34, colour)
    for number, (name, entry, curves) in enumerate(entries):
        row, column = divmod(number, COLUMNS)
        panel = image[LEGEND + row * HEIGHT :, column * WIDTH :][:HEIGHT, :WIDTH]
        cv2.rectangle(panel, (8, MARGIN), (WIDTH - 8, HEIGHT - 8), FRAME)
        title = f"{name}  {entry.ause['predictive']:.3f}"
        write(panel, title, 8, MARGIN - 6, verdict(OK, entry.skill["predictive"]))
        plot(panel, curves.oracle, WHITE)
        for measure in reversed(entry.ause):
            plot(panel, curves.of(measure).iou, MEASURE_COLOURS[measure])
    return image
