"""An imported network, as ONNX graphs that ONNX Runtime runs."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any, TypedDict

import numpy as np
import torch
from torch import Tensor, nn

from ause_ros.core.errors import InputError
from ause_ros.segmentation.networks.base import Drop, LinearHead, Network, Normalisation, sigma_layer

CHANNELS = ("range", "x", "y", "z", "intensity", "mask")  # mask is 1 where a pixel has a point
GPU_PROVIDERS = ("CUDAExecutionProvider", "MIGraphXExecutionProvider", "ROCMExecutionProvider")
CPU_PROVIDER = "CPUExecutionProvider"
SEED_CHANNELS = 4096

Provider = tuple[str, dict[str, Any]]  # the name of an execution provider, and its options


class DropoutLayer(TypedDict):
    """One dropout layer of the tail. Its mask has the shape (1, C, 1, 1) where whole channels drop."""

    rate: float
    shape: list[int]


class OnnxNetwork(Network):
    """Its graphs are buffers of bytes, so that a model file stores them as it stores weights.

    The trunk graph takes the normalised `channels`. If dropout and a 1×1 convolution are all that
    follows, it gives their input as (1, H, W, F), and the head is in torch. Otherwise a tail graph
    takes the trunk's outputs and a mask for each of `layers`. It gives logits as (1, H, W, C), and
    the `features` channels that enter its last convolution.
    """

    stride = (1, 1)
    external = True
    trunk_graph: Tensor
    tail_graph: Tensor

    def __init__(
        self,
        classes: int,
        normalisation: Normalisation,
        *,
        channels: list[str],
        graph_bytes: list[int],
        features: int,
        layers: list[DropoutLayer],
        sigma: bool,
    ) -> None:
        super().__init__(classes, normalisation)
        self.channels, self.layers, self.has_sigma = [CHANNELS.index(c) for c in channels], layers, sigma
        for name, size in zip(("trunk_graph", "tail_graph"), graph_bytes, strict=True):
            self.register_buffer(name, torch.zeros(size, dtype=torch.uint8))
        self.head = None if layers else LinearHead(features, classes, sigma)
        self.sigma = sigma_layer(features, classes) if layers and sigma else None
        self._sessions: list[Session] = []

    def place(self, device: str) -> str:
        graphs = [self.trunk_graph, self.tail_graph] if self.layers else [self.trunk_graph]
        self._sessions = [Session(graph.numpy().tobytes(), device) for graph in graphs]
        return self._sessions[0].device

    def as_input(self, x: Tensor) -> Tensor:
        return x.float()

    def trunk(self, image: Tensor) -> list[Tensor]:
        if not self._sessions:
            self.place("cpu")
        planes = torch.cat([self.normalised(image), image[:, :1].sign()], dim=1)
        shared = self._sessions[0]([planes[:, self.channels]])
        if self.head is not None:
            return [shared[0].permute(0, 3, 1, 2)]
        return [*shared, self._spread(shared)] if self.has_sigma else shared

    def tail(self, shared: list[Tensor], drop: Drop) -> tuple[Tensor, Tensor | None]:
        if self.head is not None:
            return self.head(shared[0], drop)
        inputs, sigma = (shared[:-1], shared[-1]) if self.has_sigma else (shared, None)
        (logits,) = self._sessions[1]([*inputs, *self._masks(drop)], outputs=1)
        return logits.permute(0, 3, 1, 2), sigma

    def linear_head(self) -> LinearHead | None:
        return self.head

    def _spread(self, shared: list[Tensor]) -> Tensor:
        """σ for all passes, from the features of one pass without dropout."""
        assert self.sigma is not None
        logits, features = self._sessions[1]([*shared, *self._masks(lambda x: x)])
        return nn.functional.softplus(self.sigma(nn.functional.interpolate(features, logits.shape[1:3])))

    def _masks(self, drop: Drop) -> list[Tensor]:
        """The masks of one pass.

        `drop` has one rate and drops whole channels, while each layer here has its own rate and shape.
        So the channels that `drop` chooses serve as the seed of the masks.
        """
        dropped = np.flatnonzero(drop(torch.ones(1, SEED_CHANNELS, 1, 1)) == 0)
        if not len(dropped):
            return [torch.ones(layer["shape"]) for layer in self.layers]
        random = np.random.default_rng(dropped)
        return [
            torch.from_numpy(random.random(layer["shape"], np.float32) >= layer["rate"]) / (1 - layer["rate"])
            for layer in self.layers
        ]


class Session:
    """One graph in ONNX Runtime, with as many threads as torch has. `device` is as in the settings."""

    def __init__(self, graph: bytes, device: str = "cpu") -> None:
        require("onnxruntime")
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        options.log_severity_level = 4  # errors come as exceptions
        # Idle threads would otherwise take the cores from the sampling kernel, which runs next.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        providers = choose_providers(device, onnxruntime.get_available_providers())
        try:
            self._session = onnxruntime.InferenceSession(graph, options, providers)
        except Exception as error:  # ONNX Runtime's errors share no other base class
            raise InputError(
                f"ONNX Runtime {onnxruntime.__version__} cannot load the graph: {error}"
            ) from error
        provider = self._session.get_providers()[0]
        if provider == CPU_PROVIDER and device.startswith("cuda"):
            raise InputError(f"device is {device}, but ONNX Runtime could not start {providers[0][0]}")
        self.device = f"{provider.removesuffix('ExecutionProvider').lower()} (ONNX Runtime)"

    def __call__(self, inputs: Sequence[Tensor], outputs: int | None = None) -> list[Tensor]:
        """Run the graph on its inputs in order. Returns its first `outputs`, by default all."""
        names = [spec.name for spec in self._session.get_outputs()[:outputs]]
        feed = {spec.name: x.numpy() for spec, x in zip(self._session.get_inputs(), inputs, strict=True)}
        try:
            return [torch.from_numpy(array) for array in self._session.run(names, feed)]
        except Exception as error:
            raise InputError(f"ONNX Runtime cannot run the graph: {error}") from error

    def __deepcopy__(self, memo: dict[int, Any]) -> "Session":
        return self  # it never changes, and threads may share it


def choose_providers(device: str, available: Sequence[str]) -> list[Provider]:
    """The execution providers for a `device` setting, best first."""
    kind, _, index = device.partition(":")
    if device not in ("auto", "cpu", "cuda") and not (kind == "cuda" and index.isdecimal()):
        raise InputError(f"device is {device!r}, but must be auto, cpu, cuda or cuda:N")
    gpus = [] if device == "cpu" else [name for name in GPU_PROVIDERS if name in available]
    if kind == "cuda" and not gpus:
        raise InputError(
            f"device is {device}, but this ONNX Runtime has no GPU provider: "
            "install onnxruntime-gpu in place of onnxruntime"
        )
    return [*((name, {"device_id": int(index or 0)}) for name in gpus[:1]), (CPU_PROVIDER, {})]


def require(*packages: str) -> None:
    """Raise an `InputError` unless these optional packages are installed."""
    if missing := [name for name in packages if find_spec(name) is None]:
        raise InputError(f"imported networks need more packages: pip install {' '.join(missing)}")
