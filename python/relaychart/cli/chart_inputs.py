"""What the subcommands of `relaychart chart` share. Results go to stdout, and all else to stderr."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from relaychart.chart import Chart
from relaychart.chart.calibration import load_phases
from relaychart.errors import UserError
from relaychart.files.csi import CsiFile
from relaychart.files.readers import ReadOptions, open_csi


def read_options(args: Namespace) -> ReadOptions:
    given: dict[str, Any] = {
        field.name: getattr(args, field.name, field.default) for field in fields(ReadOptions)
    }
    return ReadOptions(**given)


def open_files(args: Namespace, chart: Chart | None = None) -> CsiFile:
    options = read_options(args)
    if chart:
        width = chart.reduction.subcarriers_in if chart.reduction else chart.subcarriers
        options = replace(options, antennas=chart.antennas, subcarriers=width)
    source = open_csi(args.files, options)
    say(*(f"note: {note}" for note in source.notes))
    return source


def load_chart(path: str, calibration: str | None) -> Chart:
    chart = Chart.load(path)
    return chart.calibrated(load_phases(calibration)) if calibration else chart


def spare_inputs(args: Namespace) -> None:
    others = (
        getattr(args, name, None)
        for name in ("model", "known", "reference", "calibration", "offsets", "site")
    )
    for path in map(Path, filter(None, [*args.files, *others])):
        if path.exists() and Path(args.out).exists() and path.samefile(args.out):
            raise UserError(f"--out {args.out} is one of the inputs")


def parts(task: str, source: CsiFile, rows: int) -> Iterator[slice]:
    with progress_bar(task, rows) as progress:
        for start in range(0, rows, source.rows_a_chunk):
            yield slice(start, start + source.rows_a_chunk)
            progress.update(min(source.rows_a_chunk, rows - start))


def progress_bar(task: str, rows: int) -> tqdm:
    return tqdm(total=rows, desc=task, unit=" rows", delay=1, leave=False)


def say(*lines: str | None) -> None:
    for line in filter(None, lines):
        print(line, file=sys.stderr)
