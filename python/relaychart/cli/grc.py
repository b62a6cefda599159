"""`relaychart grc`: GNU Radio Companion, with our blocks and our interpreter."""

import argparse
import os
import shutil
import sys
from pathlib import Path

from relaychart.errors import UserError

PACKAGE = Path(__file__).resolve().parents[1]
# Block files and examples, in a checkout and under an installation's prefix.
_LAYOUTS = [("grc", "examples"), ("share/gnuradio/grc/blocks", "share/gnuradio/examples/relaychart")]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("flowgraph", nargs="*", type=Path, help=".grc files to open")
    parser.add_argument("--examples", action="store_true", help="list the example flowgraphs, and exit")


def run(args: argparse.Namespace) -> int:
    if args.examples:
        print(*sorted(data_folders()[1].glob("*.grc")), sep="\n")
        return 0
    for path in args.flowgraph:
        if not path.is_file():
            raise UserError(f"there is no flowgraph {path}; --examples lists ours")
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        raise UserError("GNU Radio Companion needs a screen, and DISPLAY isn't set")
    command = gnuradio_command("gnuradio-companion") + [str(path.resolve()) for path in args.flowgraph]
    os.execve(sys.executable, command, environment())


def data_folders() -> tuple[Path, Path]:
    """Where this installation keeps its block files and its examples."""
    for parent in PACKAGE.parents:
        for blocks, examples in _LAYOUTS:
            if any((parent / blocks).glob("relaychart_*.block.yml")):
                return parent / blocks, parent / examples
    raise UserError(f"our GRC block files aren't beside {PACKAGE}: install gr-relaychart again")


def gnuradio_command(name: str) -> list[str]:
    """One of GNU Radio's scripts under our interpreter, as GRC runs flowgraphs with its own."""
    script = shutil.which(name, path=os.pathsep.join([f"{sys.base_prefix}/bin", *os.get_exec_path()]))
    if script is None:
        raise UserError(f"{name} isn't installed: it comes with the gnuradio package of apt and of conda")
    return [sys.executable, script]


def environment() -> dict[str, str]:
    """Ours, with the paths by which GRC finds our blocks and its flowgraphs find this package."""
    result = dict(os.environ)
    paths = {"GRC_BLOCKS_PATH": data_folders()[0], "PYTHONPATH": PACKAGE.parent}
    for name, path in paths.items():
        result[name] = os.pathsep.join(
            filter(None, dict.fromkeys([str(path), *result.get(name, "").split(os.pathsep)]))
        )
    return result
