"""Times and positions in a CSV, as people type it or a spreadsheet saves it."""

import csv
import re
import unicodedata
from collections.abc import Iterator
from datetime import datetime
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np

from relaychart.errors import UserError
from relaychart.files import limits
from relaychart.files.outputs import StrPath
from relaychart.files.text import decoded
from relaychart.files.time_units import SECONDS_IN

_DELIMITERS = "\t;|, "  # A comma may be a decimal mark, and a space may pad, so those come last.
_BLANK = _DELIMITERS + '"'
_MOST_TITLE_LINES = 200
_SNIFFED_LINES, _SNIFFED_CHARACTERS = 20, 2000
_COLUMNS = {"t": "time", "time": "time", "timestamp": "time", "x": "x", "y": "y", "z": "z"}
_SECONDS = {"": 1.0} | SECONDS_IN
METRES_IN = dict.fromkeys(("", "m", "metre", "metres", "meter", "meters"), 1.0)
METRES_IN |= {"cm": 1e-2, "mm": 1e-3, "km": 1e3, "ft": 0.3048}
_TITLE = re.compile(r"[#%\s]*(?:pos[\s_]?)?(timestamp|time|t|x|y|z)(?:[\s_(\[/]+(?:in )?(\w*)[)\]]?)?")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)
_DOUBTFUL = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_DEGREES = re.compile(r"(lat|latitude|lon|lng|long|longitude)\b", re.IGNORECASE)
# A line that starts with #, but not with a spreadsheet's #N/A, #REF! or ####.
_COMMENT = re.compile(r'"?#(?![A-Z/0]+[!?]|N/A|#+[\t;|,])')
_CLOCK = re.compile(r"(\d+):([0-5]\d):([0-5]\d(?:[.,]\d+)?)")

Line = tuple[int, str]  # with its number
Row = tuple[int, list[str]]  # line number and cells


class _Table(NamedTuple):
    delimiter: str
    width: int  # cells in the header
    columns: list[tuple[int, float]]  # the (index, scale) of time, x, y and perhaps z
    body: list[Line]


def read_table(
    path: StrPath, allow_nan: bool = False, most_bytes: int = limits.MAX_TEXT_BYTES
) -> tuple[np.ndarray, np.ndarray]:
    """The line numbers [n] and values [n, 3 or 4] of time in seconds, and x, y and perhaps z in metres.

    With `allow_nan`, an empty cell or "nan" is NaN. Otherwise a line with no position is skipped.
    """
    name = str(path)
    limits.check_size(name, Path(path).stat().st_size, most_bytes)
    text = unicodedata.normalize("NFKC", decoded(Path(path).read_bytes())).replace("\u2212", "-")
    lines = [
        (number, line.strip(" ")) for number, line in enumerate(text.splitlines(), 1) if line.strip(_BLANK)
    ]
    try:
        table = _find_table(name, lines)
        numbers, values = _plain_numbers(table, allow_nan) or _typed_numbers(name, table, allow_nan)
    except csv.Error as error:
        raise UserError(f"{name} is not a CSV file ({error})") from error
    return numbers, values * [scale for _, scale in table.columns]


def _delimiter(lines: list[str]) -> str | None:
    sample = "\n".join(line[:_SNIFFED_CHARACTERS] for line in lines)
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_DELIMITERS)
    try:
        return sniffer.sniff(re.sub(" +", " ", sample), _DELIMITERS).delimiter
    except csv.Error:
        return None


def _rows(lines: list[Line], delimiter: str) -> Iterator[Row]:
    reader = csv.reader((f"{line}\n" for _, line in lines), delimiter=delimiter, skipinitialspace=True)
    for row in reader:  # A quoted cell may take several lines.
        yield lines[reader.line_num - 1][0], [cell.strip().strip("'") for cell in row]


def _cells(line: str, delimiter: str) -> list[str]:
    return next(_rows([(0, line)], delimiter))[1]


def _find_table(name: str, lines: list[Line]) -> _Table:
    for place, (number, line) in enumerate(lines[:_MOST_TITLE_LINES]):
        delimiter = _delimiter([line])
        titles = _cells(line, delimiter) if delimiter else []
        if delimiter and (columns := _header(f"{name}, line {number}", titles)):
            body = [each for each in lines[place + 1 :] if each[1] != line and not _COMMENT.match(each[1])]
            if body and not re.search(r"\d|nan", body[0][1], re.IGNORECASE):  # a line of units
                number, units = body.pop(0)
                pairs = zip_longest(titles, _cells(units, delimiter), fillvalue="")
                with_units = [f"{title} {unit.strip('-')}".strip() for title, unit in pairs]
                columns = _header(f"{name}, line {number}", with_units) or columns
            return _Table(delimiter, len(titles), columns, body)
        if sum(bool(_DEGREES.match(title)) for title in titles) > 1:
            raise UserError(
                f"{name} has longitude and latitude: convert them to x and y in metres, as in UTM"
            )
    body = [each for each in lines if not _COMMENT.match(each[1])]
    delimiter = _delimiter([line for _, line in body[:_SNIFFED_LINES]])
    rows = [_cells(line, delimiter) for _, line in body] if delimiter else []
    if delimiter and re.search(r"\d", rows[0][0]) and all(sum(map(bool, row)) == 3 for row in rows):
        return _Table(delimiter, 3, [(0, 1.0), (1, 1.0), (2, 1.0)], body)
    raise UserError(
        f"{name} needs a header line that names the columns time, x and y, or just those three on each line"
    )


