"""The same evaluation, spread over a Dask cluster whose workers see the same paths."""

import logging
import pickle
from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ause_ros.core.errors import InputError
from ause_ros.evaluation.offline import adapted, described, score
from ause_ros.evaluation.result import Result
from ause_ros.evaluation.settings import EvaluationSettings, Mount
from ause_ros.segmentation.settings import SegmenterSettings
from ause_ros.sources.playlist import ScanRange

if TYPE_CHECKING:
    from ause_ros.segmentation.segmenter import Segmenter

TASKS_A_THREAD = 4
MAX_TASK = 500  # scans that a lost worker can cost
PATIENCE = 5  # s between looks at whether there are workers
_FILES = ("classes", "label_classes", "findings.verdicts")
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Part:
    """Some scans for one worker.

    Unpickling a part evaluates it. So the task that Dask sees is `pickle.loads` on some bytes, and
    its scheduler needs neither this package nor the data.
    """

    scans: ScanRange
    settings: EvaluationSettings
    segmenter: SegmenterSettings | None
    mount: Mount | None
    known: np.ndarray | None = None  # ledger entries of the scans that earlier parts have counted

    def __reduce__(self) -> tuple[Any, ...]:
        return _evaluated, (self.scans, self.settings, self.segmenter, self.mount, self.known)

    def submit(self, client: Any) -> Any:
        return client.submit(pickle.loads, pickle.dumps(self), pure=False)


def evaluate_on(
    scheduler: str,
    playlist: list[ScanRange],
    settings: EvaluationSettings,
    segmenter: SegmenterSettings | None,
    advance: Callable[[int], None] = lambda _: None,
    mount: Mount | None = None,
) -> Result:
    """As `offline.evaluate`. Each scan counts once, however often Dask had to run it."""
    settings = settings if segmenter else adapted(settings, playlist)
    values = settings.values()
    for_workers = settings.updated({name: _absolute(values[name]) for name in _FILES})
    segmenter = segmenter and replace(segmenter, model=_absolute(segmenter.model))
    with _connected(scheduler) as client:
        tasks = TASKS_A_THREAD * max(sum(client.nthreads().values()), 1)
        size = min(-(-sum(map(len, playlist)) // tasks), MAX_TASK)
        parts = [
            _Part(scans, for_workers, segmenter, mount) for whole in playlist for scans in whole.split(size)
        ]
        result = _gathered(client, parts, advance)
    result.settings = settings
    return described(result, playlist)


def _connected(scheduler: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("--scheduler needs Dask: pip install distributed") from error
    try:
        return Client(scheduler, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler at {scheduler}: {error}") from error


def _gathered(client: Any, parts: list[_Part], advance: Callable[[int], None]) -> Result:
    """The parts' results, merged in order. A part that repeats earlier scans runs again without them."""
    futures, result = [part.submit(client) for part in parts], None
    for part in parts:
        try:
            found = _awaited(client, futures.pop(0))
            if result and (known := result.ledger.shared_with(found.ledger)).size:
                found = _awaited(client, replace(part, known=known).submit(client))
        except (KeyboardInterrupt, InputError) as error:
            if result is None:
                raise
            result.partial = True
            result.warnings += [str(error)] if isinstance(error, InputError) else []
            break
        result = result.merge(found) if result else found
        advance(len(part.scans))
    assert result
    return result


def _awaited(client: Any, future: Any) -> Result:
    from distributed import KilledWorker, TimeoutError

    said = False
    while True:
        try:
            if not said and not future.done() and not client.nthreads():
                log.warning("the Dask cluster has no workers: waiting for one (Ctrl-C stops)")
                said = True
            result: Result = pickle.loads(future.result(timeout=PATIENCE))
            return result
        except TimeoutError:
            continue
        except ImportError as error:
            raise InputError(f"a Dask worker lacks a package: {error}") from error
        except (KilledWorker, CancelledError, OSError) as error:
            raise InputError(f"the Dask cluster failed: {error}") from error


def _absolute(name: str) -> str:
    """Workers have other working folders. The name of a bundled file stays as it is."""
    path = Path(name).expanduser()
    return str(path.absolute()) if path.is_file() else name


def _evaluated(
    scans: ScanRange,
    settings: EvaluationSettings,
    segmenter: SegmenterSettings | None,
    mount: Mount | None,
    known: np.ndarray | None,
) -> bytes:
    """The pickled result."""
    loaded = None
    if segmenter:
        loaded = _loaded(segmenter, Path(segmenter.model).stat().st_mtime_ns if segmenter.model else 0)
    return pickle.dumps(score([scans], settings, loaded, mount=mount, known=known))


@lru_cache(maxsize=1)
def _loaded(settings: SegmenterSettings, modified: int) -> "Segmenter":
    """Workers outlive evaluations, and a model file may be written anew between two."""
    from ause_ros.segmentation.segmenter import Segmenter

    return Segmenter.configured(settings)
