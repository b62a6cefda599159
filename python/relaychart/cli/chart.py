"""`relaychart chart`: the arguments of its subcommands."""

import argparse

from relaychart.cli.arguments import count, image, natural, numbers, positive

FORMATS = "a WiFi capture, .npz, .npy, .mat, HDF5, NetCDF, SigMF, DICHASUS .tfrecords or raw values"
SITE = "a site file or a DICHASUS spec.json, with the arrays' places"
VARIABLES = {
    "csi": "CSI",
    "time": "times",
    "pos": "true positions, in metres",
    "transmitter": "sender of each row",
}
MODEL_OR_POINTS = "a model, or points from `chart encode`"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)

    def action(name: str, summary: str, model: str = "") -> argparse.ArgumentParser:
        own = actions.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if model:
            own.add_argument("model", metavar="MODEL", help=model)
            own.add_argument("--calibration", metavar="FILE", help="antenna phases from `chart calibrate`")
        own.add_argument("--track", action="store_true", help="follow each transmitter through time")
        own.add_argument("files", metavar="CSI_FILE", nargs="+", help=FORMATS)
        _add_reading(own, shape=not model)
        return own

    info = action("info", "show a file's shape, duration, unusable rows and dead subcarriers")
    info.add_argument("--json", action="store_true", help="print JSON")

    fit = action("fit", "learn a chart from one or more recordings")
    _add_output(fit, "MODEL", "where the model goes")
    fit.add_argument("--known", metavar="CSV", help="surveyed time, x and y; the chart is then in metres")
    fit.add_argument("--site", metavar="FILE", help=f"{SITE}; the chart is then in metres in the room")
    fit.add_argument("--resume", action="store_true", help="add these recordings to the model at --out")
    fit.add_argument(
        "--calibration", metavar="FILE", help="antenna phases from `chart calibrate`, with --resume"
    )
    fit.add_argument("--recipe", choices=["default", "paper"], default="default")
    fit.add_argument("--dims", type=int, choices=[2, 3], help="of the chart (default 2)")
    fit.add_argument("--seed", type=natural, default=0)
    stored = fit.add_argument_group("what the model stores for `encode`")
    stored.add_argument(
        "--groups", type=numbers, metavar="0,0,1,1", help="for each antenna; a group shares a phase"
    )
    stored.add_argument("--ignore", type=numbers, metavar="0,27-37", help="subcarriers to leave out, from 0")
    stored.add_argument(
        "--fft-order", action="store_true", help="the subcarriers start at the carrier (default: find out)"
    )
    stored.add_argument(
        "--reduce",
        choices=["delay", "average", "none"],
        help="keep a window of delays, or average neighbours (default: delay above 256 subcarriers)",
    )
    stored.add_argument("--keep", type=count, metavar="N", help="subcarriers to reduce to (default: enough)")

    encode = action("encode", "turn CSI into points, row for row", "from `chart fit` or a CSI sink")
    _add_output(encode, "POINTS", ".npy, or .csv with each point's time, match and radius")

    score = action("score", "score a chart against the file's true positions", MODEL_OR_POINTS)
    score.add_argument("--json", action="store_true", help="print JSON")
    score.add_argument("--plot", type=image, metavar="IMAGE", help="draw the error's distribution")

    plot = action("plot", "draw a chart, beside the true positions if the file has them", MODEL_OR_POINTS)
    plot.add_argument("--out", type=image, default="chart.png", metavar="IMAGE", help="default chart.png")
    plot.add_argument("--site", metavar="FILE", help="a site file, for its floor plan and arrays")

    calibrate = action("calibrate", "measure the antennas' phases after a retune")
    against = calibrate.add_argument_group(
        "what to measure against (default: the CSI is from a splitter)"
    ).add_mutually_exclusive_group()
    against.add_argument(
        "--model", metavar="MODEL", help="the CSI is a walk over ground that this chart knows"
    )
    against.add_argument("--site", metavar="FILE", help=f"the CSI is a long walk, and this is {SITE}")
    against.add_argument(
        "--reference",
        metavar="CSI_FILE",
        help="both are from one marked spot, and this is from when the chart was learned",
    )
    _add_output(calibrate, "FILE", "where the phases go")
    calibrate.set_defaults(reduce=None, keep=None, fft_order=False)


def run(args: argparse.Namespace) -> int:
    from relaychart.cli import chart_learning, chart_using

    getattr(chart_using if args.action in ("encode", "score", "plot") else chart_learning, args.action)(args)
    return 0


def _add_output(parser: argparse.ArgumentParser, name: str, text: str) -> None:
    parser.add_argument("--out", required=True, metavar=name, help=text)
    parser.add_argument("--overwrite", action="store_true", help="replace whatever is there")


def _add_reading(parser: argparse.ArgumentParser, shape: bool) -> None:
    group = parser.add_argument_group("where the file leaves it open")
    group.add_argument("--rate", type=positive, help="rows a second, in place of times")
    group.add_argument("--time-unit", metavar="UNIT", help="of the file's times: s, ms, us or ns")
    group.add_argument(
        "--merge", action="store_true", help="the files are one walk, from several access points"
    )
    group.add_argument(
        "--sample-type", metavar="TYPE", help="of a raw file: complex64, complex128, int16 or int8"
    )
    for name, what in VARIABLES.items():
        group.add_argument(f"--{name}-var", metavar="NAME", help=f"the variable with the {what}")
    group.add_argument("--axes", metavar="ORDER", help="such as subcarrier,antenna,time")
    if shape:
        group.add_argument("--antennas", type=count, metavar="N", help="for raw files and flat vectors")
        group.add_argument("--subcarriers", type=count, metavar="N", help="likewise")
    group.add_argument(
        "--offsets", metavar="FILE", help="DICHASUS offsets, or none (default: beside the data)"
    )
