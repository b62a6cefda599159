"""What each subcommand of `relaychart chart` does. Results go to stdout, and all else to stderr."""

import json
import sys
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import fields, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from relaychart.chart import Chart
from relaychart.chart.calibration import load_phases, measure_phases, save_phases
from relaychart.chart.csi.cleanup import usable_rows
from relaychart.chart.csi.subcarriers import dead_subcarriers, in_fft_order
from relaychart.chart.csi.timeline import timeline, too_coarse
from relaychart.chart.reduction import Reduction
from relaychart.cli import chart_summary
from relaychart.errors import UserError
from relaychart.files import points as point_files
from relaychart.files.csi import CsiFile
from relaychart.files.outputs import Output, claim
from relaychart.files.readers import ReadOptions, open_csi
from relaychart.files.survey import Survey, check_metres, read_survey

MAX_UNREDUCED = 256  # subcarriers that `fit` keeps as they are, unless told otherwise
MAX_JUDGED_ROWS = 10_000  # for `score` and `plot`


def info(args: Namespace) -> None:
    source = _open(args)
    mask = _live_subcarriers(source)
    fft_order = in_fft_order(np.where(mask, source.sample(), 0))
    facts = chart_summary.file_facts(source, mask, _usable_rows(source, mask), fft_order)
    print(json.dumps(facts) if args.json else chart_summary.describe_file(facts))


def fit(args: Namespace) -> None:
    output = _claim(args)
    if args.keep and args.reduce == "none":
        raise UserError("--keep doesn't go with --reduce none")
    survey = read_survey(args.known) if args.known else None
    if survey and survey.pos.shape[1] < args.dims:
        raise UserError(f"{args.known} needs a column z for a chart of 3 dimensions")
    source = _open(args)
    t = source.times()
    if fault := too_coarse(t, source.segments):
        raise UserError(f"in {source.name}, {fault}: give --rate, in rows a second")
    mask = _live_subcarriers(source, args.ignore)
    reduction = _reduction(source, mask, args)
    known = _known(survey, source, mask)[:, : args.dims] if survey else None
    _say(str(source), chart_summary.describe_reduction(reduction))
    with _progress("fitting", len(source)) as progress:
        chart = Chart.fit(
            source,  # type: ignore[arg-type]
            t,
            recipe=args.recipe,
            dims=args.dims,
            known=known,
            segments=source.segments,
            groups=source.groups,
            mask=reduction.mask if reduction else mask,
            reduction=reduction,
            seed=args.seed,
            progress=progress.update,
        )
    chart.save(output)
    if survey and known is not None:
        for line in survey.lines_of(known[list(chart.report.left_out)]):
            _say(f"warning: {args.known}, line {line}: this point is far from the walk, and was left out")
    print(f"{chart.report}\nsaved {args.out}")


def encode(args: Namespace) -> None:
    _spare_inputs(args)
    output = point_files.claim_points(args.out, args.overwrite)
    chart = _load_chart(args)
    source = _open(args, chart)
    points, match = _locate(chart, source, np.arange(len(source)))
    point_files.write_points(output, points, source.t, match)
    print(f"saved {args.out}: {len(points):,} points, of which {np.isnan(points[:, 0]).sum():,} are NaN")


def score(args: Namespace) -> None:
    judged = _judged(args, need_positions=True)
    assert judged.pos is not None
    scores = chart_summary.scores(judged.points, judged.pos, judged.in_metres)
    print(json.dumps(scores) if args.json else chart_summary.describe_scores(scores))


def plot(args: Namespace) -> None:
    claim(args.out, "overwrite")
    judged = _judged(args, need_positions=False)
    chart_summary.save_plot(args.out, *judged)
    print(f"saved {args.out}")


def calibrate(args: Namespace) -> None:
    def steady_rows(source: CsiFile) -> np.ndarray:
        return np.where(_live_subcarriers(source), source.sample(), 0)

    output = _claim(args)
    today = _open(args)
    reference = None
    if args.reference:
        options = replace(_options(args), antennas=today.shape[1], subcarriers=today.shape[2])
        reference = steady_rows(open_csi(args.reference, options))
    phases = measure_phases(steady_rows(today), reference)
    save_phases(output, phases)
    print("phases (degrees):", *(f"{round(phase):d}" for phase in np.degrees(phases)))
    print(f"saved {args.out}")


class _Judged(NamedTuple):
    points: np.ndarray
    pos: np.ndarray | None
    t: np.ndarray | None
    in_metres: bool


