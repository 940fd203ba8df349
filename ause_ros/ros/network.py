"""DDS settings that go through the environment, and so must be made before rclpy starts."""

import os
import random
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import distributions
from pathlib import Path

from ause_ros.core.errors import InputError

PROFILES = Path(__file__).with_name("profiles")
PROFILE_VARIABLES = ("FASTDDS_DEFAULT_PROFILES_FILE", "FASTRTPS_DEFAULT_PROFILES_FILE")
DISCOVERY = 4.0  # s for another node to turn up; Fast DDS repeats its greeting every 3
PRIVATE_DOMAINS = range(50, 102)  # higher ones use ports that Linux hands out to others
_FAR_PEERS = ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER")


def profile_environment() -> dict[str, str]:
    """Fast DDS loses large clouds with its defaults. A profile of the user's own always stands."""
    if any(map(os.environ.get, PROFILE_VARIABLES)) or Path("DEFAULT_FASTDDS_PROFILES.xml").exists():
        return {}
    local = os.environ.get("ROS_AUTOMATIC_DISCOVERY_RANGE") == "LOCALHOST"
    local &= not any(map(os.environ.get, _FAR_PEERS))
    local |= os.environ.get("ROS_LOCALHOST_ONLY") == "1"
    profile = PROFILES / ("fastdds_localhost.xml" if local else "fastdds.xml")
    return {PROFILE_VARIABLES[_distribution() < "kilted"]: str(profile)}


def _distribution() -> str:
    """Fast DDS 3, which came with Kilted, renamed its variable. Wheels do not set ROS_DISTRO."""
    return os.environ.get("ROS_DISTRO") or (
        "jazzy" if any(distributions(name="ros-jazzy-rclpy")) else "kilted"
    )


@contextmanager
def private_graph() -> Iterator[int]:
    """Keep this process and its children on this machine, in a ROS domain that is theirs alone."""
    usual = os.environ.get("ROS_DOMAIN_ID")
    free = [domain for domain in PRIVATE_DOMAINS if str(domain) != usual]
    with socket.socket(socket.AF_UNIX) as claim:
        domain = next((d for d in random.sample(free, len(free)) if _claimed(claim, d)), None)
        if domain is None:
            raise InputError("every private ROS domain is in use: end some other demos")
        for name in _FAR_PEERS:
            os.environ.pop(name, None)
        os.environ.update(ROS_DOMAIN_ID=str(domain), ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST")
        if _distribution() == "humble":
            os.environ["ROS_LOCALHOST_ONLY"] = "1"
        yield domain


def _claimed(claim: socket.socket, domain: int) -> bool:
    with suppress(OSError):
        claim.bind(f"\0ause-domain-{domain}")  # a name that the kernel frees with the process
        return True
    return False
