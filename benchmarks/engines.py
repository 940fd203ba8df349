"""The default network's trunk, on the same weights, in eager PyTorch and in other engines.

It needs onnx, onnxscript, onnxruntime and a C++ compiler.
"""

import tempfile
import time
from pathlib import Path

import onnxruntime
import torch
from torch import Tensor, nn

from ause_ros.core.memory import keep_freed_memory
from ause_ros.segmentation.backends.sampling import tuned_network
from ause_ros.segmentation.model import Model
from benchmarks.timing import Table, first_scans, parser, points_of, timed


class Trunk(nn.Module):
    def __init__(self, model: Model, precision: torch.dtype) -> None:
        super().__init__()
        self.network = tuned_network(model.network, torch.device("cpu"), precision)

    def forward(self, image: Tensor) -> Tensor:
        return self.network.trunk(image)[0]


@torch.no_grad()
def main() -> None:
    model, scans, table = Model.load(), first_scans(parser(__doc__).parse_args().sequence), Table()
    keep_freed_memory()
    images = [torch.from_numpy(model.projection(points_of(scan)).image)[None] for scan in scans]
    for precision in torch.float32, torch.bfloat16:
        trunk = Trunk(model, precision).eval()
        table.row(f"eager, {precision}", timed(trunk, images, 50))
        compiled, start = torch.compile(trunk, options={"freezing": True}), time.perf_counter()
        compiled(images[0])
        note = f"after {time.perf_counter() - start:.0f} s to compile"
        table.row(f"torch.compile, {precision}", timed(compiled, images, 50), note)
    with tempfile.TemporaryDirectory() as folder:
        file, options = Path(folder, "trunk.onnx"), onnxruntime.SessionOptions()
        torch.onnx.export(Trunk(model, torch.float32).eval(), (images[0],), file, verbose=False)
        options.intra_op_num_threads = torch.get_num_threads()
        session = onnxruntime.InferenceSession(file, options)
        feeds = [{"image": image.numpy()} for image in images]
        table.row("ONNX Runtime, float32", timed(lambda feed: session.run(None, feed), feeds, 50))


if __name__ == "__main__":
    main()
