"""What to take from a source."""

from collections.abc import Collection
from dataclasses import dataclass

from ause_ros.core.pairing import DEFAULT_TOLERANCE
from ause_ros.core.settings import Settings, setting


@dataclass(frozen=True)
class SourceSettings(Settings):
    """The user's choices."""

    points_topic: str = setting("", "The bag's topic with the raw points. Empty: the only candidate.")
    labels_topic: str = setting("", "The bag's topic with the labels. Empty: the only candidate.")
    predictions_topic: str = setting("", "The bag's topic with predictions. Empty: the only candidate.")
    labels: str = setting("", "A folder of .label files, named by frame or by stamp.")
    predictions: str = setting("", "A folder of saved predictions: .label files, .npy scores, or both.")
    score: str = setting(
        "auto", "Run the model, or score recorded predictions.", choices=("auto", "model", "recorded")
    )
    sequences: tuple[int, ...] = setting((), "Read only these sequences of a root, or scenes of nuScenes.")


@dataclass(frozen=True)
class Purpose:
    """What a command needs of its sources."""

    labelled: bool = True  # read labels, where there are any
    scoring: bool = False  # recorded predictions will do in place of raw points
    truth_field: str = "label"  # marks a cloud as labels
    uncertainty_field: str = "predictive_uncertainty"  # marks a cloud as predictions
    tolerance: float = DEFAULT_TOLERANCE  # s between the stamps of a scan and its labels
    classes: str = "semantickitti"  # the class set that the columns of saved scores follow
    prediction_field: str = "label"  # holds the predicted ids

    def may_hold_truth(self, fields: Collection[str]) -> bool:
        """False for a cloud with an uncertainty, unless truth and prediction have fields of their own."""
        one_field = self.truth_field == self.prediction_field
        return not (
            one_field and self.uncertainty_field != self.truth_field and self.uncertainty_field in fields
        )
