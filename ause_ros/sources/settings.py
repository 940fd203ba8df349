"""What to take from a source."""

from dataclasses import dataclass

from ause_ros.core.settings import Settings, setting


@dataclass(frozen=True)
class SourceSettings(Settings):
    points_topic: str = setting("", "A bag's raw points. Empty: the only candidate.")
    labels_topic: str = setting("", "A bag's labels. Empty: the only candidate.")
    predictions_topic: str = setting("", "A bag's recorded predictions. Empty: the only candidate.")
    labels: str = setting("", "A folder of .label files, named by frame or by stamp.")
    predictions: str = setting("", "A folder of recorded predictions, as `ause segment` writes it.")
    score: str = setting(
        "auto", "Run the model, or score what is recorded.", choices=("auto", "model", "recorded")
    )
    sequences: tuple[int, ...] = setting((), "Of a SemanticKITTI root, only these.")


@dataclass(frozen=True)
class Purpose:
    """What the reader of a source is after."""

    labelled: bool = True
    scoring: bool = False  # recorded predictions will do in place of raw points
    truth_field: str = "label"
    uncertainty_field: str = "predictive_uncertainty"  # marks a cloud as predictions
    tolerance: float = 0.0  # s between the stamps of a scan and its labels
