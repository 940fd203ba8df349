"""The bundled network's convolutions, on the same weights, in our kernels and in other engines.

It needs onnx, onnxscript, onnxruntime and openvino. ONNX Runtime has no switch for --avx2 to set.
"""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnxruntime
import openvino
import torch
from torch import Tensor, nn

from ause_ros import Segmenter
from ause_ros.core.memory import keep_freed_memory
from ause_ros.segmentation.backends.base import inference_copy
from ause_ros.segmentation.backends.cpu.layers import use_kernels
from ause_ros.segmentation.networks.base import Network
from benchmarks.timing import Table, first_scans, parser, points_of, timed


class Convolutions(nn.Module):
    """The trunk from its input features on. Its input and output have channels last."""

    def __init__(self, network: Network, precision: torch.dtype = torch.float32) -> None:
        super().__init__()
        self.network = inference_copy(network, torch.device("cpu"), precision, tuned=True)
        self.network.features = nn.Identity()

    def forward(self, features: Tensor) -> Tensor:
        return self.network.trunk(features.permute(0, 3, 1, 2))[0].permute(0, 2, 3, 1)


def in_onnx_runtime(file: Path) -> Callable[[Tensor], Any]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(file, options)
    return lambda x: session.run(None, {"features": x.numpy()})[0]


def in_openvino(file: Path, precision: str) -> Callable[[Tensor], Any]:
    options = {"INFERENCE_PRECISION_HINT": precision, "INFERENCE_NUM_THREADS": torch.get_num_threads()}
    request = openvino.Core().compile_model(file, "CPU", options).create_infer_request()
    return lambda x: request.infer(x.numpy(), share_inputs=True, share_outputs=True)[0]


@torch.no_grad()
def main() -> None:
    points, table = points_of(first_scans(parser(__doc__).parse_args().sequence, 1)[0]), Table()
    keep_freed_memory()  # so that no engine pays for page faults
    segmenter = Segmenter.load(device="cpu")
    network = segmenter.model.network
    image = network.padded(torch.from_numpy(segmenter.projection(points).image)[None])
    features = network.get_submodule("features")(image).permute(0, 2, 3, 1).contiguous()
    ours, eager = Convolutions(network), Convolutions(network).eval()
    use_kernels(ours.network)
    expected = eager(features)

    def row(name: str, engine: Callable[[Tensor], Any]) -> None:
        error = (torch.as_tensor(engine(features)) - expected).abs().max()
        table.row(name, timed(engine, [features], 60), f"within {error:.0e} of eager float32")

    has_avx512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
    row("our kernels, float32", ours)
    row("eager PyTorch, float32", eager)
    if has_avx512:
        row("eager PyTorch, bfloat16", Convolutions(network, torch.bfloat16))
    with tempfile.TemporaryDirectory() as folder:
        torch.onnx.export(eager, (features,), file := Path(folder, "trunk.onnx"), verbose=False)
        row("ONNX Runtime, float32", in_onnx_runtime(file))
        row("OpenVINO, float32", in_openvino(file, "f32"))
        if has_avx512:
            row("OpenVINO, bfloat16", in_openvino(file, "bf16"))


if __name__ == "__main__":
    main()
