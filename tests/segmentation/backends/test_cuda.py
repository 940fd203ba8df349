"""The GPU backend, on a GPU where there is one. Elsewhere the CPU runs it, and Triton is interpreted."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from ause_ros import Segmenter
from ause_ros.segmentation.backends import choice
from ause_ros.segmentation.backends.cuda import backend as cuda
from ause_ros.segmentation.backends.cuda import graphs
from ause_ros.segmentation.backends.cuda.backend import CudaBackend, tiled_summary
from ause_ros.segmentation.projection import Projection
from ause_ros.segmentation.uncertainty import SamplingConfig, draw_noise
from tests.scenes import points_of
from tests.segmentation.backends.networks import IDS, NETWORKS, definition, random_network, values

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
if DEVICE.type == "cpu":
    os.environ["TRITON_INTERPRET"] = "1"
SMALL = Projection(20, 128)
SAMPLING = SamplingConfig(0, 8, 4, 0.2, temperature=0.2, balanced=True)


def simulated_graph(run):
    """Like a CUDA graph, it reads the same input tensors and overwrites the same output tensors each time."""
    outputs = run()
    return lambda: [kept.copy_(x) for kept, x in zip(outputs, run(), strict=True)]


@pytest.fixture(autouse=True)
def captures(monkeypatch):
    capture, made = graphs.captured if DEVICE.type == "cuda" else simulated_graph, []
    monkeypatch.setattr(graphs, "captured", lambda run: made.append(run) or capture(run))
    return made


@pytest.mark.parametrize("name", NETWORKS)
def test_any_passes_and_points_give_the_definition_from_the_same_graphs(street, captures, name):
    network = random_network(name)
    backend, plain = (
        CudaBackend(network, IDS, DEVICE, torch.float32, triton=False),
        definition(network, DEVICE),
    )
    for step, passes in (1, 8), (900, 8), (50, 2):
        arguments = points_of(street[0])[::step], SMALL, replace(SAMPLING, passes=passes), 0.3
        found, expected = backend.segment(*arguments), plain.segment(*arguments)
        assert np.abs(values(found) - values(expected)).max() < 1e-4
        assert (found.label == expected.label).mean() > 0.99
    assert backend.segment(np.zeros((0, 4)), SMALL, SAMPLING).label.shape == (0,)
    assert len(captures) == (1 if network.linear_head() else 2)


def test_a_view_of_another_shape_gets_a_graph_of_its_own_and_earlier_logits_stay(captures):
    backend = CudaBackend(random_network("narrow rangeunet"), IDS, DEVICE, torch.float32, triton=False)
    with torch.inference_mode():
        first = backend.logits(torch.rand(5, 16, 64), SAMPLING)
        before = first.clone()
        shapes = [backend.logits(torch.rand(5, rows, 64), SAMPLING).shape[1] for rows in (14, 24, 16)]
    assert shapes == [16 * 64, 24 * 64, 16 * 64]
    assert len(captures) == 2
    assert torch.equal(first, before)


@pytest.mark.skipif(DEVICE.type == "cpu", reason="no GPU")
def test_a_gpu_takes_the_fastest_backend():
    assert Segmenter.load().backend.name == "CUDA graphs with Triton"


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("passes", "samples", "scale"), [(4, 4, 3), (1, 0, 3), (3, 3, 300), (2, 2, 1e38)])
def test_the_triton_kernel_gives_the_definition(passes, samples, scale):
    pytest.importorskip("triton", "3")
    from ause_ros.segmentation.backends.cuda.reduction import fused_summary

    torch.manual_seed(0)
    logits, sigma = scale * torch.randn(passes, 19, 200), scale * torch.rand(19, 200)
    logits[0, 0, 0] = torch.nan
    given = [x.to(DEVICE) for x in (logits, sigma, torch.from_numpy(draw_noise(0, samples, 19)))]
    ours, theirs = fused_summary(*given, 1.25), tiled_summary(*given, 1.25)
    assert (ours[1:] - theirs[1:]).abs().max() < 1e-4
    may_tie = (theirs[1] < 0.501) & (scale > 3)  # each huge sample is one whole vote
    assert ((ours[0] == theirs[0]) | may_tie).all()


COMPILE = """
import triton
from triton.backends.compiler import GPUTarget
from ause_ros.segmentation.backends.cuda.reduction import BLOCK
from ause_ros.segmentation.backends.cuda.reduction import _summarise

kinds = ["*bf16", *["*fp32"] * 3, "fp32", *["i32"] * 3, *["constexpr"] * 3]
sizes = {"classes": 19, "rows": 32, "block": BLOCK}
source = triton.compiler.ASTSource(_summarise, dict(zip(_summarise.arg_names, kinds)), sizes)
print(triton.compile(source, target=GPUTarget("cuda", 90, 32)).asm["ptx"])
"""


def test_the_triton_kernel_compiles_for_an_h100_with_a_pixel_in_one_thread():
    pytest.importorskip("triton", "3")
    ptx = subprocess.check_output(
        [sys.executable, "-c", COMPILE], env={**os.environ, "TRITON_INTERPRET": "0"}
    )
    assert b"ex2" in ptx
    assert b"shfl" not in ptx


def test_a_backend_that_fails_its_check_gives_way_loudly(segmenter, monkeypatch, caplog):
    def chosen(with_triton, without):
        monkeypatch.setattr(choice, "find_spec", lambda _: True)
        monkeypatch.setattr(cuda, "_reduction", lambda triton: with_triton if triton else without)
        caplog.clear()
        return choice.checked_gpu_backend(
            segmenter.model, DEVICE, torch.float32, SMALL, segmenter.sampling()
        ).name

    def one_pass_only(logits, sigma, noise, temperature):
        return tiled_summary(logits[:1], sigma, noise)

    assert chosen(tiled_summary, None) == "CUDA graphs with Triton"
    assert not caplog.text
    assert chosen(one_pass_only, tiled_summary) == "CUDA graphs without Triton"
    assert "with Triton failed its check" in caplog.text
    assert chosen(None, one_pass_only) == "plain PyTorch"
    assert "without Triton failed its check" in caplog.text
