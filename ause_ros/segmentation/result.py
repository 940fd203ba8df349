"""What a `Segmenter` returns for one scan."""

from dataclasses import dataclass

import numpy as np

from ause_ros.core.cloud import Cloud
from ause_ros.segmentation.projection import RangeView


@dataclass(frozen=True)
class Segmentation:
    """Arrays of (N,), one entry a point in the input's order. The float32 ones lie in [0, 1].

    A point that the network did not see has confidence 0 and every uncertainty 1.
    """

    label: np.ndarray  # uint16, the class set's own ids
    confidence: np.ndarray  # the mean probability of `label`
    predictive: np.ndarray  # total uncertainty: the entropy of the mean prediction
    model: np.ndarray  # epistemic uncertainty: the mutual information between passes
    data: np.ndarray  # aleatoric uncertainty: 1 less the top probability, averaged over passes
    view: RangeView
    seconds: dict[str, float]  # time spent in each stage
    trusted: np.ndarray | None = None  # bool; None unless the model is calibrated

    @classmethod
    def of(
        cls, label: np.ndarray, values: np.ndarray, view: RangeView, seconds: dict[str, float]
    ) -> "Segmentation":
        """From (4, N) `values`: confidence, and predictive, model and data uncertainty."""
        confidence, predictive, model, data = values
        return cls(label, confidence, predictive, model, data, view, seconds)

    @property
    def coverage(self) -> float:
        """The share of the points with a return that the network saw."""
        return np.count_nonzero(self.confidence) / max(self.view.returns, 1)

    def on(self, cloud: Cloud) -> Cloud:
        """The cloud that was segmented, with these results as further fields."""
        fields = {
            "label": self.label,
            "confidence": self.confidence,
            "predictive_uncertainty": self.predictive,
            "model_uncertainty": self.model,
            "data_uncertainty": self.data,
        }
        if self.trusted is not None:
            fields["trusted"] = self.trusted.view(np.uint8)
        return cloud.with_fields(**fields)
