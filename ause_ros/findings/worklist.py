"""findings.csv: the list that a labelling team works through, and that comes back with their verdicts."""

import csv
import io
import math
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from ause_ros.core.errors import InputError
from ause_ros.core.files import replacing
from ause_ros.findings.finding import ID_SQUARE, Finding
from ause_ros.findings.verdicts import Verdict, plain_name

COLUMNS = (
    "id",
    "verdict",
    "truth",
    "predicted",
    "scans",
    "points",
    "agreement",
    "kind",
    "x",
    "y",
    "z",
    "scan",
)
_SEPARATORS = ",;\t|"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
Row = dict[str, str]


def write_worklist(findings: list[Finding], file: Path) -> None:
    """Write `file` anew, and keep what people have entered in it.

    Verdicts and added columns stay with their findings. Rows that have entries and are no longer among
    `findings` go to the end. A file that cannot be read is renamed, never overwritten.
    """
    rows = [_row(finding) for finding in findings]
    rows += _carry_over(_earlier_rows(file), rows)
    columns = dict.fromkeys([*COLUMNS, *(column for row in rows for column in row)])
    text = io.StringIO()
    writer = csv.DictWriter(text, columns)
    writer.writerow({column: as_text(column) for column in columns})
    writer.writerows({column: _safe(cell) for column, cell in row.items()} for row in rows)
    with replacing(file) as draft:
        draft.write_bytes(for_spreadsheets(text.getvalue()))


def read_verdicts(file: Path) -> list[Verdict]:
    """The rows of a findings.csv that have a verdict, however a spreadsheet has saved it."""
    verdicts: dict[str, Verdict] = {}
    for line, row in _rows(file.expanduser()):
        if not row["verdict"]:
            continue
        if not row["id"]:
            raise InputError(f"{file}, line {line}: the verdict {row['verdict']!r} has no id beside it")
        truth, predicted, kind, scan = (row.get(c, "") for c in ("truth", "predicted", "kind", "scan"))
        verdict = Verdict(row["id"], row["verdict"], line, truth, predicted, kind, _place(row), scan)
        first = verdicts.setdefault(row["id"].casefold(), verdict)
        if plain_name(first.verdict) != plain_name(verdict.verdict):
            raise InputError(
                f"{file}: {first.id} has the verdict {first.verdict!r} in line {first.line} and "
                f"{verdict.verdict!r} in line {line}: keep one"
            )
    return list(verdicts.values())


def as_text(cell: str) -> str:
    """With a `'` before it if a spreadsheet would run it as a formula."""
    return f"'{cell}" if cell.lstrip(" ").startswith(_FORMULA_STARTS) else cell


def for_spreadsheets(table: str) -> bytes:
    """UTF-8, with the byte order mark that Excel needs for anything but ASCII."""
    return table.encode("ascii" if table.isascii() else "utf-8-sig", errors="replace")


def _row(finding: Finding) -> Row:
    return {
        "id": finding.id,
        "truth": finding.truth,
        "predicted": finding.predicted,
        "scans": str(finding.scans),
        "points": str(finding.total_points),
        "agreement": "" if finding.agreement is None else f"{finding.agreement:.2f}",
        "kind": finding.kind,
        **{axis: f"{value:.2f}" for axis, value in zip("xyz", finding.place, strict=True)},
        "scan": finding.scan,
    }


def _earlier_rows(file: Path) -> list[Row]:
    try:
        return [row for _, row in _rows(file, errors="strict")] if file.exists() else []
    except InputError:
        spare = (file.with_name(f"{file.stem}.{number}{file.suffix}") for number in count(1))
        kept = file.rename(next(name for name in spare if not name.exists()))
    try:
        return [row for _, row in _rows(kept)]  # text that is not UTF-8 is whole only in `kept`
    except InputError:
        return []


def _carry_over(earlier: list[Row], rows: list[Row]) -> list[Row]:
    """Copy people's entries into `rows`. Returns the earlier rows that have entries and no successor."""
    by_id, left = {row["id"].casefold(): row for row in rows}, []
    for old in earlier:
        filled = {column: text for column, text in old.items() if text}
        entries = {c: text for c, text in filled.items() if c == "verdict" or c not in COLUMNS}
        new = by_id.get(old["id"].casefold())
        if entries and new is None:
            left.append(filled)
        elif entries and new:
            moved = _place(old) and math.dist(_place(old), _place(new)) > ID_SQUARE / 2
            if moved or any(column in new for column in entries):  # from another drive, or a second row
                left.append({**filled, "id": old["id"] + " earlier" * bool(moved)})
            else:
                new.update(entries)
    return left


def _safe(cell: str) -> str:
    return as_text(cell) if _number(cell) is None else cell


def _rows(file: Path, errors: str = "replace") -> list[tuple[int, Row]]:
    """Each row under the header, with its line number."""
    try:
        text = file.read_bytes().decode("utf-8-sig", errors)
        for separator in _SEPARATORS:
            lines = _lines(text, separator)
            header = next((h for _, cells in lines if {"id", "verdict"} <= set(h := _header(cells))), None)
            if header:
                return [(line, _named(header, cells)) for line, cells in lines if _header(cells) != header]
    except (OSError, UnicodeError, csv.Error) as error:
        raise InputError(f"cannot read {file}: {error}") from error
    raise InputError(
        f"{file} has no header with the columns id and verdict: give a findings.csv, saved as CSV UTF-8"
    )


def _header(cells: list[str]) -> list[str]:
    return [plain_name(cell) if plain_name(cell) in COLUMNS else cell for cell in cells]


def _lines(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True
    )
    return ((reader.line_num, [cell.strip() for cell in cells]) for cells in reader)


def _named(header: list[str], cells: list[str]) -> Row:
    row = dict.fromkeys(header, "")
    for number, cell in enumerate(cells):
        name = header[number] if number < len(header) else ""
        row[name if name and name not in header[:number] else f"column {number + 1}"] = cell
    return row


def _place(row: Row) -> tuple[float, ...]:
    numbers = [number for axis in "xyz" if (number := _number(row.get(axis, ""))) is not None]
    return tuple(numbers) if len(numbers) == 3 else ()


def _number(cell: str) -> float | None:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return None
