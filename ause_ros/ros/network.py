"""DDS settings. They are environment variables, so they must be set before rclpy starts."""

import os
import random
import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.metadata import distributions
from pathlib import Path

from ause_ros.core.errors import InputError

PROFILES = Path(__file__).with_name("profiles")
PROFILE_VARIABLES = ("FASTDDS_DEFAULT_PROFILES_FILE", "FASTRTPS_DEFAULT_PROFILES_FILE")  # Kilted on; before
DISCOVERY = 4.0  # s to discover another node; Fast DDS announces itself every 3 s
PRIVATE_DOMAINS = range(50, 102)  # higher ones use Linux's ephemeral ports
_DEFAULT_PROFILES = ("DEFAULT_FASTDDS_PROFILES.xml", "DEFAULT_FASTRTPS_PROFILES.xml")  # in the working folder
_REMOTE_PEERS = ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER")


@contextmanager
def environment(changes: Mapping[str, str | None]) -> Iterator[None]:
    """Set environment variables, or unset them with None, and restore them afterwards."""
    before = {name: os.environ.get(name) for name in changes}
    try:
        _assign(changes)
        yield
    finally:
        _assign(before)


def _assign(values: Mapping[str, str | None]) -> None:
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def profile_environment() -> dict[str, str]:
    """The variable that loads our large-cloud profile. Empty if the user has configured Fast DDS."""
    if any(os.environ.get(name) for name in (*PROFILE_VARIABLES, "FASTDDS_BUILTIN_TRANSPORTS")):
        return {}
    if any(Path(name).exists() for name in _DEFAULT_PROFILES):
        return {}
    current, legacy = PROFILE_VARIABLES
    profile = PROFILES / ("fastdds_localhost.xml" if _localhost_only() else "fastdds.xml")
    return {legacy if _distribution() < "kilted" else current: str(profile)}


def _localhost_only() -> bool:
    if os.environ.get("ROS_LOCALHOST_ONLY") == "1":
        return True
    has_peers = any(os.environ.get(name) for name in _REMOTE_PEERS)
    return os.environ.get("ROS_AUTOMATIC_DISCOVERY_RANGE") == "LOCALHOST" and not has_peers


def _distribution() -> str:
    """The ROS distribution's name. The wheels do not set ROS_DISTRO."""
    wheels = "jazzy" if any(distributions(name="ros-jazzy-rclpy")) else "kilted"
    return os.environ.get("ROS_DISTRO") or wheels


@contextmanager
def private_graph() -> Iterator[int]:
    """Keep this process and its children on this machine, in a ROS domain of their own, which is yielded."""
    usual = os.environ.get("ROS_DOMAIN_ID")
    free = [domain for domain in PRIVATE_DOMAINS if str(domain) != usual]
    with socket.socket(socket.AF_UNIX) as claim:
        domain = next((d for d in random.sample(free, len(free)) if _claimed(claim, d)), None)
        if domain is None:
            raise InputError("every private ROS domain is in use: end some other demos")
        changes: dict[str, str | None] = dict.fromkeys(_REMOTE_PEERS)
        changes.update(ROS_DOMAIN_ID=str(domain), ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST")
        if _distribution() == "humble":
            changes["ROS_LOCALHOST_ONLY"] = "1"
        with environment(changes):
            yield domain


def _claimed(claim: socket.socket, domain: int) -> bool:
    with suppress(OSError):
        claim.bind(f"\0ause-domain-{domain}")  # an abstract socket, which the kernel frees with the process
        return True
    return False
