"""The `relaychart` command: picks a subcommand, and turns mistakes and signals into clean exits.

Each subcommand is a module with `add_arguments(parser)` and `run(args)`. Those modules import numpy,
torch and GNU Radio only inside `run`, so that help and argument errors come at once.
"""

import argparse
import importlib
import logging
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from relaychart.errors import UserError

COMMANDS = {
    "demo": "run both jobs in simulation and plot the results",
    "relay-sim": "measure the relay's error rate over SNRs and demappers",
    "link": "exchange two files through the relay, simulated or on USRPs",
    "chart": "fit, apply, score and plot channel charts from CSI files",
    "chart-sim": "learn a chart from a stream of CSI, simulated or from USRPs",
    "grc": "open GNU Radio Companion with our blocks",
    "doctor": "check the installation, and say how to mend it",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see --help)\n")


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else list(argv)
    parser = _Parser(prog="relaychart", description="GNU Radio receivers that learn while they run.")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if argv[:1] == [name]:
            module = importlib.import_module(f"relaychart.cli.{name.replace('-', '_')}")
            module.add_arguments(command)
    args = parser.parse_args(argv)

    logging.basicConfig(format="%(message)s")
    logging.getLogger("relaychart.radio").setLevel(logging.INFO)  # what each USRP took
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return module.run(args)
    except (UserError, OSError) as error:
        return _fail(str(error), 1)
    except ModuleNotFoundError as error:
        return _fail(f"{error}; `relaychart doctor` says how to mend that", 1)
    except KeyboardInterrupt:
        return _fail("stopped", 130)
    finally:
        signal.signal(signal.SIGTERM, previous)


def _fail(message: str, status: int) -> int:
    print(f"relaychart: {message}", file=sys.stderr)
    return status
