"""From a path to sources of scans. Every command reads through here."""

from pathlib import Path

from ause_ros.core.errors import InputError
from ause_ros.core.scan import Source
from ause_ros.sources.semantickitti import KittiSequence
from ause_ros.sources.settings import Purpose, SourceSettings


def open_sources(path: Path, settings: SourceSettings, purpose: Purpose) -> list[Source]:
    """One source for a bag or a sequence, and one for each sequence of a SemanticKITTI root."""
    for given in (path, *map(Path, filter(None, (settings.labels, settings.predictions)))):
        if not given.exists():
            raise InputError(f"no such path: {given}")
    if (path / "velodyne").is_dir():
        return [_sequence(path, settings, purpose)]
    if folders := sequence_folders(path):
        chosen = [f for f in folders if not settings.sequences or _number(f) in settings.sequences]
        if not chosen:
            found = ", ".join(folder.name for folder in folders)
            raise InputError(f"{path} has sequences {found}, but none of {list(settings.sequences)}")
        return [_sequence(folder, settings, purpose) for folder in chosen]

    from ause_ros.sources.bag import BagSource  # its libraries take a while to import
    from ause_ros.sources.bag_storage import KINDS, bag_files

    if not bag_files(path):
        raise InputError(
            f"{path} is neither a SemanticKITTI sequence or root, which have a velodyne folder, "
            f"nor a bag ({', '.join(KINDS)})"
        )
    return [BagSource(path, settings, purpose)]


def sequence_folders(root: Path) -> list[Path]:
    """Empty unless `root` is a SemanticKITTI root, or the folder just above or below one."""
    patterns = "*/velodyne", "sequences/*/velodyne", "dataset/sequences/*/velodyne"
    return sorted(folder.parent for pattern in patterns for folder in root.glob(pattern))


def _sequence(folder: Path, settings: SourceSettings, purpose: Purpose) -> KittiSequence:
    def beside(given: str, leaf: str) -> Path:
        """`given`, or this sequence's part of it if it is laid out as a root."""
        within = Path(given, "sequences", folder.resolve().name, leaf)
        return within if within.is_dir() else Path(given)

    recorded = purpose.scoring and settings.score != "model" and settings.predictions
    if purpose.scoring and settings.score == "recorded" and not recorded:
        raise InputError(f"{folder} holds no predictions: give their folder with --predictions")
    labels = beside(settings.labels, "labels") if settings.labels else folder / "labels"
    return KittiSequence(
        folder, labels if purpose.labelled else None, beside(settings.predictions, "") if recorded else None
    )


def _number(folder: Path) -> int | None:
    return int(folder.name) if folder.name.isdecimal() else None
