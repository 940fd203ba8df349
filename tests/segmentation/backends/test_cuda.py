"""The GPU path, on a GPU where there is one. Elsewhere the CPU runs it, and Triton is interpreted."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from ause_ros import Segmenter
from ause_ros.segmentation.backends import choice
from ause_ros.segmentation.backends.cuda import backend as device_path
from ause_ros.segmentation.backends.cuda.backend import CudaBackend
from ause_ros.segmentation.backends.cuda.projection import project, sources
from ause_ros.segmentation.backends.cuda.sampling import tiled_summary
from ause_ros.segmentation.projection import Projection
from ause_ros.segmentation.sensor import Sensor
from ause_ros.segmentation.settings import SegmenterSettings
from ause_ros.segmentation.uncertainty import draw_noise
from tests.scenes import points_of
from tests.segmentation.test_segmenter import values

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
if DEVICE == "cpu":
    os.environ["TRITON_INTERPRET"] = "1"
SMALL = Projection(20, 128)


@pytest.fixture(autouse=True)
def exact_and_small(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    monkeypatch.setattr(device_path, "LEAST_ROOM", 256)


def definition(segmenter, **changes):
    torch.manual_seed(0)
    model = replace(segmenter.model, projection=SMALL, **changes)
    if changes:
        model.temperature = 0.05
    else:
        model.network = segmenter.model.network
    settings = SegmenterSettings(device=DEVICE, precision="float32", mc_samples=5, sensor=Sensor(height=2))
    return Segmenter(model, settings, plain=True)


def test_projection_and_the_way_back_equal_the_hosts(street):
    scan = points_of(street[0])
    ties = scan[:500] * (1, 1, 1, 0.5)
    odd = [[np.nan] * 4, [0] * 4, [np.inf] * 4, [1, 1, 9, 0], [5, 0.1, -1, np.nan]]
    points = np.vstack([scan, scan[:100], ties, odd]).astype(np.float32)
    view, on_device = Projection()(points), torch.from_numpy(points).to(DEVICE)
    image, owner, pixel, returns = project(on_device, Projection())
    assert returns == view.returns == len(points) - 3
    # Another atan2 may round a point on a pixel's edge the other way.
    assert (pixel.cpu().numpy() != view.pixel).sum() < 20
    assert (owner.cpu().numpy() != view.owner).sum() < 40
    assert (np.abs(image.cpu().numpy() - view.image) > 1e-4).any(axis=0).sum() < 40
    given = (torch.from_numpy(x).to(DEVICE) for x in (view.image, view.owner, view.pixel.astype(int)))
    for ours, theirs in zip(sources(on_device, *given), view.sources(), strict=True):
        assert np.array_equal(ours.cpu(), theirs)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"architecture": "salsanext", "options": {"width": 4}},
        {"architecture": "salsanext", "options": {"width": 4, "sigma": False}},
        {"options": {"width": 4, "dropout_throughout": True}},
    ],
)
def test_batched_passes_give_the_definition(segmenter, street, changes):
    plain = definition(segmenter, **changes)
    path = CudaBackend(plain.model.network, plain.classes.id_of_index, plain.device, plain.precision, False)
    path.sampler.batch = 3
    for step, passes in (40, 5), (50, 5), (900, 5), (50, 2):  # it keeps nothing of a larger scan
        points = points_of(street[0])[::step]
        found, expected = (
            path.segment(points, SMALL, plain.sampling(passes), plain.lift),
            plain(points, passes),
        )
        assert np.abs(values(found) - values(expected)).max() < 1e-4
        assert (found.label == expected.label).mean() > 0.99
        assert found.coverage == expected.coverage
    assert path.segment(np.zeros((0, 4)), SMALL, plain.sampling()).label.shape == (0,)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("passes", "samples", "scale"), [(4, 4, 3), (1, 0, 3), (3, 3, 300), (2, 2, 1e38)])
def test_the_triton_kernel_gives_the_definition(passes, samples, scale):
    pytest.importorskip("triton", "3")
    from ause_ros.segmentation.backends.cuda.reduction import fused_summary

    torch.manual_seed(0)
    logits, sigma = scale * torch.randn(passes, 19, 200), scale * torch.rand(19, 200)
    logits[0, 0, 0] = torch.nan
    given = [x.to(DEVICE) for x in (logits, sigma, torch.from_numpy(draw_noise(0, samples, 19)))]
    ours, theirs = fused_summary(*given), tiled_summary(*given)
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


def test_a_path_that_fails_its_check_gives_way_loudly(segmenter, monkeypatch, caplog):
    plain = definition(segmenter)

    def chosen(with_triton, without):
        monkeypatch.setattr(choice, "find_spec", lambda _: True)
        monkeypatch.setattr(device_path, "_reduction", lambda triton: with_triton if triton else without)
        caplog.clear()
        return choice.checked_gpu_backend(
            plain.model, plain.device, plain.precision, SMALL, plain.sampling()
        ).name

    def one_pass_only(logits, sigma, noise, temperature):
        return tiled_summary(logits[:1], sigma, noise)

    assert chosen(tiled_summary, None) == "batched, with Triton"
    assert not caplog.text
    assert chosen(one_pass_only, tiled_summary) == "batched, without Triton"
    assert "with Triton failed its check" in caplog.text
    assert chosen(None, one_pass_only) == "plain PyTorch"
    assert "without Triton failed its check" in caplog.text
