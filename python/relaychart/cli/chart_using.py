"""`relaychart chart encode`, `score` and `plot`."""

import json
from argparse import Namespace
from pathlib import Path

import numpy as np

from relaychart.chart import Chart, Estimate, estimating
from relaychart.chart.csi.timeline import walks
from relaychart.chart.encoder import Lookup
from relaychart.chart.retune import ROWS
from relaychart.chart.tracking import Tracker
from relaychart.cli import chart_summary
from relaychart.cli.chart_inputs import load_chart, open_files, parts, say, spare_inputs
from relaychart.displays.scene import Placed, Room
from relaychart.errors import UserError
from relaychart.files import points as point_files
from relaychart.files.csi import CsiFile
from relaychart.files.outputs import claim
from relaychart.files.survey import check_metres
from relaychart.sim.site.survey import open_site

MAX_JUDGED_ROWS = 10_000  # for `score` and `plot`
MAX_RETUNES = 16  # Of more recordings than this, a retune is looked for in all at once.


def encode(args: Namespace) -> None:
    spare_inputs(args)
    output = point_files.claim_points(args.out, args.overwrite)
    chart = load_chart(args.model, args.calibration)
    source = open_files(args, chart)
    points, radius, match = _estimate(chart, source, np.arange(len(source)), args.track)
    point_files.write_points(output, points, source.t, match, radius, source.transmitters)
    lost = f" ({np.isinf(radius).sum():,} fit no known place)" * bool(np.isinf(radius).any())
    print(
        f"saved {args.out}: {len(points):,} points, of which {np.isnan(points[:, 0]).sum():,} are NaN{lost}"
    )


def score(args: Namespace) -> None:
    if args.plot:
        claim(args.plot, "overwrite")
    placed, _ = _judged(args, need_positions=True)
    scores = chart_summary.scores(placed)
    if args.plot:
        chart_summary.save_error_plot(args.plot, placed)
        say(f"saved {args.plot}")
    print(json.dumps(scores) if args.json else chart_summary.describe_scores(scores))


def plot(args: Namespace) -> None:
    claim(args.out, "overwrite")
    room = Room.of_site(open_site(args.site)) if args.site else None
    placed, chart = _judged(args, need_positions=False)
    if room and chart and not placed.in_metres:
        raise UserError(f"{args.model} has a frame of its own, not the site's: fit it with --site or --known")
    if chart and chart.geometry and placed.in_metres and not room:
        room = Room.of_chart(chart)
    chart_summary.save_plot(args.out, placed._replace(in_metres=placed.in_metres or bool(room)), room)
    print(f"saved {args.out}")


def _judged(args: Namespace, need_positions: bool) -> tuple[Placed, Chart | None]:
    """The points of an even sample of the rows, from a model or from a file of points."""
    from_points = Path(args.model).suffix.lower() in point_files.SUFFIXES
    if from_points and (args.calibration or args.track):
        raise UserError(f"--calibration and --track apply to a model, and {args.model} holds points")
    chart = None if from_points else load_chart(args.model, args.calibration)
    source = open_files(args, chart)
    if need_positions and source.pos is None:
        quality = f"; without any, the label-free quality is {chart.report.quality:.2f}" if chart else ""
        raise UserError(f"{source.name} has no true positions: name them with --pos-var{quality}")
    every = rows = np.arange(len(source))
    if source.pos is not None:
        check_metres(source.name, source.pos)
        rows = np.flatnonzero(np.isfinite(source.pos).all(axis=1))
    if len(rows) > MAX_JUDGED_ROWS:
        say(f"using {MAX_JUDGED_ROWS:,} of {len(rows):,} rows")
        rows = rows[np.linspace(0, len(rows) - 1, MAX_JUDGED_ROWS).astype(int)]
    if chart is None:
        points, radius = point_files.points_by_row(args.model, len(source), source.t)[rows], None
    elif args.track:  # A track needs the rows between those that are judged.
        points, radius, _ = (each[rows] for each in _estimate(chart, source, every, track=True))
    else:
        points, radius, _ = _estimate(chart, source, rows, track=False)
    pos, t, senders = (
        None if each is None else each[rows] for each in (source.pos, source.t, source.transmitters)
    )
    return Placed(points, pos, t, chart is not None and chart.report.units == "m", radius, senders), chart


def _estimate(chart: Chart, source: CsiFile, rows: np.ndarray, track: bool) -> Estimate:
    if not track:
        return estimating.each_alone(_look_up(chart, source, rows), chart.accuracy)
    estimating.trackable(chart.accuracy)
    t, names = source.times()[rows], walks(len(source), source.segments, source.transmitters)[rows]
    order = np.lexsort((t, names))
    found = Lookup(*(each[order] for each in _look_up(chart, source, rows)))
    tracked = estimating.tracked(found, chart.accuracy, Tracker(), t[order], names[order].tolist())
    return Estimate(*(each[np.argsort(order)] for each in tracked))


def _look_up(chart: Chart, source: CsiFile, rows: np.ndarray) -> Lookup:
    """Each recording in the antenna phases that it shows."""
    recording = np.unique(walks(len(source), source.segments, None)[rows], return_inverse=True)[1]
    recording *= recording.max(initial=0) < MAX_RETUNES
    order, pieces = np.argsort(recording, kind="stable"), []
    for own in np.split(rows[order], np.flatnonzero(np.diff(recording[order])) + 1):
        phases = chart.retuned(source[own[:: 1 + len(own) // ROWS]])
        if phases is not None:
            say(f"note: rows {own[0]:,} to {own[-1]:,} are from a retuned radio, whose phases were found")
        tuned = chart if phases is None else chart.calibrated(phases)
        pieces += [tuned.look_up(source[own[part]]) for part in parts("encoding", source, len(own))]
    if not pieces:
        raise UserError(f"{source.name} has no row with a true position")
    found = Lookup(*(np.concatenate(each)[np.argsort(order)] for each in zip(*pieces, strict=True)))
    if warning := chart.mismatch(found.match):
        say(f"warning: {warning}")
    return found
