"""Time and peak memory of each chart command, at a small size and at ten times that."""

import argparse
import importlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from relaychart.sim.walk import load_walk, measure

sys.path.append(str(Path(__file__).parents[1] / "tests"))
save_dichasus = importlib.import_module("support.csi_files").save_dichasus

COMMANDS = [
    "chart info walk.npz",
    "chart fit walk.npz --out walk.chart --overwrite",
    "chart encode walk.chart walk.npz --out points.npy",
    "chart encode walk.chart walk.npz --out points.csv",
    "chart score walk.chart walk.npz",
    "chart plot walk.chart walk.npz",
    "chart calibrate still.npy --reference still.npy --out phases --overwrite",
    "chart fit wide.tfrecords --out wide.chart --overwrite",
    "chart encode wide.chart wide.tfrecords --out points.npy",
    "chart-sim --samples {rows}",
    "chart-sim --samples {rows} --sounding --rows 1 --columns 4 --subcarriers 64",
]


def write_inputs(folder: Path, rows: int) -> None:
    rng, walk = np.random.default_rng(0), load_walk().there_and_back(np.arange(rows))
    np.savez(folder / "walk.npz", csi=measure(walk, rng=rng), t=walk.t, pos=walk.pos)
    np.save(folder / "still.npy", measure(walk[np.zeros(rows // 10, int)], rng=rng))
    pieces = (measure(walk[start : start + 100], 1, 4, 1024, rng=rng) for start in range(0, rows, 100))
    wide = (row for piece in pieces for row in piece)
    save_dichasus(folder / "wide.tfrecords", wide, walk.t, np.c_[walk.pos, np.ones(rows)], [0] * 4, [0] * 4)


def measure_command(command: str, folder: Path) -> str:
    # A process inherits its parent's peak memory, so a small one starts the command.
    launcher = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    started = time.perf_counter()
    arguments = [sys.executable, "-c", launcher, sys.executable, "-m", "relaychart", *command.split()]
    done = subprocess.run(arguments, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"relaychart {command} failed:{os.linesep}{done.stderr}")
    return f"{time.perf_counter() - started:.1f} s, {int(done.stdout) / 1024:.0f} MB"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--rows", type=int, default=1000, help="the small size (default 1,000; a walk has 5,910)"
    )
    sizes = [factor * parser.parse_args().rows for factor in (1, 10)]
    columns = []
    for rows in sizes:
        with tempfile.TemporaryDirectory() as scratch:
            write_inputs(Path(scratch), rows)
            columns.append(
                [measure_command(command.format(rows=rows), Path(scratch)) for command in COMMANDS]
            )
    print(f"| relaychart ... | {sizes[0]:,} rows | {sizes[1]:,} rows |\n|---|---|---|")
    for command, small, large in zip(COMMANDS, *columns, strict=True):
        print(f"| `{command.format(rows='N').removesuffix(' --overwrite')}` | {small} | {large} |")
