"""Which results may be merged: those that one evaluation of all their scans could have given."""

from typing import TYPE_CHECKING, Any

from ause_ros.core.errors import InputError

if TYPE_CHECKING:
    from ause_ros.evaluation.result import Result

# Settings that may differ: they name an input whose content is compared instead, or they change no count.
_FREE = {
    *("classes", "label_classes", "promise", "fields.truth", "fields.label", "fields.confidence"),
    *("fields.confidence_scale", "pairing.tolerance", "findings.shown", "findings.kept", "findings.verdicts"),
}
_MACHINE = {"device", "precision"}  # these differ within a mixed cluster, and move only a few labels
_FORMAT_1_SEGMENTER = {"model", "mc_samples", "logit_samples", "seed"}  # its other defaults were different


def check_settings(first: "Result", second: "Result") -> None:
    """Refuse results that differ in the model, or in a setting that changes the counts."""
    format_1 = bool(first.format_1_digests or second.format_1_digests)
    ours, theirs = _terms(first, format_1), _terms(second, format_1)
    if differing := [name for name in {**ours, **theirs} if ours.get(name) != theirs.get(name)]:
        name = differing[0]
        values = [repr(terms.get(name)) for terms in (ours, theirs)]
        shown = (
            f": {name} is {values[0]} in one and {values[1]} in the other" if len(str(values)) < 200 else ""
        )
        raise InputError(f"results that differ in {', '.join(differing)} cannot be merged{shown}")


def check_scans(first: "Result", second: "Result") -> None:
    """Refuse results that share a scan. Of format 1, only a part with the very same scans is found."""
    if shared := first.ledger.scored_in_both(second.ledger):
        raise InputError(f"{shared} scans are in both results, and would count twice")
    ours, theirs = ({each.digest, *each.format_1_digests} - {0} for each in (first, second))
    if (first.format_1_digests or second.format_1_digests) and ours & theirs:
        raise InputError("both results hold the same scans, which would count twice")


def _terms(result: "Result", format_1: bool) -> dict[str, Any]:
    """What decides the counts, as far as it can be compared with a result of `format_1`."""
    segmenter = (
        result.segmenter.keys() & _FORMAT_1_SEGMENTER if format_1 else result.segmenter.keys() - _MACHINE
    )
    return {
        "classes": result.classes.names,
        "label_classes": result.settings.label_classes if format_1 else result.label_ids,
        **{name: result.segmenter[name] for name in sorted(segmenter)},
        **{name: value for name, value in result.settings.values().items() if name not in _FREE},
        "promise": result.promised,
        "having a confidence": bool(result.settings.fields.confidence),
    }
