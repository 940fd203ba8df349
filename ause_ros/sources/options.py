"""Every source option takes effect, or is refused."""

from ause_ros.core.errors import InputError
from ause_ros.core.scan import Source
from ause_ros.sources.file_source import number_in
from ause_ros.sources.settings import Purpose, SourceSettings

_EXCLUSIVE = (
    ("labels", "labels_topic"),
    ("predictions", "predictions_topic"),
    ("points_topic", "predictions_topic"),
)


def check_options(settings: SourceSettings, purpose: Purpose) -> None:
    """Refuse options that the command has no use for, or that contradict each other."""
    given = _given(settings)
    if not purpose.scoring:
        _refuse(given & {"predictions", "predictions_topic", "score"}, "this command reads no predictions")
    if not purpose.labelled:
        _refuse(given & {"labels", "labels_topic"}, "this command reads no labels")
    for first, second in _EXCLUSIVE:
        if {first, second} <= given:
            raise InputError(f"{_flag(first)} and {_flag(second)} exclude each other: give only one")
    if settings.score == "model":
        _refuse(given & {"predictions", "predictions_topic"}, "--score model runs the model")
    if settings.score == "recorded" and not settings.predictions:
        _refuse(given & {"points_topic"}, "--score recorded reads --predictions-topic")


def check_effect(sources: list[Source], settings: SourceSettings) -> None:
    """Refuse options that these sources could not follow."""
    given, names = _given(settings), ", ".join(source.name for source in sources[:10])
    if not any(source.topics for source in sources):
        _refuse({name for name in given if name.endswith("_topic")}, f"{names} is not a bag")
    if missing := sorted(set(settings.sequences) - {number_in(source.name) for source in sources}):
        raise InputError(f"--sequences asks for {missing}, but there is only {names}")
    if settings.labels and not any(source.labelled for source in sources):
        raise InputError(f"--labels {settings.labels} has no .label files for {names}")
    if settings.score == "recorded" and (raw := [source.name for source in sources if not source.recorded]):
        raise InputError(f"{raw[0]} holds no predictions: give their folder with --predictions")


def _given(settings: SourceSettings) -> set[str]:
    defaults = SourceSettings().values()
    return {name for name, value in settings.values().items() if value != defaults[name]}


def _refuse(names: set[str], reason: str) -> None:
    if names:
        raise InputError(f"{_flag(min(names))} has no effect here: {reason}")


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
