"""Fast digests of per-point data, which do not depend on the order of the points."""

import numpy as np

from ause_ros.core.jit import compiled

BITS = 2**63 - 1  # a digest fits an int64


def digest_of_points(*xyz: np.ndarray, values: np.ndarray | None = None) -> int:
    """Of the three float32 columns x, y and z, and of a uint32 value at each if given.

    Points that stand for "no return", as zeros or as NaN, do not count. Nor do values of 0.
    """
    bits = [np.require(column, np.float32, ["C", "A", "W"]).view(np.uint32) for column in xyz]
    values = (
        np.ones(len(xyz[0]), np.uint32) if values is None else np.require(values, np.uint32, ["C", "A", "W"])
    )
    return int(_sum_of_hashes(bits[0], bits[1], bits[2], values)) & BITS


@compiled
def _sum_of_hashes(x: np.ndarray, y: np.ndarray, z: np.ndarray, values: np.ndarray) -> np.uint64:
    total, high = np.uint64(0), np.uint64(32)
    for i in range(len(x)):
        largest = max(x[i] & 0x7FFFFFFF, y[i] & 0x7FFFFFFF, z[i] & 0x7FFFFFFF)  # without the signs
        counts = (largest > 0) & (largest < 0x7F800000) & (values[i] != 0)
        place = _mixed(np.uint64(x[i]) << high | np.uint64(y[i]))
        total += _mixed(place ^ (np.uint64(z[i]) << high | np.uint64(values[i]))) * np.uint64(counts)
    return total


@compiled
def _mixed(bits: np.uint64) -> np.uint64:
    """SplitMix64's output function: every bit of the result depends on every bit given."""
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)
