"""`relaychart relay-sim`: the relay's error rate over SNRs and demappers."""

import argparse
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from relaychart.cli.arguments import DEMAPPERS, demapper, flag
from relaychart.cli.sweeping import Presenter, Results, add_running_arguments
from relaychart.relay import MODULATIONS, NETWORK_MAPS
from relaychart.sim.impairments import Impairments

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def add_arguments(parser: argparse.ArgumentParser) -> None:
    def option(group: Any, name: str, default: Any, meaning: str, **more: Any) -> None:
        kind = type(default[0] if isinstance(default, list) else default)
        shown = " ".join(map(str, default)) if isinstance(default, list) else default
        group.add_argument(name, type=kind, default=default, help=f"{meaning} (default: {shown})", **more)

    option(parser, "--snr", [0.0, 2.0, 4.0, 6.0, 8.0], "of source A, in dB", nargs="+", metavar="DB")
    parser.add_argument(
        "--demapper",
        nargs="+",
        type=demapper,
        default=["ann", "em", "ls"],
        metavar="NAME",
        help=f"to compare: {DEMAPPERS} (default: ann em ls)",
    )
    option(parser, "--modulation", "bpsk", "of both sources", choices=MODULATIONS)
    option(parser, "--network-map", "xor", "adaptive picks XOR or its rotated form", choices=NETWORK_MAPS)
    parser.add_argument(
        "--pilots",
        type=int,
        help="a burst (default: 32 for each bit of a symbol, or the paper's 2000 for p1 to p3)",
    )
    option(parser, "--payload", 2048, "symbols a burst")
    option(parser, "--bursts", 500, "a point, at most")
    option(parser, "--max-errors", 0, "end a point at this many errors; 0 never does")
    option(parser, "--warm-up", 0, "further bursts at the start, not counted")
    option(parser, "--period", 3, "the paper's I: bursts from one long training to the next")
    option(parser, "--seed", 0, "the same seed gives the same result")

    channel = parser.add_argument_group("channel (each impairment is off at 0)")
    option(channel, "--gain", 1.0, "|h|, source B's amplitude over A's")
    option(channel, "--drift", 4.5, "of the phase of h, in degrees a burst")
    for source in "ab":
        option(
            channel,
            f"--cfo-{source}",
            0.0,
            f"carrier offset of {source.upper()}, in cycles a symbol",
            metavar="F",
        )
    for item in fields(Impairments):
        channel.add_argument(
            flag(item.name), type=item.type, default=0.0, metavar="X", help=item.metadata["help"]
        )

    output = parser.add_argument_group("running and output")
    output.add_argument("--json", action="store_true", help="print JSON in place of the table")
    output.add_argument("--out", type=Path, metavar="DIR", help="write relay.json and relay.png here")
    add_running_arguments(output)


def run(args: argparse.Namespace) -> int:
    from relaychart.flowgraphs.relay import Point
    from relaychart.flowgraphs.relay_sweep import sweep
    from relaychart.relay.demappers.schedule import Schedule
    from relaychart.relay.simulation import Conditions

    impairments = Impairments(**{item.name: getattr(args, item.name) for item in fields(Impairments)})
    shared = (
        args.pilots,
        args.payload,
        args.bursts,
        args.warm_up,
        args.max_errors,
        Schedule(args.period),
        args.seed,
        args.modulation,
        args.network_map,
    )
    points = [
        Point(method, Conditions(snr, args.gain, args.drift, impairments, args.cfo_a, args.cfo_b), *shared)
        for snr in dict.fromkeys(args.snr)
        for method in dict.fromkeys(args.demapper)
    ]
    Presenter(args, "relay", table, partial(_figure, args)).follow(
        sweep(points, args.jobs, args.cluster), len(points)
    )
    return 0


def table(results: Results) -> str:
    width = max(len("demapper"), *(len(r["demapper"]) for r in results))
    lines = [
        f"SNR dB  {'demapper':{width}}  pilots     errors         bits  error rate"
        "  95 % interval        gap dB  MI bit"
    ]
    for r in results:
        low, high = r["ber_interval"]
        gap = "-" if r["gap_db"] is None else f"{r['gap_db']:.2f}"
        lines.append(
            f"{r['snr_db']:6g}  {r['demapper']:{width}}  {r['pilots']:6}  {r['errors']:9,}"
            f"  {r['bits']:11,}  {r['ber']:10.2e}"
            f"  {low:.2e} - {high:.2e}  {gap:>6}  {r['mutual_information']:6.3f}"
            + (f"  ({r['damaged']:,} damaged bursts)" if r["damaged"] else "")
        )
    return "\n".join(lines)


def _figure(args: argparse.Namespace, results: Results) -> "Figure":
    from relaychart.displays.relay_plots import error_rate_figure

    names = [*(item.name for item in fields(Impairments)), "cfo_a", "cfo_b"]
    active = [f"{name} {getattr(args, name):g}" for name in names if getattr(args, name)]
    title = ", ".join([f"{args.modulation.upper()}, {args.network_map} map, |h| = {args.gain:g}", *active])
    genie = {"gain": args.gain, "modulation": args.modulation, "network_map": args.network_map}
    if args.cfo_a != args.cfo_b:
        genie["network_map"] = "xor"  # Over all phases, neither map is better.
    return error_rate_figure({title: results}, **genie)
