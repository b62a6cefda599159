"""`relaychart link`: its arguments, and which of them go together."""

import argparse
from functools import partial
from typing import Any

from relaychart.cli.arguments import DEMAPPERS, demapper, flag, positive
from relaychart.cli.hardware import HARDWARE, add_hardware_arguments
from relaychart.cli.sweeping import add_running_arguments
from relaychart.errors import UserError
from relaychart.link import SCHEMES

# Option, field of `sim.air.Conditions`, help.
SIMULATION = [
    ("imbalance", "imbalance_db", "dB by which A starts stronger than B (default 6)"),
    ("ppm", "ppm", "largest error of each carrier and sample clock (default 2.5)"),
    ("latency", "host_latency", "seconds of host latency (default 0.03)"),
    ("loss", "loss", "share of bursts that each receiver misses, 0 to 1"),
    ("late", "late", "share of bursts that reach their radio late, 0 to 1"),
    ("overflows", "overflows", "receive overflows a second, at each radio"),
    ("doppler", "doppler", "Hz; fading with this largest Doppler shift"),
    ("delay_spread", "delay_spread", "seconds rms of echoes, such as 2e-6"),
    ("k_factor", "k_factor", "Rician K: the steady path's power over the others' (default 0: Rayleigh)"),
    ("compression", "compression", "each amplifier's rms over its saturation; 1 is severe"),
    ("clipping", "clipping", "level at which receivers clip I and Q, over the signal's rms"),
    ("iq_gain_db", "iq_gain_db", "receivers' gain of Q over I"),
    ("iq_phase_deg", "iq_phase_deg", "receivers' skew of Q towards I"),
    ("tone", "tone", "amplitude of an interfering tone, over the signal's rms"),
    ("pulses", "pulses", "amplitude of pulses of noise, over the signal's rms"),
    ("pulse_length", "pulse_length", "seconds (default 0.0005)"),
    ("pulse_period", "pulse_period", "seconds (default 0.01)"),
]
POLICY = ("scheme", "mode", "downlink_mode")
# These override the profile's settings of the same names.
SHARED = {
    "frequency": "Hz; no USRP is opened without one (simulation: 915e6)",
    "symbol_rate": "Bd; the radios run at twice this (default 250e3)",
    "lead": "seconds by which bursts go to the radio early (default 0.05)",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    files = parser.add_argument_group("files")
    files.add_argument("--send-a", metavar="FILE", help="what A sends; without it, A is idle")
    files.add_argument("--send-b", metavar="FILE", help="what B sends")
    files.add_argument(
        "--out",
        metavar="DIR",
        help="B's file arrives as DIR/at_a.bin, A's as DIR/at_b.bin; a sweep writes link.json and link.png",
    )
    files.add_argument("--overwrite", action="store_true", help="replace outputs that already exist")
    files.add_argument(
        "--timeout",
        type=positive,
        help="give up after this many seconds with no progress (10; uhd: 120; more at low symbol rates)",
    )

    tools = parser.add_argument_group("instruments")
    tools.add_argument("--probe", action="store_true", help="print level, clipping, offset, delay and SNR")
    tools.add_argument("--test", action="store_true", help="send seeded frames and count uncoded errors")
    tools.add_argument("--csv", metavar="FILE", help="log one row a frame")
    tools.add_argument("--record", metavar="NAME", help="save what the node receives, as SigMF")
    tools.add_argument("--replay", metavar="NAME", help="run the relay's receiver on a recording")
    tools.add_argument(
        "--seconds",
        type=positive,
        help="stop after this long (simulated instruments: 5; each point of a sweep: 10)",
    )
    tools.add_argument(
        "--seed", type=int, default=1, help="of the simulation and the test frames (default 1)"
    )
    tools.add_argument("--json", action="store_true", help="print the summary as JSON")

    relay = parser.add_argument_group("relay")
    relay.add_argument(
        "--demapper",
        nargs="+",
        type=demapper,
        metavar="NAME",
        default=["ann"],
        help=f"{DEMAPPERS} (default: ann)",
    )
    relay.add_argument(
        "--scheme", nargs="+", choices=["auto", *SCHEMES], help="how the relay forwards (default: auto)"
    )
    relay.add_argument("--mode", help="of the sources, such as qpsk-3/4 (default: auto)")
    relay.add_argument("--downlink-mode", metavar="MODE", help="of the relay (default: auto)")
    relay.add_argument("--model", metavar="FILE", help="save what the demapper learns")
    relay.add_argument("--resume", action="store_true", help="start from --model if it exists")

    radio = parser.add_argument_group("radio")
    radio.add_argument("--radio", choices=["sim", "uhd"], default="sim", help="default sim")
    radio.add_argument(
        "--node", choices=["a", "b", "relay"], help="uhd: the node to run; sim: the one to instrument (relay)"
    )
    radio.add_argument("--profile", metavar="FILE", default="", help="settings for all three hosts")
    for name, text in SHARED.items():
        radio.add_argument(flag(name), type=positive, help=text)
    add_hardware_arguments(parser.add_argument_group("USRP"))
    simulation = parser.add_argument_group("simulation")
    simulation.add_argument(
        "--snr",
        nargs="+",
        type=float,
        help="dB a symbol, of the weaker source and on the way down (default 10)",
    )
    for name, _, text in SIMULATION:
        simulation.add_argument(flag(name), type=float, metavar="X", help=text)
    sweep = parser.add_argument_group(
        "sweep: --test with --out, or with several of --snr, --scheme or --demapper"
    )
    sweep.add_argument(
        "--warm-up", type=positive, metavar="SECONDS", help="uncounted, for a demapper to learn"
    )
    add_running_arguments(sweep)


def given_conditions(args: argparse.Namespace) -> dict[str, Any]:
    """The fields of `sim.air.Conditions` that the options set, apart from the SNR."""
    return {field: getattr(args, name) for name, field, _ in SIMULATION if getattr(args, name) is not None}


def run(args: argparse.Namespace) -> int:
    if args.seed < 0:
        raise UserError("--seed must not be negative")
    if args.radio == "uhd" or args.replay:
        _refuse(args, ["snr", *(name for name, _, _ in SIMULATION)], "is for the simulated radio only")
    if args.radio == "sim":
        _refuse(args, list(HARDWARE), "needs --radio uhd")
    several = any(len(values or ()) > 1 for values in (args.snr, args.scheme, args.demapper))
    if not args.replay and (several or (args.test and args.out)):
        _check_sweep(args)
        from relaychart.cli.link_sweep import run_sweep

        run_sweep(args)
    else:
        _check_one_run(args)
        from relaychart.cli.link_run import run_link

        run_link(args)
    return 0


def _refuse(args: argparse.Namespace, names: list[str], reason: str) -> None:
    for name in names:
        if getattr(args, name) is not None and getattr(args, name) is not False:
            raise UserError(f"{flag(name)} {reason}")


def _check_sweep(args: argparse.Namespace) -> None:
    if not args.test or args.radio != "sim":
        raise UserError(
            "several values of --snr, --scheme or --demapper make a sweep, "
            "which needs --test and the simulated radio"
        )
    one_run = ["send_a", "send_b", "timeout", "probe", "csv", "record", "model", "resume", "node"]
    _refuse(args, one_run, "doesn't go with a sweep")


def _check_one_run(args: argparse.Namespace) -> None:
    refuse = partial(_refuse, args)
    refuse(["warm_up", "jobs", "cluster"], "is for a sweep only")
    if args.resume and not args.model:
        raise UserError("--resume needs --model")
    if args.test or args.replay:
        refuse(["send_a", "send_b", "out"], "doesn't go with --test or --replay, which carry no files")
    if len(args.demapper) > 1:
        refuse(["csv", "model"], "takes one --demapper at a time")
    if args.replay:
        refuse(["record", "seconds", *SHARED, *POLICY], "doesn't go with --replay")
        if args.radio == "uhd" or args.node not in (None, "relay"):
            raise UserError("--replay runs the relay on a recording: leave out --radio and --node")
    elif args.radio == "uhd" and not args.node:
        raise UserError("--radio uhd runs one node a process: add --node a, b or relay")
    elif args.radio == "uhd" and args.node == "relay":
        return
    elif (args.send_a or args.send_b) and not args.out:
        raise UserError("say where received files go, with --out DIR")
    elif args.radio == "uhd":
        refuse(["model", *POLICY], "is for the relay only")
        other = "b" if args.node == "a" else "a"
        if getattr(args, f"send_{other}") and not getattr(args, f"send_{args.node}"):
            raise UserError(
                f"node {args.node} sends {flag(f'send_{args.node}')}, not {flag(f'send_{other}')}"
            )
        if not (args.out or args.probe or args.test):
            raise UserError("an end node needs --out DIR for the other's file, or --probe or --test")
    elif not (args.send_a or args.send_b or args.probe or args.test or args.record or args.csv):
        raise UserError("name a file with --send-a or --send-b, or choose --probe, --test or --replay")
