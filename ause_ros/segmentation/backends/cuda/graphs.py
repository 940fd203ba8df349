"""CUDA graphs, which launch a whole network's kernels at once."""

from collections.abc import Callable
from functools import lru_cache

import torch
from torch import Tensor

KEPT = 6  # graphs; a fitted view takes a few shapes on one sensor

Replay = Callable[[], list[Tensor]]


class Graphed:
    """`function` of tensors, captured once for each set of shapes. Call it under `devices.exclusive`."""

    def __init__(self, function: Callable[..., list[Tensor]]) -> None:
        self._function, self._graph = function, lru_cache(KEPT)(self._capture)

    def __call__(self, *inputs: Tensor) -> list[Tensor]:
        kept, replay = self._graph(*((x.shape, x.stride(), x.dtype, x.device) for x in inputs))
        for target, x in zip(kept, inputs, strict=True):
            target.copy_(x)
        return [x.clone() for x in replay()]  # the next replay overwrites its outputs

    def _capture(
        self, *layouts: tuple[torch.Size, tuple[int, ...], torch.dtype, torch.device]
    ) -> tuple[list[Tensor], Replay]:
        inputs = [
            torch.empty_strided(shape, stride, dtype=dtype, device=device).zero_()
            for shape, stride, dtype, device in layouts
        ]
        return inputs, captured(lambda: self._function(*inputs))


def captured(run: Replay) -> Replay:
    """`run` as a graph. A first run on a side stream chooses the kernels and allocates."""
    side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        run()
    with torch.cuda.graph(graph, stream=side, capture_error_mode="thread_local"):
        outputs = run()

    def replay() -> list[Tensor]:
        graph.replay()
        return outputs

    return replay
