"""Nodes as child processes that never outlive their parent."""

import ctypes
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

_SET_PARENT_DEATH_SIGNAL = 1


class Child:
    """`python -m module`, as a child process. `show` is called with each line of its output."""

    def __init__(self, module: str, arguments: list[str], show: Callable[[str], None]) -> None:
        prctl = ctypes.CDLL(None).prctl
        self.process = subprocess.Popen(
            [sys.executable, "-m", module, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            start_new_session=True,  # Ctrl-C reaches the parent, which ends its children in order
            preexec_fn=lambda: prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGTERM),
        )
        self._relay = threading.Thread(target=self._forward, args=(show,), daemon=True)
        self._relay.start()

    @classmethod
    def node(
        cls, name: str, parameters: Mapping[str, Any], folder: Path, show: Callable[[str], None], *remaps: str
    ) -> "Child":
        """Start the `segmenter` or the `monitor`. Its parameter file is written into `folder`."""
        file = folder / f"{name}.yaml"
        tree = {"/**": {"ros__parameters": {"use_sim_time": False, **parameters}}}
        file.write_text(yaml.dump(tree, Dumper=_Dumper, allow_unicode=True), "utf-8")
        arguments = ["--ros-args", "--params-file", str(file), *(a for r in remaps for a in ("-r", r))]
        return cls(f"ause_ros.ros.{name}_node", arguments, show)

    @property
    def ended(self) -> bool:
        return self.process.poll() is not None

    def stop(self, timeout: float = 30.0) -> int:
        """Send SIGTERM, and SIGKILL after `timeout` seconds. Returns the exit code."""
        self.process.terminate()
        try:
            self.process.wait(timeout)
        except subprocess.TimeoutExpired:
            self.process.kill()
        self._relay.join()
        return self.process.wait()

    def _forward(self, show: Callable[[str], None]) -> None:
        assert self.process.stdout
        with self.process.stdout as lines:
            for line in lines:
                with suppress(OSError):  # the terminal is gone, and a full pipe would block the child
                    show(line.rstrip())


class _Dumper(yaml.SafeDumper):
    """Quotes all text, since ROS would read a bare `y` or `1e3` as something else."""

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_representer(str, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", text, '"'))
