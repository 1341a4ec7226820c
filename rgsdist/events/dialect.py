"""Find a text table's header and separator in its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from rgsdist.model.errors import InputError

Kind = Literal["number", "integer", "truth", "text"]

GAPS = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "None")
TRUTHS = {"true": 1.0, "false": 0.0}
COMMENT = r"#(?!N/A|DIV/0!|VALUE!|REF!|NUM!|NAME\?|NULL!)"  # but not a spreadsheet's error
_SEPARATORS = ("\t", ";", ",", "|", " ")  # a blank stands for any run of blanks and tabs
_LINES = 200  # besides blank ones and comments
_NUMBER = re.compile(r"[-+]?((\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?|nan|inf|infinity)", re.I)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_NUMERAL = re.compile(r"[-+\u2212(]?[$€£]?\d[\d.,' \xa0\u202f]*[%)-]?")  # meant as a number
_UNIT = re.compile(r"|-+|\[.*\]|\(.*\)|[kMGT]eV.*|rad|[mc]m|ns|[pf]b|%")
_DECLARATION = re.compile(r"sep=.", re.I)  # a first line that spreadsheets understand


class NotATable(InputError):
    pass


@dataclass(frozen=True, slots=True)
class Dialect:
    separator: str
    decimal: str
    names: tuple[str, ...]  # empty for a column that has none
    kinds: tuple[Kind, ...]
    start: int  # the byte after the header


def find_dialect(head: bytes, *, whole: bool) -> Dialect:
    """The header is the last line of names above the numbers. `whole` says that no more follows."""
    if b"\0" in head:
        raise NotATable(
            "it is not a ROOT file, a Parquet file or a table in UTF-8 text. "
            "Name a file of events, or save the table as CSV in UTF-8."
        )
    raw = head.splitlines(keepends=True)[: None if whole else -1]
    filled = (number for number, line in enumerate(raw) if line.strip()[:1] not in b"#")
    raw = raw[: next(islice(filled, _LINES, None), None)]
    lines = [line.decode("utf-8-sig", "replace").strip("\r\n") for line in raw]
    present = [mark for mark in _SEPARATORS if mark == " " or any(mark in line for line in lines)]
    fits = [fit for separator in present if (fit := _fit(lines, separator))]
    if not fits:
        raise NotATable(
            "it is not a ROOT file, a Parquet file or a table with a line of column names above "
            "its numbers. Add that line. If it lists files, name it under `files_from`."
        )
    _, separator, header, names, rows = max(fits, key=lambda fit: fit[0])
    if twice := [name for name, count in Counter(filter(None, names)).items() if count > 1]:
        raise InputError(f"line {header + 1}: two columns are named {twice[0]!r}. Rename one.")
    columns = list(zip(*rows, strict=True)) or [()] * len(names)
    kinds = tuple(map(_kind, columns))
    cells = [c for kind, cells in zip(kinds, columns, strict=True) if kind != "text" for c in cells]
    start = sum(map(len, raw[: header + 1]))
    return Dialect(separator, _decimal(cells, separator), tuple(names), kinds, start)


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = " ".join(line.split())
    cells = line.split(separator)
    if '"' in line:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _fit(lines: Sequence[str], separator: str) -> tuple | None:
    """How well a separator explains the lines, and the header and rows that it gives."""
    table: dict[int, list[str]] = {}
    comments: dict[int, list[str]] = {}
    for number, line in enumerate(lines):
        if _DECLARATION.fullmatch(line) or not line.strip(" \t" + separator):
            continue
        commented = re.match(COMMENT, line.lstrip())
        cells = _split(line.lstrip(" \t#") if commented else line, separator)
        (comments if commented else table)[number] = cells
    numeric = {n: cells for n, cells in table.items() if any(map(_NUMBER.fullmatch, cells))}
    if not numeric:  # a header alone
        names = next(iter(table.values()), [""])
        alone = len(table) == 1 and all(re.fullmatch(r"[\w.]*", name) for name in names)
        return ((0, len(names)), separator, min(table), names, []) if alone and names[1:] else None
    widths = Counter(map(len, numeric.values()))
    width = max(widths, key=lambda width: (widths[width], width))
    rows = {number: cells for number, cells in numeric.items() if len(cells) == width}
    # A title may hold a number, and a name may be one, but a row of events is mostly numbers.
    counts = {number: sum(map(bool, map(_NUMBER.fullmatch, row))) for number, row in rows.items()}
    usual = sorted(counts.values())[len(counts) // 2]
    first = min(number for number, count in counts.items() if 2 * count > usual)
    for candidates in table, comments:  # `numpy.savetxt` writes the header as a comment
        above = [n for n, cells in candidates.items() if n < first and len(cells) == width]
        if above := [n for n in above if _is_header(candidates[n])]:
            names, header = candidates[max(above)], max(above)
            if header + 1 < first and all(map(_UNIT.fullmatch, table.get(header + 1, "?"))):
                header += 1  # a row of units
            below = [cells for n, cells in table.items() if n > header and len(cells) == width]
            if 2 * len(below) >= sum(number > header for number in table):  # or it is prose
                return (len(rows), width), separator, header, names, below
    return None


def _is_header(cells: Sequence[str]) -> bool:
    names = [cell for cell in cells if cell not in GAPS and not _NUMBER.fullmatch(cell)]
    return 2 * len(names) >= len(cells) and not all(map(_UNIT.fullmatch, cells))


def _kind(column: Sequence[str]) -> Kind:
    """By the majority, so that a mistyped number is an error, and not a column of text."""
    cells = [cell for cell in column if cell not in GAPS]
    if cells and all(cell.lower() in TRUTHS for cell in cells):
        return "truth"
    numbers = [cell for cell in cells if _NUMBER.fullmatch(cell) or _NUMERAL.fullmatch(cell)]
    if 2 * len(numbers) < len(cells):
        return "text"
    whole = all(re.fullmatch(r"-?\d{1,19}", cell) for cell in column)
    largest = max((abs(int(cell)) for cell in column), default=0) if whole else 0
    return "integer" if 2**50 < largest < 2**63 else "number"  # a double would not be exact


def _decimal(cells: Sequence[str], separator: str) -> str:
    numbers = [cell for cell in cells if _NUMBER.fullmatch(cell)]
    commas = [cell for cell in numbers if "," in cell]
    points = [cell for cell in numbers if "." in cell]
    comma = len(commas) >= len(points) and bool(commas or separator == ";")
    marked = commas if comma else points * (separator == ";")
    if marked and all(map(_THOUSANDS.fullmatch, marked)):
        raise InputError(
            f"the mark in {marked[0]!r} may be for decimals or for thousands. Save the table "
            "with commas between its cells, decimal points, and no separators of thousands."
        )
    return "," if comma else "."
