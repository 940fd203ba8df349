"""The same evaluation, spread over a Dask cluster whose workers see the same paths."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from ause_ros.core.errors import InputError
from ause_ros.evaluation.offline import evaluate
from ause_ros.evaluation.result import Result
from ause_ros.evaluation.settings import EvaluationSettings
from ause_ros.segmentation.settings import SegmenterSettings
from ause_ros.sources.playlist import ScanRange

if TYPE_CHECKING:
    from ause_ros.segmentation.segmenter import Segmenter

TASKS_A_THREAD = 4
MAX_TASK = 500  # scans that a lost worker can cost


def evaluate_on(
    scheduler: str,
    run: list[ScanRange],
    settings: EvaluationSettings,
    segmenter: SegmenterSettings | None,
    advance: Callable[[int], None] = lambda _: None,
) -> Result:
    """Each scan_range is merged once, however often Dask had to run it."""
    try:
        from distributed import Client, as_completed
    except ImportError as error:
        raise InputError("--scheduler needs Dask: pip install distributed") from error
    try:
        client = Client(scheduler, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler at {scheduler}: {error}") from error
    result = None
    with client:
        tasks = TASKS_A_THREAD * max(sum(client.nthreads().values()), 1)
        size = min(-(-sum(map(len, run)) // tasks), MAX_TASK)
        parts = [part for scan_range in run for part in scan_range.split(size)]
        sizes = {client.submit(_task, [part], settings, segmenter, pure=False): len(part) for part in parts}
        try:
            for future in as_completed(list(sizes)):
                part = future.result()
                result = part if result is None else result.merge(part)
                advance(sizes.pop(future))
                future.release()
        except KeyboardInterrupt:
            if result is None:
                raise
            result.partial = True
    assert result
    result.sources = [scan_range.source.name for scan_range in run]
    return result


def _task(run: list[ScanRange], settings: EvaluationSettings, segmenter: SegmenterSettings | None) -> Result:
    return evaluate(run, settings, _loaded(segmenter, _changed(segmenter)) if segmenter else None, workers=1)


def _changed(settings: SegmenterSettings) -> int:
    return Path(settings.model).expanduser().stat().st_mtime_ns if settings.model else 0


@lru_cache(maxsize=1)
def _loaded(settings: SegmenterSettings, changed: int) -> "Segmenter":
    """Workers outlive runs, and a model file may be written anew between two."""
    from ause_ros.segmentation.segmenter import Segmenter

    return Segmenter.configured(settings)