def _plain_numbers(table: _Table, allow_nan: bool) -> tuple[np.ndarray, np.ndarray] | None:
    """A program's output may have millions of lines. None unless all are as a program writes them."""
    lines, used = [line for _, line in table.body], [index for index, _ in table.columns]
    if not lines or any(line.count(table.delimiter) != table.width - 1 for line in lines):
        return None
    try:
        values = np.loadtxt(lines, comments=None, delimiter=table.delimiter, usecols=used, ndmin=2)
    except ValueError:
        return None
    sound = np.isfinite(values) | (np.isnan(values) & allow_nan)
    return (np.array([number for number, _ in table.body]), values) if sound.all() else None


def _typed_numbers(name: str, table: _Table, allow_nan: bool) -> tuple[np.ndarray, np.ndarray]:
    rows = []
    for number, cells in _rows(table.body, table.delimiter):
        if any(re.fullmatch(r"[-+.\d]+", cell) for cell in cells[table.width :]):
            raise UserError(
                f"{name}, line {number} has more cells than the header: if a comma is its "
                "decimal mark, separate the columns with semicolons"
            )
        row = [cells[index] if index < len(cells) else "" for index, _ in table.columns]
        if allow_nan or any(row[1:]):
            rows.append((number, row))
    if not rows:
        raise UserError(f"{name} has no line with a time, x and y")
    decimal = _decimal_mark(name, rows)
    values = [_parse_row(f"{name}, line {number}", row, decimal, allow_nan) for number, row in rows]
    return np.array([number for number, _ in rows]), np.array(values)


def _header(where: str, row: list[str]) -> list[tuple[int, float]] | None:
    titles = [(index, _TITLE.fullmatch(cell.lower())) for index, cell in enumerate(row)]
    found = [(_COLUMNS[title[1]], index, title[2] or "") for index, title in titles if title]
    if not {"time", "x", "y"} <= {column for column, _, _ in found}:
        return None
    columns = []
    for wanted in ("time", "x", "y", "z"):
        units = _SECONDS if wanted == "time" else METRES_IN
        named = [(index, unit) for column, index, unit in found if column == wanted]
        understood = [(index, units[unit]) for index, unit in named if unit in units]
        if len(understood) > 1:
            raise UserError(f"{where}: more than one column is called {wanted}")
        if named and not understood and wanted != "z":
            raise UserError(
                f"{where}: the unit of {row[named[0][0]]!r} is none of {', '.join(filter(None, units))}"
            )
        columns += understood
    return columns


def _decimal_mark(name: str, rows: list[Row]) -> str:
    """ "." or ",", as the values that leave no doubt have it.

    In 1,234 the comma may be the decimal mark or group thousands. It groups only in a column that has a value
    such as 1,234.5 to show it, since a logger's times and typed positions can follow different customs.
    """
    marks, doubtful, grouping_columns = set(), [], set()
    for line, row in rows:
        for column, cell in enumerate(row):
            found = re.findall("[.,]", cell) if re.fullmatch(r"[-+\d.,' eE]+", cell) else []
            if _DOUBTFUL.fullmatch(cell):
                doubtful.append((line, column, cell))
            elif len(found) == 1:
                marks.add(found[0])
            elif found:
                grouping_columns.add(column)
                marks.add("." if found[0] == "," else ",")
    decimal = "," if marks == {","} else "."
    for line, column, cell in doubtful:
        if decimal not in cell and column not in grouping_columns:
            raise UserError(
                f"{name}, line {line}: {cell} may be a fraction or a thousand times more; "
                "write every number with a decimal point and no thousands separator"
            )
    return decimal


def _parse_row(where: str, row: list[str], decimal: str, allow_nan: bool) -> list[float]:
    return [
        np.nan if allow_nan and cell.lower() in ("", "nan") else parse(where, cell, decimal)
        for parse, cell in zip([_time, _number, _number, _number], row, strict=False)
    ]


def _time(where: str, cell: str, decimal: str) -> float:
    if clock := _CLOCK.fullmatch(cell):
        return 3600 * int(clock[1]) + 60 * int(clock[2]) + float(clock[3].replace(",", "."))
    if ":" not in cell:
        return _number(where, cell, decimal)
    try:
        moment = datetime.fromisoformat(cell.replace("Z", "+00:00"))
    except ValueError:
        moment = None
    if moment is None or moment.tzinfo is None:
        raise UserError(
            f"{where}: the time {cell!r} is ambiguous; write seconds, h:mm:ss, "
            "or a date with its zone, as in 2024-05-17T09:30:00+02:00"
        )
    return moment.timestamp()


def _number(where: str, cell: str, decimal: str) -> float:
    grouping = "[ ',]" if decimal == "." else "[ '.]"
    plain = cell
    if re.fullmatch(rf"[+-]?[1-9]\d{{0,2}}({grouping}\d{{3}})+(\{decimal}\d*)?", cell):
        plain = re.sub(grouping, "", cell)
    plain = plain.replace(decimal, ".")
    if not _NUMBER.fullmatch(plain) or not np.isfinite(float(plain)):
        found = repr(cell) if cell else "an empty cell"
        raise UserError(f"{where}: {found} is not a number with {decimal!r} as its decimal mark")
    return float(plain)
