"""What makes a report's scores look better than they are. Every gate fails on these."""

from ause_ros.metrics.tally import MIN_COVERAGE
from ause_ros.report.document import Report

FLAWS = ("lost", "unpaired", "coverage", "identical")  # those that can be waived
IDENTICAL, IDENTICAL_POINTS = 0.999, 1000  # an accuracy that no model reaches on so many points


def flaws(report: Report) -> dict[str, str]:
    """A sentence for each kind of flaw that `report` has."""
    found, overall, scans = {}, report.overall, report.scans
    if report.partial:
        found["partial"] = "the report is partial"
    if skipped := scans.get("skipped", 0):
        found["lost"] = f"{skipped} of {skipped + scans.get('evaluated', 0)} scans were skipped"
    elif report.lost:
        found["lost"] = f"input was lost: {report.lost[0]}"
    elif malformed := scans.get("malformed_labels", 0) + scans.get("malformed_predictions", 0):
        found["lost"] = f"{malformed} messages could not be read"
    if unpaired := scans.get("unpaired_labels", 0):
        found["unpaired"] = (
            f"the labels of {unpaired} scans found no scan with their stamp, and were not scored"
        )
    if overall.coverage is not None and overall.coverage < MIN_COVERAGE:
        found["coverage"] = (
            f"the model saw only {overall.coverage:.0%} of the labelled points, which flatters AUSE"
        )
    if overall.support >= IDENTICAL_POINTS and (overall.accuracy or 0) > IDENTICAL:
        found["identical"] = "the labels equal the predictions, so they are probably the model's own output"
    return found
