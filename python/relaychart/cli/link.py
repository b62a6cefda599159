"""`relaychart link`: its arguments, and which of them go together."""

import argparse

from relaychart.cli.arguments import DEMAPPERS, demapper, flag, positive
from relaychart.errors import UserError

# Option, field of `sim.air.Conditions`, help.
SIMULATION = [
    ("snr", "snr_db", "dB a symbol, of the weaker source and on the way down (default 10)"),
    ("imbalance", "imbalance_db", "dB by which A starts stronger than B (default 6)"),
    ("ppm", "ppm", "largest error of each carrier and sample clock (default 2.5)"),
    ("latency", "host_latency", "seconds of host latency (default 0.03)"),
    ("loss", "loss", "share of bursts that each receiver misses, 0 to 1"),
    ("late", "late", "share of bursts that reach their radio late, 0 to 1"),
    ("overflows", "overflows", "receive overflows a second, at each radio"),
]
# These override the profile's settings of the same names.
SHARED = {
    "frequency": "Hz; no USRP is opened without one (simulation: 915e6)",
    "symbol_rate": "Bd; the radios run at twice this (default 250e3)",
    "lead": "seconds by which bursts go to the radio early (default 0.05)",
}
HARDWARE = {
    "device": (str, "UHD's device arguments, such as serial=31AB2C4"),
    "tx_gain": (float, "dB (default 0)"),
    "rx_gain": (float, "dB (default 20)"),
    "tx_antenna": (str, "default TX/RX"),
    "rx_antenna": (str, "default RX2"),
    "clock_source": (str, "internal, external or gpsdo"),
    "time_source": (str, "internal, external or gpsdo"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    files = parser.add_argument_group("files")
    files.add_argument("--send-a", metavar="FILE", help="what A sends; without it, A is idle")
    files.add_argument("--send-b", metavar="FILE", help="what B sends")
    files.add_argument("--out", metavar="DIR", help="B's file arrives as DIR/at_a.bin, A's as DIR/at_b.bin")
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
    tools.add_argument("--seconds", type=positive, help="stop after this long (simulated instruments: 5)")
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
        help=f"{DEMAPPERS}; --replay takes several (default: ann)",
    )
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
    usrp = parser.add_argument_group("USRP")
    for name, (kind, text) in HARDWARE.items():
        usrp.add_argument(flag(name), type=kind, help=text)
    simulation = parser.add_argument_group("simulation")
    for name, _, text in SIMULATION:
        simulation.add_argument(flag(name), type=float, help=text)


def run(args: argparse.Namespace) -> int:
    _check(args)
    from relaychart.cli.link_run import run_link

    run_link(args)
    return 0


def _check(args: argparse.Namespace) -> None:
    def refuse(names: list[str], reason: str) -> None:
        for name in names:
            if getattr(args, name) is not None and getattr(args, name) is not False:
                raise UserError(f"{flag(name)} {reason}")

    if args.seed < 0:
        raise UserError("--seed must not be negative")
    if args.resume and not args.model:
        raise UserError("--resume needs --model")
    if args.radio == "uhd" or args.replay:
        refuse([name for name, _, _ in SIMULATION], "is for the simulated radio only")
    if args.radio == "sim":
        refuse(list(HARDWARE), "needs --radio uhd")
    if args.test or args.replay:
        refuse(["send_a", "send_b", "out"], "doesn't go with --test or --replay, which carry no files")
    if len(args.demapper) > 1:
        if not args.replay:
            raise UserError("only --replay takes more than one --demapper")
        refuse(["csv", "model"], "takes one --demapper at a time")
    if args.replay:
        refuse(["record", "seconds", *SHARED], "doesn't go with --replay")
        if args.radio == "uhd" or args.node not in (None, "relay"):
            raise UserError("--replay runs the relay on a recording: leave out --radio and --node")
    elif args.radio == "uhd" and not args.node:
        raise UserError("--radio uhd runs one node a process: add --node a, b or relay")
    elif args.radio == "uhd" and args.node == "relay":
        return
    elif (args.send_a or args.send_b) and not args.out:
        raise UserError("say where received files go, with --out DIR")
    elif args.radio == "uhd":
        refuse(["model"], "is for the relay only")
        other = "b" if args.node == "a" else "a"
        if getattr(args, f"send_{other}") and not getattr(args, f"send_{args.node}"):
            raise UserError(
                f"node {args.node} sends {flag(f'send_{args.node}')}, not {flag(f'send_{other}')}"
            )
        if not (args.out or args.probe or args.test):
            raise UserError("an end node needs --out DIR for the other's file, or --probe or --test")
    elif not (args.send_a or args.send_b or args.probe or args.test or args.record or args.csv):
        raise UserError("name a file with --send-a or --send-b, or choose --probe, --test or --replay")
