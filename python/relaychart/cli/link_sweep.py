"""`relaychart link --test` with several SNRs, schemes or demappers."""

import argparse
from itertools import product

from relaychart.cli.link import SHARED, given_conditions
from relaychart.cli.sweeping import Presenter, Results
from relaychart.displays.link_plots import link_figure
from relaychart.files.profile import load_profile
from relaychart.flowgraphs.link_sweep import LinkPoint, sweep
from relaychart.link.mac.planner import Policy
from relaychart.sim.air import Conditions


def run_sweep(args: argparse.Namespace) -> None:
    profile = load_profile(args.profile).changed(**{name: getattr(args, name) for name in SHARED})
    given, seconds = given_conditions(args), args.seconds or LinkPoint.seconds
    axes = (args.snr or [Conditions.snr_db], args.scheme or ["auto"], args.demapper)
    modes = {name: getattr(args, name) for name in ("mode", "downlink_mode") if getattr(args, name)}
    points = [
        LinkPoint(
            Conditions(snr, **given),
            Policy(scheme, **modes),
            demapper,
            seconds,
            args.warm_up or 0,
            args.seed,
            profile,
        )
        for snr, scheme, demapper in product(*map(dict.fromkeys, axes))
    ]
    title = ", ".join(
        [
            f"{profile.symbol_rate / 1e3:g} kBd",
            *(f"{name} {value}" for name, value in (modes | given).items()),
        ]
    )
    existing = "overwrite" if args.overwrite else "refuse"
    presenter = Presenter(args, "link", table, lambda results: link_figure(results, title), existing)
    presenter.follow(sweep(points, args.jobs, args.cluster), len(points))


def table(results: Results) -> str:
    width = max(len("demapper"), *(len(r["demapper"]) for r in results))
    lines = [
        f"SNR dB  scheme  {'demapper':{width}}  frames   lost  95 % interval    kbit/s  95 % interval  mostly"
    ]
    for r in results:
        (fewest, most), (low, high) = r["frame_error_interval"], r["goodput_interval"]
        lines.append(
            f"{r['snr_db']:6g}  {r['scheme']:6}  {r['demapper']:{width}}  {r['frames']:6}"
            f"  {r['frame_error_rate']:5.3f}  {fewest:5.3f} - {most:5.3f}"
            f"  {r['goodput_bps'] / 1e3:8.1f}  {low / 1e3:5.0f} - {high / 1e3:5.0f}"
            f"  {next(iter(r['modes']), 'no frames')}"
        )
    return "\n".join(lines)
