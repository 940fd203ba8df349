"""The hooks into numba's cache. Each load of the modules stands for a new start of the program."""

import importlib
import shutil
import sys

import numba
import pytest

from ause_ros.core import jit

HEADER = "from ause_ros.core.jit import compiled\n"
KERNEL = """
import far_away
from far_away import OFFSET, helper

@compiled
def kernel(x):
    return later(x) + far_away.FACTOR * helper(x)

@compiled
def later(x):
    return OFFSET
"""


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Returns kernel(1), and whether it came from the cache."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "near.py").write_text(HEADER + KERNEL)
    jit._warn_once.cache_clear()

    def run(offset=100, factor=10, body="x", unused=0, after_import=lambda: None):
        constants = f"OFFSET, FACTOR, UNUSED = {offset}, {factor}, {unused}\n"
        (tmp_path / "far_away.py").write_text(
            f"{HEADER}{constants}@compiled\ndef helper(x):\n    return {body}\n"
        )
        importlib.invalidate_caches()
        kernel = importlib.import_module("near").kernel
        after_import()
        result = kernel(1), bool(kernel.stats.cache_hits)
        del sys.modules["near"], sys.modules["far_away"]
        return result

    return run


def test_only_a_change_that_a_kernel_depends_on_compiles_it_again(start):
    assert start() == (110, False)
    assert start(unused=1) == (110, True)
    assert start(offset=200) == (210, False)
    assert start(factor=20) == (120, False)
    assert start(body="x + 2") == (130, False)


def test_a_damaged_cache_is_made_again(start, tmp_path):
    start()
    for file in (tmp_path / "cache").rglob("*.nb?"):
        file.write_bytes(file.read_bytes()[:40])
    assert start() == (110, False)
    assert start() == (110, True)


def test_a_cache_that_cannot_be_written_costs_one_warning(start, tmp_path, caplog):
    def block():
        shutil.rmtree(tmp_path / "cache")
        (tmp_path / "cache").touch()

    assert start(after_import=block) == (110, False)
    assert caplog.text.count("set NUMBA_CACHE_DIR") == 1


def test_without_any_folder_for_a_cache_kernels_still_run(start, tmp_path, monkeypatch, caplog):
    for blocked in "cache", "__pycache__":
        (tmp_path / blocked).touch()
    for home in "HOME", "XDG_CACHE_HOME":
        monkeypatch.setenv(home, str(tmp_path / "cache"))
    assert start() == (110, False)
    assert caplog.text.count("no folder for it can be written") == 1


def test_machine_code_is_reused_only_for_its_key_and_only_if_whole(start, tmp_path):
    assert jit.cached_code("a", lambda: b"first") == b"first"
    assert jit.cached_code("a", lambda: b"second") == b"first"
    (file,) = (tmp_path / "cache").rglob("*.o")
    assert jit.cached_code("b", lambda: b"other") == b"other"
    file.write_bytes(file.read_bytes()[:-1])
    assert jit.cached_code("a", lambda: b"third") == b"third"
