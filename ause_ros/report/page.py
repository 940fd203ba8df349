"""report.html: one file that needs no network."""

from dataclasses import dataclass
from datetime import datetime

from ause_ros.evaluation.result import Result
from ause_ros.findings.finding import OBJECT, PLACE, Finding, drive_of
from ause_ros.report import advice
from ause_ros.report.colours import FAIR_SKILL, verdict
from ause_ros.report.document import Report
from ause_ros.report.gallery import Picture, pictures
from ause_ros.report.rendering import RouteMap, render, route_map

ILLUSTRATED = 200  # findings with pictures; each costs about 25 kB
MAPS = 6  # drives


@dataclass(frozen=True)
class Card:
    """A finding on the page."""

    rank: int  # from 1
    finding: Finding
    pictures: list[Picture]


def page(report: Report, result: Result) -> str:
    """The HTML of `report`, which is the document of `result`."""
    cards = _cards(result, report.has_uncertainty)
    return render(
        "report.html",
        report=report,
        overall=report.overall,
        written=datetime.now().astimezone().strftime("%Y-%m-%d at %H:%M %Z"),
        measures=report.measures if report.has_uncertainty else (),
        ranked=[(name, report.classes[name]) for name in report.worst_first()],
        removed=[1 - kept for kept in report.curves_kept],
        advice=advice.advice(report),
        rules=advice,
        fair_skill=FAIR_SKILL,
        verdict=verdict,
        cards=cards,
        maps=_maps(result, cards),
        judged=len(result.audit.judged),
        palette=dict(zip(result.classes.names, result.classes.colours, strict=True)),
    )


def _cards(result: Result, has_uncertainty: bool) -> list[Card]:
    # The brightest colour is an uncertainty of 1 by default, and follows the threshold on other scales.
    hottest = (5 * abs(result.settings.findings.threshold) or 1) if has_uncertainty else 0
    cards = []
    for rank, finding in enumerate(result.findings, 1):
        context = finding.context if rank <= ILLUSTRATED else finding.context[:0]
        cards.append(Card(rank, finding, pictures(context, finding.center, result.classes.palette, hottest)))
    return cards


def _maps(result: Result, cards: list[Card]) -> list[tuple[str, RouteMap, list[Card]]]:
    """The name, map and findings of the drives that have the most findings."""
    placed = [card for card in cards if card.finding.kind in (PLACE, OBJECT)]
    drives = result.audit.drives
    by_drive = {name: [card for card in placed if drive_of(card.finding.scan) == name] for name in drives}
    maps = []
    for name in sorted(drives, key=lambda name: (-len(by_drive[name]), name))[:MAPS]:
        marks = [card.finding.place for card in by_drive[name]]
        maps.append((name, route_map(drives[name].positions(), marks), by_drive[name]))
    return maps
