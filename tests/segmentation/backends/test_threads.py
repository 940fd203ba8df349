import multiprocessing
import os
import subprocess
import sys
import threading

import numpy as np
import pytest
import torch

from ause_ros.segmentation.backends.threads import in_parallel
from tests.scenes import points_of


@pytest.fixture(autouse=True)
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


@pytest.mark.parametrize("count", [0, 1, 16, 17, 1000])
def test_every_item_is_worked_on_once(count):
    visits = np.zeros(count, int)
    in_parallel(lambda at: np.add(visits[at], 1, out=visits[at]), count)
    assert visits.tolist() == [1] * count


def test_two_threads_really_work_at_once():
    """Fails if torch's OpenMP can no longer be reached, and one thread does everything."""
    both, threads = threading.Barrier(2, timeout=20), set()

    def work(_):
        if threading.get_ident() not in threads:
            threads.add(threading.get_ident())
            both.wait()

    in_parallel(work, 100)
    assert len(threads) == 2


def test_an_error_on_any_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        in_parallel(lambda at: 1 / at.start, 1000)


DIGEST = """
import hashlib
from ause_ros import Segmenter
from ause_ros.sources.street import Street
from benchmarks.timing import points_of
print(hashlib.sha256(Segmenter.load(device="cpu")(points_of(Street().scan(0))).predictive).hexdigest())
"""


def test_results_are_the_same_to_the_bit_on_one_thread_and_on_two():
    """In new processes, since NumPy's BLAS reads its number of threads when it is imported."""

    def digest(threads):
        environment = {**os.environ, "OMP_NUM_THREADS": threads, "OPENBLAS_NUM_THREADS": threads}
        return subprocess.check_output([sys.executable, "-c", DIGEST], env=environment)

    assert digest("1") == digest("2")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_segments_as_its_parent_does(segmenter, street):
    points, context = points_of(street[0]), multiprocessing.get_context("fork")
    expected, (receiver, sender) = segmenter(points).predictive, context.Pipe(duplex=False)
    child = context.Process(target=lambda: sender.send(segmenter(points).predictive), daemon=True)
    child.start()
    try:
        assert receiver.poll(60), "the child hangs"
        assert np.allclose(receiver.recv(), expected, atol=1e-5)
    finally:
        child.kill()
