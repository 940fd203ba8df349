"""Choosing a GPU. Cards and drivers are simulated, by the errors that torch raises for them."""

import threading
from contextlib import nullcontext

import pytest
import torch

from ause_ros import InputError
from ause_ros.segmentation import devices

OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 12020)."
OLD_CARD = "CUDA error: no kernel image is available for execution on the device"


def raising(message):
    def fail(*_, **__):
        raise RuntimeError(message + "\nFor debugging consider passing CUDA_LAUNCH_BLOCKING=1")

    return fail


@pytest.fixture
def one_gpu(monkeypatch, tmp_path):
    ones = torch.ones
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(devices, "GPU_NODES", (tmp_path,))
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
    monkeypatch.setattr(torch.cuda, "init", lambda: None)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "device", nullcontext)
    monkeypatch.setattr(torch, "ones", lambda *shape, device: ones(*shape))


def test_a_gpu_that_computes_is_taken(one_gpu):
    assert devices.choose_device("auto").type == "cuda"
    with pytest.raises(InputError, match="finds 1 GPUs"):
        devices.choose_device("cuda:1")


@pytest.mark.parametrize(
    ("target", "replacement", "reason"),
    [
        ("torch.cuda.init", raising(OLD_DRIVER), "driver on your system is too old"),
        ("torch.conv2d", raising(OLD_CARD), "no kernel image"),
        ("torch.backends.cuda.is_built", lambda: False, "built without CUDA"),
    ],
)
def test_an_unusable_gpu_gives_way_with_the_true_reason(
    one_gpu, monkeypatch, caplog, target, replacement, reason
):
    monkeypatch.setattr(target, replacement)
    assert devices.choose_device("auto").type == "cpu"
    assert reason in caplog.text
    with pytest.raises(InputError, match=reason):
        devices.choose_device("cuda")


def test_gpu_work_runs_one_thread_at_a_time_and_without_tf32(one_gpu):
    gpu, entered, before = torch.device("cuda"), threading.Event(), torch.backends.cudnn.allow_tf32

    def other():
        with devices.exclusive(gpu):
            entered.set()

    with devices.exclusive(gpu):
        (thread := threading.Thread(target=other)).start()
        assert not entered.wait(0.1)
        assert not torch.backends.cudnn.allow_tf32
    thread.join()
    assert entered.is_set()
    assert torch.backends.cudnn.allow_tf32 == before
