"""`relaychart chart-sim`: its arguments, and which of them go together."""

import argparse

from relaychart.cli.arguments import count, flag, image, natural, positive
from relaychart.cli.hardware import HARDWARE, add_hardware_arguments
from relaychart.errors import UserError

SOUNDING = ("offset", "tone", "ppm", "wander", "loss")
SIMULATION = ("walk", "samples", "snr", "jitter", "rows", "columns", "geometry", *SOUNDING)
USRP = (
    "transmit",
    "transmitter",
    "lead",
    "channels",
    "frequency",
    "rate",
    "seconds",
    "profile",
    "site",
    *HARDWARE,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--radio", choices=["sim", "uhd"], default="sim", help="default sim")
    parser.add_argument("--subcarriers", type=count, metavar="N", help="default 16; uhd: 64")
    parser.add_argument("--bandwidth", type=positive, metavar="HZ", help="default 20e6; uhd: 8e6, at 10 MS/s")
    parser.add_argument(
        "--clock",
        choices=["shared", "round-trip", "free"],
        help="the walker has the array's time, answers its beacon, or neither (default shared; uhd: free)",
    )
    parser.add_argument("--seed", type=natural, default=0)

    chart = parser.add_argument_group("chart")
    chart.add_argument("--dims", type=int, choices=[2, 3], default=2, help="default 2")
    chart.add_argument("--model", metavar="FILE", help="save the chart as it is learned")
    chart.add_argument("--record", metavar="NAME", help="save the CSI with its times, as SigMF")
    existing = chart.add_mutually_exclusive_group()
    for choice, text in [("resume", "go on from"), ("overwrite", "replace")]:
        existing.add_argument(
            f"--{choice}",
            dest="existing",
            action="store_const",
            const=choice,
            help=f"{text} the model and recording",
        )
    chart.add_argument("--calibration", metavar="FILE", help="antenna phases from `chart calibrate`")
    chart.add_argument("--track", action="store_true", help="track the points that are scored and drawn")
    chart.add_argument("--plot", type=image, default="chart.png", metavar="IMAGE", help="default chart.png")
    chart.add_argument("--json", action="store_true", help="print the summary as JSON")

    sim = parser.add_argument_group("simulation")
    sim.add_argument(
        "--walk", help="outdoors, square (the default) or a .rays.npz file; indoors, factory, office or lab"
    )
    sim.add_argument(
        "--geometry", action="store_true", default=None, help="indoors, tell the chart where the antennas are"
    )
    sim.add_argument("--samples", type=count, metavar="N", help="positions to play (default: the whole walk)")
    sim.add_argument("--rows", type=count, metavar="N", help="of each array (default 8, or the site's)")
    sim.add_argument("--columns", type=count, metavar="N", help="likewise")
    sim.add_argument("--snr", type=float, metavar="DB", help="of the CSI (default 20)")
    sim.add_argument("--jitter", type=float, metavar="NS", help="timing error of direct CSI (default 0)")
    sim.add_argument(
        "--sounding", action="store_true", help="estimate the CSI from OFDM bursts, as on a radio"
    )
    sim.add_argument(
        "--offset", type=float, metavar="HZ", help="carrier offset of those bursts (default 5e3)"
    )
    sim.add_argument(
        "--tone", type=float, metavar="X", help="amplitude of an interfering tone, over their rms"
    )
    sim.add_argument(
        "--ppm",
        type=float,
        metavar="X",
        help="round trip: each oscillator's largest error (2.5); shared: drift (0)",
    )
    sim.add_argument(
        "--wander", type=float, metavar="PPM", help="round trip: its random walk in a second (0.01)"
    )
    sim.add_argument("--loss", type=float, metavar="X", help="round trip: share of the beacons lost (0.05)")

    usrp = parser.add_argument_group("USRP")
    usrp.add_argument(
        "--transmit", action="store_true", default=None, help="be the walker, and send soundings"
    )
    usrp.add_argument(
        "--transmitter", type=natural, metavar="N", help="that walker's number, up to 7 (default 0)"
    )
    usrp.add_argument("--channels", type=count, metavar="N", help="receive antennas (default 4)")
    usrp.add_argument(
        "--site", metavar="FILE", help="a site file, which puts the chart in metres in the room"
    )
    usrp.add_argument("--frequency", type=positive, metavar="HZ", help="no USRP is opened without one")
    usrp.add_argument("--rate", type=positive, help="soundings a second (default 7)")
    usrp.add_argument("--seconds", type=positive, help="stop after this long (default: at Ctrl-C)")
    usrp.add_argument("--profile", metavar="FILE", help="as for `link`, with sections [array] and [walker]")
    usrp.add_argument(
        "--lead", type=positive, help="seconds by which bursts go to the radio early (default 0.05)"
    )
    add_hardware_arguments(usrp)


def run(args: argparse.Namespace) -> int:
    _check(args)
    from relaychart.cli import chart_sim_run

    (chart_sim_run.transmit if args.transmit else chart_sim_run.learn)(args)
    return 0


def _check(args: argparse.Namespace) -> None:
    def refuse(names: tuple[str, ...], reason: str) -> None:
        for name in names:
            if getattr(args, name) is not None:
                raise UserError(f"{flag(name)} {reason}")

    if args.radio == "sim":
        refuse(USRP, "needs --radio uhd")
        refuse(("jitter",) if args.sounding else (), "is for direct CSI; for soundings, see --clock free")
        refuse(() if args.sounding else ("clock", *SOUNDING), "needs --sounding")
        if args.clock == "round-trip":
            refuse(("offset",), "follows from --ppm on a round trip")
        else:
            refuse(("wander", "loss"), "needs --clock round-trip")
    else:
        refuse(SIMULATION, "is for the simulated radio only")
        if args.transmit:
            refuse(
                ("model", "record", "calibration", "channels", "site"),
                "is for the receiver, not for --transmit",
            )
        else:
            refuse(("transmitter",), "is for a walker: add --transmit")
            if not (args.model or args.record):
                raise UserError("a walk can't be played again: keep it with --model FILE or --record NAME")
    if args.existing and not (args.model or args.record):
        raise UserError(f"--{args.existing} needs --model or --record")
