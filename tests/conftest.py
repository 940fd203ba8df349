import os
import signal
import subprocess
from pathlib import Path

import pytest
from hypothesis import settings

from ause_ros.sources.semantickitti import KittiSequence
from ause_ros.sources.street import Street
from tests.scenes import points_of, write_sequence

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# Tests send these signals, which a job in the background or under nohup starts by ignoring.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)


def missing(reason):
    """Skip a test that lacks something, except in CI, which must have it all."""
    (pytest.fail if os.environ.get("AUSE_REQUIRE_ALL") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("AUSE_TEST_DATA"):
        missing("AUSE_TEST_DATA does not name the folder of real scans")
    return Path(os.environ["AUSE_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def released(data):
    if not (folder := data.parent / "released").is_dir():
        missing(f"{folder} does not hold what earlier releases wrote")
    return folder


@pytest.fixture(scope="session")
def sequence08(data):
    return data / "semantickitti/sequences/08"


@pytest.fixture(scope="session")
def scans08(sequence08):
    return list(KittiSequence(sequence08, sequence08 / "labels").read())


@pytest.fixture(scope="session")
def segmenter():
    from ause_ros import Segmenter

    return Segmenter.load(device="cpu")


@pytest.fixture(scope="session")
def first_starter(tmp_path_factory):
    """The model that the first release bundled. It has a fixed projection."""
    path = tmp_path_factory.mktemp("released") / "starter.safetensors"
    command = ["git", "show", "3f78cdb:ause_ros/segmentation/starter.safetensors"]
    path.write_bytes(subprocess.check_output(command, cwd=Path(__file__).parent))
    return path


@pytest.fixture(scope="session")
def results08(scans08, segmenter):
    return [segmenter(points_of(scan)) for scan in scans08]


@pytest.fixture(scope="session")
def street():
    return list(Street(scans=4, planted=True).read())


@pytest.fixture(scope="session")
def street_folder(street, tmp_path_factory):
    return write_sequence(street, tmp_path_factory.mktemp("street") / "sequences" / "42")


@pytest.fixture
def ause(monkeypatch, capsys):
    """Runs a command in this process, and returns its exit code and all that it printed."""
    from ause_ros.cli import main, terminal

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["ause", *map(str, arguments)])
        monkeypatch.setattr(terminal.console, "_width", 200)
        monkeypatch.setattr("signal.signal", lambda *_: None)
        with pytest.raises(SystemExit) as end:
            main.main()
        return end.value.code or 0, "".join(capsys.readouterr())

    return run
