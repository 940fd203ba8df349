"""Which backend runs a model. One for a GPU is checked against the definition before it is used."""

import logging
from importlib.util import find_spec

import numpy as np
import torch

from ause_ros.core.errors import InputError
from ause_ros.segmentation.backends.base import Backend, Projector
from ause_ros.segmentation.backends.cpu.backend import CpuBackend
from ause_ros.segmentation.backends.cpu.layers import has_kernels
from ause_ros.segmentation.backends.cuda.backend import CudaBackend
from ause_ros.segmentation.backends.plain import PlainBackend
from ause_ros.segmentation.devices import choose_device, choose_precision
from ause_ros.segmentation.model import Model
from ause_ros.segmentation.result import Segmentation
from ause_ros.segmentation.settings import SegmenterSettings
from ause_ros.segmentation.uncertainty import SamplingConfig
from ause_ros.sources.street import Street

TOLERANCE = 0.05  # of each quantity's mean; bfloat16 alone moves the starter's by under 0.01
SAME_LABELS = 0.97

log = logging.getLogger(__name__)


def backend_for(
    model: Model,
    settings: SegmenterSettings,
    project: Projector,
    sampling: SamplingConfig,
    plain: bool = False,
) -> Backend:
    """The fastest backend for the settings' device and precision, or the definition if `plain`.

    `project` and `sampling` serve only to check a GPU.
    """
    network, ids = model.network, model.classes.id_of_index
    if network.external and settings.precision not in ("auto", "float32"):
        raise InputError(f"precision is {settings.precision}, but {model.name} runs only in float32")
    place = network.place(settings.device) if network.external else ""
    device = choose_device("cpu" if network.external else settings.device)
    precision = choose_precision(settings.precision, device)
    if settings.precision == "auto" and device.type == "cpu" and (network.external or has_kernels(network)):
        precision = torch.float32
    backend: Backend
    if plain:
        backend = PlainBackend(network, ids, device, precision)
    elif device.type == "cpu":
        backend = CpuBackend(network, ids, precision, exact=settings.precision == "float32")
    else:
        backend = checked_gpu_backend(model, device, precision, project, sampling)
    backend.place = place or backend.place
    return backend


def checked_gpu_backend(
    model: Model, device: torch.device, precision: torch.dtype, project: Projector, sampling: SamplingConfig
) -> Backend:
    """The fastest backend that agrees with the definition on a simulated scan, or else the definition."""
    cloud = Street().scan(0).points
    points = np.column_stack([*cloud.xyz(), cloud.field("intensity")])
    arguments = model.network, model.classes.id_of_index, device, precision
    definition = PlainBackend(*arguments)
    expected = definition.segment(points, project, sampling)
    for triton in [True, False] if find_spec("triton") else [False]:
        try:
            backend = CudaBackend(*arguments, triton)
            backend.segment(points * np.float32(0.9), project, sampling)  # a graph must not remember a scan
            if not (fault := disagreement(backend.segment(points, project, sampling), expected)):
                return backend
        except Exception as error:  # a missing compiler, an old card, a network that cannot be captured
            fault = repr(error)
        which = "with" if triton else "without"
        log.warning("the GPU backend %s Triton failed its check, so a slower one runs: %s", which, fault)
    return definition


def disagreement(found: Segmentation, expected: Segmentation) -> str:
    """What differs by more than half precision explains, or nothing."""
    if (same := np.mean(found.label == expected.label)) < SAME_LABELS:
        return f"{same:.1%} of its labels are the definition's"
    seen = expected.confidence > 0
    for name in "confidence", "predictive", "model", "data":
        ours, theirs = getattr(found, name)[seen], getattr(expected, name)[seen]
        if not np.abs(ours - theirs).sum() <= (TOLERANCE * theirs + 1e-4).sum():
            return f"{name} is off the definition's by {np.abs(ours - theirs).mean():.2g} on average"
    return ""
