import numpy as np
import pytest

from ause_ros.segmentation.backends.threads import in_parallel


@pytest.mark.parametrize("count", [0, 1, 16, 17, 1000])
def test_every_item_is_worked_on_once(count):
    visits = np.zeros(count, int)
    in_parallel(lambda at: np.add(visits[at], 1, out=visits[at]), count)
    assert visits.tolist() == [1] * count


def test_an_error_on_any_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        in_parallel(lambda at: 1 / at.start, 1000)
