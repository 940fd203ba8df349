"""LiDAR segmentation with per-point uncertainty, and streaming per-class AUSE."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ause_ros.core.errors import InputError
    from ause_ros.evaluation.arrays import Scorer, score
    from ause_ros.metrics.ause import AuseMeter
    from ause_ros.metrics.roc import confidence_roc
    from ause_ros.segmentation.importers.module import wrap_module
    from ause_ros.segmentation.segmenter import Segmenter

__version__ = "0.2.0"
__all__ = ["AuseMeter", "InputError", "Scorer", "Segmenter", "confidence_roc", "score", "wrap_module"]

# The module of each name. It is imported on first use, so that scoring alone never imports torch.
_MODULES = {
    "AuseMeter": "metrics.ause",
    "InputError": "core.errors",
    "Scorer": "evaluation.arrays",
    "Segmenter": "segmentation.segmenter",
    "confidence_roc": "metrics.roc",
    "score": "evaluation.arrays",
    "wrap_module": "segmentation.importers.module",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
