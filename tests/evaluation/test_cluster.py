import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import pytest
import yaml

from ause_ros.core.classes import ClassSet
from tests.scenes import ause_process, noisy_pair, read_report
from tests.sources.test_sources import ros2_bag

pytest.importorskip("distributed")


@contextmanager
def dask(role, folder, *arguments, prelude=""):
    program = f"import sys; {prelude}from distributed.cli.dask_{role} import main; main()"
    command = [sys.executable, "-c", program, *arguments, "--host=127.0.0.1", "--no-dashboard"]
    with subprocess.Popen([*command, "--dashboard-address=127.0.0.1:0"], cwd=folder) as process:
        try:
            yield
        finally:
            process.kill()


def test_relative_paths_a_looped_bag_a_bare_scheduler_and_a_late_worker(ause, tmp_path, monkeypatch):
    pairs = [noisy_pair(number, (number + 1) * 10**8, size=500) for number in range(3)]
    ros2_bag(tmp_path / "bag", [m for p, labels in pairs * 2 for m in (("/p", p), ("/labels", labels))])
    (tmp_path / "set.yaml").write_text(yaml.safe_dump(ClassSet.load().to_dict()))
    (elsewhere := tmp_path / "elsewhere").mkdir()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address, arguments = f"tcp://127.0.0.1:{port}", ("evaluate", "bag", "--classes=set.yaml", "--out")
    with ExitStack() as running:
        without_us = "sys.modules.update(ause_ros=None); "
        running.enter_context(dask("scheduler", elsewhere, f"--port={port}", prelude=without_us))
        client = running.enter_context(
            ause_process(*arguments, "spread", "--scheduler", address, cwd=tmp_path)
        )
        running.callback(client.kill)
        assert any("has no workers" in line for line in client.stdout)
        running.enter_context(dask("worker", elsewhere, address, "--no-nanny", "--nthreads=1"))
        printed, _ = client.communicate(timeout=120)
    assert client.returncode == 0, printed
    monkeypatch.chdir(tmp_path)
    ause(*arguments, "local")
    assert read_report(tmp_path / "spread")["scans"] == {"evaluated": 3, "skipped": 0, "repeated": 3}
    assert read_report(tmp_path / "spread") == read_report(tmp_path / "local")
