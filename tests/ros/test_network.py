import os
import subprocess
import sys
from pathlib import Path

import pytest

from ause_ros.ros.network import PROFILE_VARIABLES, private_graph, profile_environment


@pytest.fixture
def no_profile(monkeypatch):
    for name in PROFILE_VARIABLES:
        monkeypatch.delenv(name, raising=False)


def test_a_private_graph_restores_the_environment(monkeypatch):
    monkeypatch.setenv("ROS_DOMAIN_ID", "7")
    monkeypatch.setenv("ROS_STATIC_PEERS", "localhost")
    monkeypatch.delenv("ROS_AUTOMATIC_DISCOVERY_RANGE")
    before = dict(os.environ)
    with private_graph() as domain:
        inside = dict(os.environ)
    assert (inside["ROS_DOMAIN_ID"], inside["ROS_AUTOMATIC_DISCOVERY_RANGE"]) == (str(domain), "LOCALHOST")
    assert "ROS_STATIC_PEERS" not in inside
    assert dict(os.environ) == before


@pytest.mark.parametrize("variable", [*PROFILE_VARIABLES, "FASTDDS_BUILTIN_TRANSPORTS"])
def test_a_users_variable_stands(no_profile, monkeypatch, variable):
    assert [Path(file).name for file in profile_environment().values()] == ["fastdds_localhost.xml"]
    monkeypatch.setenv(variable, "mine")
    assert profile_environment() == {}


@pytest.mark.parametrize("name", ["DEFAULT_FASTDDS_PROFILES.xml", "DEFAULT_FASTRTPS_PROFILES.xml"])
def test_a_users_default_file_stands(no_profile, monkeypatch, tmp_path, name):
    monkeypatch.chdir(tmp_path)
    Path(name).touch()
    assert profile_environment() == {}


def test_large_best_effort_clouds_arrive_with_dockers_default_shared_memory():
    isolated = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    mount = "mount -t tmpfs -o size=64m shm /dev/shm"
    if subprocess.run([*isolated, mount], capture_output=True).returncode:
        pytest.skip("this user may not make a mount namespace")
    script = f'{mount} && exec "$0" -m tests.ros.large_clouds'
    done = subprocess.run([*isolated, script, sys.executable], capture_output=True, text=True, timeout=120)
    assert done.stdout.split() == ["segments", "3", "arrived", "10"], done.stdout + done.stderr
