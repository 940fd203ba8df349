"""Writing predictions, into folders that each hold the work of one segmenter on one source."""

import json
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from ause_ros.core.cloud import XYZ, Cloud
from ause_ros.core.errors import InputError
from ause_ros.core.files import listed, remove_drafts, replacing

ORIGIN, FORMAT = "origin.json", 1


def save_predictions(predictions: Cloud, folder: Path, name: str) -> None:
    """`predictions/NAME.label` as the official evaluator reads it, and `uncertainty/NAME.npy`."""
    rest = {key: column for key, column in predictions.fields.items() if key not in (*XYZ, "label")}
    array = BytesIO()  # NumPy's own file writing does not say that the disk is full
    np.save(array, np.rec.fromarrays(list(rest.values()), names=list(rest)))  # type: ignore[call-overload]
    with replacing(folder / "uncertainty" / f"{name}.npy") as draft:
        draft.write_bytes(array.getbuffer())
    with replacing(folder / "predictions" / f"{name}.label") as draft:
        draft.write_bytes(predictions.field("label").astype("<u4").tobytes())


def read_origin(folder: Path) -> dict[str, Any] | None:
    """The `source` and the `segmenter` of a folder's predictions, if it says."""
    if not (file := folder / ORIGIN).exists():
        return None
    try:
        content = json.loads(file.read_bytes())
        version, origin = content["format"], {key: dict(content[key]) for key in ("source", "segmenter")}
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{file} is damaged ({error!r}): restore or delete it") from error
    if version != FORMAT:
        raise InputError(f"{file} has format {version}, but this release reads {FORMAT}: upgrade")
    return origin


def reserve(sources: Mapping[Path, Mapping[str, Any]], segmenter: Mapping[str, Any]) -> None:
    """Prepare sibling folders for the predictions of one segmenter. `sources` describes each one's scans.

    Predictions that are there may be replaced only by the same work done again, and their other
    siblings must come from the same segmenter. Otherwise nothing is changed, and this raises.
    """
    origins = {
        folder: json.loads(json.dumps({"source": source, "segmenter": segmenter}))  # as it will be read
        for folder, source in sources.items()
    }
    first = next(iter(origins))
    for folder in sorted(first.parent.glob("*")):
        if listed(folder / "predictions", ".label") or listed(folder / "uncertainty", ".npy"):
            _check(folder, origins.get(folder, {"segmenter": origins[first]["segmenter"]}))
    for folder, origin in origins.items():
        for part in folder, folder / "predictions", folder / "uncertainty":
            remove_drafts(part)
        with replacing(folder / ORIGIN) as draft:
            draft.write_text(json.dumps({"format": FORMAT, **origin}, indent=2))


def _check(folder: Path, wanted: dict[str, Any]) -> None:
    advice = "They are never overwritten or mixed with others: choose another --out, or delete that folder"
    ours = {file.stem for file in listed(folder / "uncertainty", ".npy")}  # these are written first
    foreign = any(file.stem not in ours for file in listed(folder / "predictions", ".label"))
    if (found := read_origin(folder)) is None or foreign:
        raise InputError(f"{folder} holds predictions of unknown origin. {advice}")
    for part, new in wanted.items():
        old = found[part]
        if changed := sorted(key for key in {*old, *new} if old.get(key) != new.get(key)):
            raise InputError(
                f"{folder} holds predictions of another {part} (it differs in {', '.join(changed)}). {advice}"
            )
