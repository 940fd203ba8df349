"""Sparsification plots as one image. OpenCV draws them in a few milliseconds, so scoring never waits."""

import numpy as np

from ause_ros.calibration.summary import KEPT, Summary, worst_first
from ause_ros.data.colours import MEASURE_COLOURS, MUTED, Colour, verdict

WIDTH, HEIGHT, MARGIN, LEGEND = 240, 150, 22, 28  # pixels: a panel, and the strip above them
COLUMNS, PANELS = 4, 20
WHITE, FRAME, BACKGROUND = (240, 240, 240), (70, 70, 78), 24


def curves_image(summary: Summary) -> np.ndarray:
    """uint8 RGB: the mean over classes, and then the classes, worst first."""
    import cv2  # only while someone looks

    def write(target: np.ndarray, text: str, x: int, y: int, colour: Colour) -> int:
        cv2.putText(target, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, 0.48, colour, 1, cv2.LINE_AA)
        return x + int(cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.48, 1)[0][0]) + 18

    def plot(panel: np.ndarray, values: list[float], colour: Colour) -> None:
        x = 8 + (1 - KEPT) * (WIDTH - 16)
        y = HEIGHT - 8 - np.clip(values, 0, 1) * (HEIGHT - 8 - MARGIN)
        line = (np.column_stack([x, y]) * 16).astype(np.int32)
        cv2.polylines(panel, [line], False, colour, 1, cv2.LINE_AA, shift=4)

    entries = [
        ("mean", summary["all"]),
        *((n, summary["classes"][n]) for n in worst_first(summary["classes"])),
    ]
    entries = [(name, entry) for name, entry in entries if entry["curves"]][:PANELS]
    image = np.full((LEGEND + HEIGHT * -(-len(entries) // COLUMNS), WIDTH * COLUMNS, 3), BACKGROUND, np.uint8)
    x = write(image, "IoU (0 to 1) as ever more uncertain points are removed:", 8, 18, MUTED)
    for name, colour in {"oracle": WHITE, **{m: MEASURE_COLOURS[m] for m in summary["all"]["ause"]}}.items():
        x = write(image, name, x, 18, colour)
    for number, (name, entry) in enumerate(entries):
        row, column = divmod(number, COLUMNS)
        panel = image[LEGEND + row * HEIGHT :, column * WIDTH :][:HEIGHT, :WIDTH]
        cv2.rectangle(panel, (8, MARGIN), (WIDTH - 8, HEIGHT - 8), FRAME)
        ause = entry["ause"]["predictive"]
        score = entry["status"].replace("_", " ") if ause is None else f"{ause:.3f}"
        write(
            panel, f"{name}  {score}", 8, MARGIN - 6, verdict(entry["status"], entry["skill"]["predictive"])
        )
        plot(panel, entry["curves"]["oracle"], WHITE)
        for measure in reversed(entry["ause"]):
            plot(panel, entry["curves"][measure]["iou"], MEASURE_COLOURS[measure])
    return image
