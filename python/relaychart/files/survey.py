"""Surveyed points: a CSV of time, x and y, as people type it or a spreadsheet saves it."""

import csv
import re
import unicodedata
from dataclasses import dataclass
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
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]$|N/A$|#+$)")  # but not a spreadsheet's #N/A, #REF! or ####
_CLOCK = re.compile(r"(\d+):([0-5]\d):([0-5]\d(?:[.,]\d+)?)")

Row = tuple[int, list[str]]  # line number and cells


@dataclass(frozen=True)
class Survey:
    name: str
    lines: np.ndarray  # [n] where each point stands in the file
    t: np.ndarray  # [n] seconds, on the clock of the CSI
    pos: np.ndarray  # [n, 2 or 3] metres

    def known(self, t: np.ndarray, usable: np.ndarray, segments: np.ndarray | None = None) -> np.ndarray:
        """`known` for `Chart.fit`: each point on the usable row that is nearest in time, NaN elsewhere."""
        segments = np.zeros(len(t), int) if segments is None else segments
        rows = np.flatnonzero(usable & np.isfinite(t))
        if not len(rows):
            raise UserError(f"no usable row of CSI has a time, so {self.name} can't be matched")
        rows = rows[np.argsort(t[rows], kind="stable")]
        times = t[rows]
        steps = np.diff(np.unique(times))
        reach = max(1.0, 3 * float(np.median(steps))) if len(steps) else 1.0
        known = np.full((len(t), self.pos.shape[1]), np.nan)
        for line, time, position in zip(self.lines, self.t, self.pos, strict=True):
            where = f"{self.name}, line {line}"
            near = rows[np.searchsorted(times, time - reach) : np.searchsorted(times, time + reach, "right")]
            if not len(near):
                raise UserError(
                    f"{where}: no usable CSI lies within {reach:.3g} s of the time {time:.13g}; "
                    f"the CSI's clock runs from {times[0]:.13g} to {times[-1]:.13g} s"
                )
            if np.ptp(segments[near]):
                raise UserError(
                    f"{where}: more than one recording has the time {time:.13g}; "
                    "give --rate to count time on through all of them"
                )
            row = near[np.argmin(np.abs(t[near] - time))]
            if np.isfinite(known[row]).all() and not np.allclose(known[row], position):
                raise UserError(f"{where}: an earlier line gives the row at {t[row]:.13g} s another position")
            known[row] = position
        return known


def read_survey(path: StrPath) -> Survey:
    """Read time, x, y and perhaps z. A header may reorder them, give units, and add other columns."""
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
    cells = [(line, row) for line, row in cells if any(row[1:])]  # a time with no position is no point
    if not cells:
        raise UserError(f"{name} has no line with a time, x and y")
    decimal = _decimal_mark(name, cells)
    values = np.array([_parse_row(f"{name}, line {line}", row, decimal) for line, row in cells])
    values *= [scale for _, scale in columns]
    return Survey(name, np.array([line for line, _ in cells]), values[:, 0], values[:, 1:])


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
    """ "." or ",". In 1,234 the comma may group thousands, so some other value has to settle it."""
    numbers = [(line, cell) for line, row in rows for cell in row if re.fullmatch(r"[-+\d.,' eE]+", cell)]
    grouped = re.compile(r"[+-]?[1-9]\d{0,2}([.,]\d{3})+")
    marks = {re.findall("[.,]", cell)[-1] for _, cell in numbers if re.search("[.,]", cell) and not (
        grouped.fullmatch(cell) and len(set(re.findall("[.,]", cell))) == 1)}  # fmt: skip
    if marks:
        return "." if "." in marks else ","
    for line, cell in numbers:
        if cell.count(",") == 1:
            raise UserError(
                f"{name}, line {line}: {cell} may be a fraction or a thousand times more; "
                "write it with a decimal point and no thousands separator"
            )
    return "."


def _parse_row(where: str, row: list[str], decimal: str) -> list[float]:
    return [_time(where, row[0], decimal), *(_number(where, cell, decimal) for cell in row[1:])]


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
