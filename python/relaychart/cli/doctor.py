"""`relaychart doctor`: checks each thing that we depend on, and says how to mend it."""

import argparse
import importlib
import subprocess
import sys
from collections.abc import Callable
from typing import NamedTuple

from relaychart.cli import grc, uhd_files

_LIBRARIES = ["scipy", "matplotlib", "tqdm", "threadpoolctl", "sigmf", "h5py"]
_LIBRARIES += ["google.protobuf", "crc32c", "bs4", "csiread"]


class Check(NamedTuple):
    name: str
    probe: Callable[[], str]  # says what it found, or raises
    remedy: str
    required: bool = True


def _gnuradio() -> str:
    from gnuradio import fec, gr  # noqa: F401

    if not gr.version().lstrip("v").startswith("3.10"):
        raise RuntimeError(f"version {gr.version()} isn't 3.10")
    return f"{gr.version()}, under {sys.executable}"


def _numpy() -> str:
    # In another process, because bindings built for another numpy may crash on the first array.
    probe = "import numpy, gnuradio.blocks as b; b.vector_source_f(numpy.ones(2)); print(numpy.__version__)"
    result = subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True, check=False)
    if result.returncode:
        raise RuntimeError((result.stderr.strip() or "GNU Radio crashes on an array").splitlines()[-1])
    return f"{result.stdout.strip()}, which GNU Radio accepts"


def _torch() -> str:
    import torch

    torch.ones(1).numpy()
    return str(torch.__version__)


def _libraries() -> str:
    for name in _LIBRARIES:
        importlib.import_module(name)
    return ", ".join(_LIBRARIES)


def _kernel() -> str:
    import numpy as np

    from relaychart.chart.encoder.dictionary import Dictionary

    atoms = np.eye(40, dtype=np.complex64)
    dictionary = Dictionary(atoms)
    if (dictionary.top_k(atoms, 1)[0][:, 0] != np.arange(40)).any():
        raise RuntimeError("it gives wrong answers")
    return f"runs {dictionary.instruction_set}"


def _blocks() -> str:
    folder = grc.data_folders()[0]
    return (
        f"{len(list(folder.glob('relaychart_*.block.yml')))} in {folder}; `relaychart grc` shows them to GRC"
    )


def _companion() -> str:
    import gi

    gi.require_version("Gtk", "3.0")
    return grc.gnuradio_command("gnuradio-companion")[1]


def _displays() -> str:
    from relaychart.displays.live.canvas import pg

    return f"pyqtgraph {pg.__version__} on {pg.Qt.QT_LIB}"


def _uhd() -> str:
    from gnuradio import uhd  # only the bindings: a search for radios would broadcast on the network

    return f"bindings for {uhd.get_version_string()}; no radio was looked for"


CHECKS = [
    Check(
        "GNU Radio",
        _gnuradio,
        "apt install gnuradio, or use environment.yml. Use GNU Radio's own Python, or a venv made from it "
        "with --system-site-packages; ./run does all that.",
    ),
    Check(
        "numpy",
        _numpy,
        "keep the major version that GNU Radio was built for. On Debian 12: pip install 'numpy<2'",
    ),
    Check("torch", _torch, "install PyTorch's CPU build; see docs/install.md"),
    Check("libraries", _libraries, "pip install . in the checkout brings them all"),
    Check(
        "kernel",
        _kernel,
        "build it again with this Python and pybind11 2.12 or newer: ./run, or pip install .",
    ),
    Check("blocks", _blocks, "install gr-relaychart again"),
    Check("GRC", _companion, "apt install gnuradio gir1.2-gtk-3.0", required=False),
    Check("displays", _displays, "apt install python3-pyqt5 python3-pyqtgraph", required=False),
    # Only USRPs need the rest.
    Check("UHD", _uhd, "apt install gnuradio; with conda, gnuradio-uhd", required=False),
    Check("uhd-host", uhd_files.host_tools, "apt install uhd-host; conda's uhd has the same", required=False),
    Check(
        "images",
        uhd_files.images,
        "sudo uhd_images_downloader -t b2xx (with conda, no sudo), or set UHD_IMAGES_DIR to where they are",
        required=False,
    ),
    Check(
        "udev rules",
        uhd_files.udev_rules,
        "apt install uhd-host, or copy UHD's uhd-usrp.rules to /etc/udev/rules.d. Then run "
        "sudo udevadm control --reload-rules, and plug the radio in again",
        required=False,
    ),
]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def run(args: argparse.Namespace) -> int:
    healthy = True
    for name, probe, remedy, required in CHECKS:
        try:
            print(f"ok       {name:10} {probe()}")
        except Exception as error:  # a broken installation can raise anything
            print(f"{'FAILED' if required else 'missing':8} {name:10} {error}\n{'':19} To mend: {remedy}")
            healthy &= not required
    return 0 if healthy else 1
