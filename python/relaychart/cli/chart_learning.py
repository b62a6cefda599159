"""`relaychart chart info`, `fit` and `calibrate`."""

import json
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from relaychart.chart import Chart, Geometry
from relaychart.chart.calibration import measure_phases, save_phases
from relaychart.chart.csi.cleanup import usable_rows
from relaychart.chart.csi.subcarriers import in_fft_order, live_subcarriers
from relaychart.chart.csi.timeline import timeline, too_coarse, walks
from relaychart.chart.reduction import chosen_reduction
from relaychart.cli import chart_summary
from relaychart.cli.arguments import flag
from relaychart.cli.chart_inputs import (
    load_chart,
    open_files,
    parts,
    progress_bar,
    read_options,
    say,
    spare_inputs,
)
from relaychart.errors import UserError
from relaychart.files.csi import CsiFile
from relaychart.files.outputs import Output
from relaychart.files.readers import open_csi
from relaychart.files.survey import Survey, read_survey
from relaychart.sim.site.survey import open_site

KEPT_BY_A_MODEL = ("site", "groups", "ignore", "fft_order", "reduce", "keep")


def info(args: Namespace) -> None:
    source = open_csi(args.files, read_options(args))
    mask = _live_subcarriers(source)
    fft_order = in_fft_order(np.where(mask, source.sample(), 0))
    facts = chart_summary.file_facts(source, mask, _usable_rows(source, mask), fft_order)
    print(json.dumps(facts) if args.json else chart_summary.describe_file(facts))


def fit(args: Namespace) -> None:
    output, resumed = _claim_model(args)
    if args.keep and args.reduce == "none":
        raise UserError("--keep doesn't go with --reduce none")
    dims = args.dims or (resumed.dims if resumed else 2)
    survey = read_survey(args.known) if args.known else None
    if survey and survey.pos.shape[1] < dims:
        raise UserError(f"{args.known} needs a column z for a chart of 3 dimensions")
    source = open_files(args, resumed)
    known = _known(survey, source, _live_subcarriers(source, args.ignore))[:, :dims] if survey else None
    options = {"resume": resumed} if resumed else _hardware(source, _unignored(source, args.ignore), args)
    chart = _fitted(source, recipe=args.recipe, dims=dims, known=known, seed=args.seed, **options)
    chart.save(output)
    if survey and known is not None:
        for line in survey.lines_of(known[list(chart.report.left_out)]):
            say(f"warning: {args.known}, line {line}: this point is far from the walk, and was left out")
    print(f"{chart.report}\nsaved {args.out}")


def calibrate(args: Namespace) -> None:
    from relaychart.chart.phase_finding import find_phases, geometric_phases

    def steady_rows(source: CsiFile) -> Any:
        return np.where(_live_subcarriers(source), source.sample(), 0)

    output, chart = _claim(args), Chart.load(args.model) if args.model else None
    today = open_files(args, chart)
    if chart:
        phases = find_phases(chart, today, today.t)  # type: ignore[arg-type]
    elif args.site:
        phases = geometric_phases(_fitted(today, **_hardware(today, _unignored(today), args)))
    elif args.reference:
        options = replace(read_options(args), antennas=today.shape[1], subcarriers=today.shape[2])
        phases = measure_phases(steady_rows(today), steady_rows(open_csi(args.reference, options)))
    else:
        phases = measure_phases(steady_rows(today))
    save_phases(output, phases)
    print("phases (degrees):", *(f"{round(phase):d}" for phase in np.degrees(phases)))
    print(f"saved {args.out}")


def _fitted(source: CsiFile, **options: Any) -> Chart:
    t = source.times()
    if fault := too_coarse(t, walks(len(t), source.segments, source.transmitters)):
        raise UserError(f"in {source.name}, {fault}: give --rate, in rows a second")
    say(str(source), chart_summary.describe_reduction(options.get("reduction")))
    with progress_bar("fitting", len(source)) as progress:
        return Chart.fit(source, progress=progress.update, **options)  # type: ignore[arg-type]


def _hardware(source: CsiFile, mask: np.ndarray, args: Namespace) -> dict[str, Any]:
    """The options of `Chart.fit` for the radios. Groups are from --groups, else the site, else the file."""
    reduction = chosen_reduction(source.sample(), mask, args.reduce, args.keep, args.fft_order)
    site, groups = open_site(args.site) if args.site else None, source.groups
    if site and len(site.xyz) != source.shape[1]:
        raise UserError(f"{args.site} has {len(site.xyz)} antennas, but {source}")
    if site and not getattr(args, "groups", None):
        groups = site.groups
    geometry = Geometry.of_site(site, source.shape[2], source.band) if site else None
    return {
        "groups": groups,
        "geometry": geometry,
        "mask": reduction.mask if reduction else mask,
        "reduction": reduction,
    }


def _claim_model(args: Namespace) -> tuple[Output, Chart | None]:
    if not args.resume:
        if args.calibration:
            raise UserError("--calibration needs --resume: a new chart takes the phases as they are")
        return _claim(args), None
    spare_inputs(args)
    if args.overwrite:
        raise UserError("--resume doesn't go with --overwrite")
    for name in filter(vars(args).get, KEPT_BY_A_MODEL):
        raise UserError(f"{flag(name)} doesn't go with --resume: the model keeps its own")
    if not Path(args.out).is_file():
        raise UserError(f"there is no model {args.out} to resume")
    return Output(args.out, "resume"), load_chart(args.out, args.calibration)


def _unignored(source: CsiFile, ignored: list[int] | None = None) -> np.ndarray:
    """[subcarriers] False for those that the file marks or the user names."""
    mask = np.ones(source.shape[2], bool) if source.mask is None else source.mask.copy()
    if ignored and max(ignored) >= len(mask):
        raise UserError(f"--ignore names subcarrier {max(ignored)}, and they run from 0 to {len(mask) - 1}")
    mask[ignored or []] = False
    if not mask.any():
        raise UserError(f"every subcarrier of {source.name} is ignored or marked as invalid")
    return mask


def _live_subcarriers(source: CsiFile, ignored: list[int] | None = None) -> np.ndarray:
    return live_subcarriers(source.sample(), _unignored(source, ignored))


def _usable_rows(source: CsiFile, mask: np.ndarray) -> np.ndarray:
    used = None if mask.all() else mask
    return np.concatenate([usable_rows(source[part], used) for part in parts("reading", source, len(source))])


def _known(survey: Survey, source: CsiFile, mask: np.ndarray) -> np.ndarray:
    # The fit's own segments, since a clock that restarts within a file makes a time ambiguous too.
    numbers = walks(len(source), source.segments, source.transmitters)
    line, segments = timeline(len(source), source.times(), None, numbers), np.zeros(len(source), int)
    segments[line.order] = line.segment
    return survey.known(source.times(), _usable_rows(source, mask), segments)


def _claim(args: Namespace) -> Output:
    spare_inputs(args)
    if Path(args.out).is_file() and not args.overwrite:
        raise UserError(f"{args.out} already exists: choose another name, or pass --overwrite")
    return Output(args.out, "overwrite" if args.overwrite else "refuse")
