import errno
import os
import subprocess
import sys

import pytest

from ause_ros.cli.main import COMMANDS


@pytest.fixture
def ause_raising(ause, monkeypatch):
    def run(error):
        def command():
            raise error

        monkeypatch.setattr("ause_ros.cli.merge.command", command)
        return ause("merge")

    monkeypatch.delenv("AUSE_TRACEBACK", raising=False)
    return run


@pytest.mark.parametrize(
    ("error", "code", "message"),
    [
        (OSError(errno.ENOSPC, "No space left on device", "out/a"), 2, "out/a: No space left on device"),
        (MemoryError(), 2, "out of memory"),
        (ModuleNotFoundError(name="sensor_msgs.msg"), 2, "needs ROS 2 (sensor_msgs is missing)"),
        (KeyError("car"), 70, "unexpected KeyError in test_main.py"),
        (EOFError(), 70, "unexpected EOFError"),
        (KeyboardInterrupt(), 130, ""),
    ],
)
def test_no_error_gives_a_traceback_or_the_exit_code_of_a_failed_gate(ause_raising, error, code, message):
    found, printed = ause_raising(error)
    assert found == code
    assert message in printed
    assert "Traceback" not in printed


def test_a_traceback_is_shown_on_request(ause_raising, monkeypatch):
    monkeypatch.setenv("AUSE_TRACEBACK", "1")
    assert "Traceback" in ause_raising(KeyError("car"))[1]


def test_the_help_shows_each_summary_whole(ause):
    printed = ause("--help")[1]
    assert [name for name, summary in COMMANDS.items() if summary not in printed] == []


def test_a_closed_pipe_ends_a_command_quietly():
    reading, writing = os.pipe()
    os.close(reading)
    script = (
        "from ause_ros.cli import main, merge;"
        "merge.command = lambda: print('a table', flush=True);"
        "main.main()"
    )
    done = subprocess.run([sys.executable, "-c", script, "merge"], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")