def _judged(args: Namespace, need_positions: bool) -> _Judged:
    """The points of an even sample of the rows, from a model or from a file of points."""
    from_points = Path(args.model).suffix.lower() in point_files.SUFFIXES
    if from_points and args.calibration:
        raise UserError(f"--calibration applies to a model, and {args.model} holds points")
    chart = None if from_points else _load_chart(args)
    source = _open(args, chart)
    if need_positions and source.pos is None:
        quality = f"; without any, the label-free quality is {chart.report.quality:.2f}" if chart else ""
        raise UserError(f"{source.name} has no true positions: name them with --pos-var{quality}")
    if source.pos is not None:
        check_metres(source.name, source.pos)
    rows = (
        np.arange(len(source)) if source.pos is None else np.flatnonzero(np.isfinite(source.pos).all(axis=1))
    )
    if len(rows) > MAX_JUDGED_ROWS:
        _say(f"using {MAX_JUDGED_ROWS:,} of {len(rows):,} rows")
        rows = rows[np.linspace(0, len(rows) - 1, MAX_JUDGED_ROWS).astype(int)]
    if chart:
        points, _ = _locate(chart, source, rows)
    else:
        points = point_files.points_by_row(args.model, len(source), source.t)[rows]
    pos, t = (None if column is None else column[rows] for column in (source.pos, source.t))
    return _Judged(points, pos, t, chart is not None and chart.report.units == "m")


def _locate(chart: Chart, source: CsiFile, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    points, match = np.empty((len(rows), chart.dims)), np.empty(len(rows), np.float32)
    for part in _parts("encoding", source, len(rows)):
        points[part], match[part] = chart.locate(source[rows[part]])
    if warning := chart.mismatch(match):
        _say(f"warning: {warning}")
    return points, match


def _options(args: Namespace) -> ReadOptions:
    return ReadOptions(**{field.name: getattr(args, field.name, None) for field in fields(ReadOptions)})


def _open(args: Namespace, chart: Chart | None = None) -> CsiFile:
    options = _options(args)
    if chart:
        width = chart.reduction.subcarriers_in if chart.reduction else chart.subcarriers
        options = replace(options, antennas=chart.antennas, subcarriers=width)
    return open_csi(args.files, options)


def _load_chart(args: Namespace) -> Chart:
    chart = Chart.load(args.model)
    return chart.calibrated(load_phases(args.calibration)) if args.calibration else chart


def _live_subcarriers(source: CsiFile, ignored: list[int] | None = None) -> np.ndarray:
    """[subcarriers] False for those that the file marks, the user names, or that prove dead."""
    mask = np.ones(source.shape[2], bool) if source.mask is None else source.mask.copy()
    if ignored and max(ignored) >= len(mask):
        raise UserError(f"--ignore names subcarrier {max(ignored)}, and they run from 0 to {len(mask) - 1}")
    mask[ignored or []] = False
    if not mask.any():
        raise UserError(f"every subcarrier of {source.name} is ignored or marked as invalid")
    dead = dead_subcarriers(source.sample()[:, :, mask])
    if not dead.all():
        mask[mask] = ~dead
    return mask


def _usable_rows(source: CsiFile, mask: np.ndarray) -> np.ndarray:
    used = None if mask.all() else mask
    return np.concatenate(
        [usable_rows(source[part], used) for part in _parts("reading", source, len(source))]
    )


def _known(survey: Survey, source: CsiFile, mask: np.ndarray) -> np.ndarray:
    # The fit's own segments, since a clock that restarts within a file makes a time ambiguous too.
    line, segments = timeline(len(source), source.t, None, source.segments), np.zeros(len(source), int)
    segments[line.order] = line.segment
    return survey.known(source.times(), _usable_rows(source, mask), segments)


def _reduction(source: CsiFile, mask: np.ndarray, args: Namespace) -> Reduction | None:
    width = source.shape[2]
    if args.reduce != "none" and (args.reduce or args.keep or width > MAX_UNREDUCED):
        reduction = Reduction.fit(source.sample(), args.keep, args.reduce or "delay", mask, args.fft_order)
        if reduction.subcarriers_out < width:
            return reduction
    # Averages of one subcarrier each only put them in order.
    return Reduction.fit(source[:0], width, "average", mask, fft_order=True) if args.fft_order else None


def _claim(args: Namespace) -> Output:
    _spare_inputs(args)
    if Path(args.out).is_file() and not args.overwrite:
        raise UserError(f"{args.out} already exists: choose another name, or pass --overwrite")
    return Output(args.out, "overwrite" if args.overwrite else "refuse")


def _spare_inputs(args: Namespace) -> None:
    others = (getattr(args, name, None) for name in ("model", "known", "reference", "calibration", "offsets"))
    for path in map(Path, filter(None, [*args.files, *others])):
        if path.exists() and Path(args.out).exists() and path.samefile(args.out):
            raise UserError(f"--out {args.out} is one of the inputs")


def _parts(task: str, source: CsiFile, rows: int) -> Iterator[slice]:
    with _progress(task, rows) as progress:
        for start in range(0, rows, source.rows_a_chunk):
            yield slice(start, start + source.rows_a_chunk)
            progress.update(min(source.rows_a_chunk, rows - start))


def _progress(task: str, rows: int) -> tqdm:
    return tqdm(total=rows, desc=task, unit=" rows", delay=1, leave=False)


def _say(*lines: str | None) -> None:
    for line in filter(None, lines):
        print(line, file=sys.stderr)
