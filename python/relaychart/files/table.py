"""Times and positions in a CSV, as people type it or a spreadsheet saves it."""

import csv
import re
import unicodedata
from datetime import datetime
from itertools import zip_longest
from pathlib import Path

import charset_normalizer
import numpy as np

from relaychart.errors import UserError
from relaychart.files import limits
from relaychart.files.outputs import StrPath

_DELIMITERS = ("\t", ";", ",", "|", " ")
_COLUMNS = {"t": "time", "time": "time", "timestamp": "time", "x": "x", "y": "y", "z": "z"}
_SECONDS = {"": 1.0, "s": 1.0, "sec": 1.0, "seconds": 1.0, "ms": 1e-3, "min": 60.0}
_METRES = {"": 1.0, "m": 1.0, "metres": 1.0, "meters": 1.0, "cm": 1e-2, "mm": 1e-3, "km": 1e3, "ft": 0.3048}
_TITLE = re.compile(r"[#%\s]*(?:pos[\s_]?)?(timestamp|time|t|x|y|z)(?:[\s_(\[/]+(?:in )?(\w*)[)\]]?)?")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)
_DOUBTFUL = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_DEGREES = re.compile(r"(lat|latitude|lon|lng|long|longitude)\b", re.IGNORECASE)
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]$|N/A$|#+$)")  # but not a spreadsheet's #N/A, #REF! or ####
_CLOCK = re.compile(r"(\d+):([0-5]\d):([0-5]\d(?:[.,]\d+)?)")

Row = tuple[int, list[str]]  # line number and cells


def read_table(path: StrPath, allow_nan: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """The line numbers [n] and values [n, 3 or 4] of time in seconds, and x, y and perhaps z in metres.

    With `allow_nan`, an empty cell or "nan" is NaN. Otherwise a line with no position is skipped.
    """
    name = str(path)
    limits.check_size(name, Path(path).stat().st_size, limits.MAX_TEXT_BYTES)
    text = charset_normalizer.from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    lines = unicodedata.normalize("NFKC", str(text or "")).replace("\u2212", "-").splitlines()
    try:
        tables = [_split(lines, delimiter) for delimiter in _DELIMITERS]
    except csv.Error as error:
        raise UserError(f"{name} is not a CSV file ({error})") from error
    columns, rows = _find_table(name, tables)
    cells = [(line, [row[i] if i < len(row) else "" for i, _ in columns]) for line, row in rows]
    cells = [(line, row) for line, row in cells if allow_nan or any(row[1:])]
    if not cells:
        raise UserError(f"{name} has no line with a time, x and y")
    decimal = _decimal_mark(name, cells)
    values = np.array([_parse_row(f"{name}, line {line}", row, decimal, allow_nan) for line, row in cells])
    return np.array([line for line, _ in cells]), values * [scale for _, scale in columns]


def _split(lines: list[str], delimiter: str) -> list[Row]:
    reader = csv.reader(
        (f"{line.strip(' ')}\n" for line in lines), delimiter=delimiter, skipinitialspace=True
    )
    rows = [(reader.line_num, [cell.strip().strip("'") for cell in row]) for row in reader]
    return [(line, row) for line, row in rows if any(row)]


def _find_table(name: str, tables: list[list[Row]]) -> tuple[list[tuple[int, float]], list[Row]]:
    """The (index, scale) of the columns time, x, y and z, and the rows of data. One table a delimiter."""

    def data(rows: list[Row]) -> list[Row]:
        return [(line, row) for line, row in rows if not _COMMENT.match(row[0])]

    for table in tables:
        for place, (line, row) in enumerate(table):
            if columns := _header(f"{name}, line {line}", row):
                rows = [(number, cells) for number, cells in data(table[place + 1 :]) if cells != row]
                if rows and not re.search(r"\d", "".join(rows[0][1])):  # a line of units
                    number, units = rows.pop(0)
                    titles = (
                        f"{title} {unit.strip('-')}".strip()
                        for title, unit in zip_longest(row, units, fillvalue="")
                    )
                    columns = _header(f"{name}, line {number}", list(titles)) or columns
                for number, cells in rows:
                    if any(re.fullmatch(r"[-+.\d]+", cell) for cell in cells[len(row) :]):
                        raise UserError(
                            f"{name}, line {number} has more cells than the header: if a comma is its "
                            "decimal mark, separate the columns with semicolons"
                        )
                return columns, rows
    for table in tables:
        if any(sum(bool(_DEGREES.match(cell)) for cell in row) > 1 for _, row in table):
            raise UserError(
                f"{name} has longitude and latitude: convert them to x and y in metres, as in UTM"
            )
    for table in tables:
        rows = data(table)
        widths = [sum(map(bool, row)) for _, row in rows]
        if rows and min(widths) >= 3:
            if len(set(widths)) > 1 or widths[0] > 3 or not re.search(r"\d", rows[0][1][0]):
                break
            return [(0, 1.0), (1, 1.0), (2, 1.0)], rows
    raise UserError(
        f"{name} needs a header line that names the columns time, x and y, or just those three on each line"
    )


def _header(where: str, row: list[str]) -> list[tuple[int, float]] | None:
    titles = [(index, _TITLE.fullmatch(cell.lower())) for index, cell in enumerate(row)]
    found = [(_COLUMNS[title[1]], index, title[2] or "") for index, title in titles if title]
    if not {"time", "x", "y"} <= {column for column, _, _ in found}:
        return None
    columns = []
    for wanted in ("time", "x", "y", "z"):
        units = _SECONDS if wanted == "time" else _METRES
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
