"""Under a memory cap: files that claim too much, then randomly damaged files of every format.

Each must be read or refused with one line, promptly. A traceback, a crash or a hang fails.
"""

import argparse
import importlib
import multiprocessing
import os
import resource
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
from scipy.io import savemat

from relaychart.chart import Chart
from relaychart.errors import UserError
from relaychart.files.readers import open_csi
from relaychart.files.recording import CsiWriter
from relaychart.files.survey import read_survey
from relaychart.sim.walk import load_walk, measure

sys.path.append(str(Path(__file__).parents[1] / "tests"))
samples = importlib.import_module("support.csi_files")

SPARE_BYTES = 256 << 20  # of address space, beyond what the imports took
PATIENCE_SECONDS = 5
READ, REFUSED = 0, 3


def attempt(path: Path, show: bool) -> None:
    used = int(Path("/proc/self/statm").read_text().split()[0]) * os.sysconf("SC_PAGE_SIZE")
    resource.setrlimit(resource.RLIMIT_AS, (used + SPARE_BYTES,) * 2)
    signal.alarm(PATIENCE_SECONDS)
    try:
        if path.suffix == ".chart":
            Chart.load(path)
        elif path.suffix == ".csv":
            read_survey(path)
        else:
            open_csi(path).sample()
    except UserError as error:
        if show:
            print("  ", str(error).replace(f"{path.parent}/", ""), flush=True)
        sys.exit(REFUSED)


def outcome(path: Path, show: bool = False) -> str:
    child = multiprocessing.get_context("fork").Process(target=attempt, args=(path, show))
    child.start()
    child.join()
    return {READ: "read", REFUSED: "refused"}.get(child.exitcode or 0, f"FAILED with status {child.exitcode}")


def write_sound_files(folder: Path) -> list[Path]:
    walk = load_walk()[:300:25]
    csi = measure(walk, 1, 2, 4, rng=np.random.default_rng(0))
    arrays = {"csi": csi, "t": walk.t, "pos": walk.pos}
    np.save(folder / "a.npy", csi)
    np.savez(folder / "a.npz", csi=csi, t=walk.t)
    np.savez_compressed(folder / "compressed.npz", csi=csi, t=walk.t)
    savemat(folder / "v6.mat", arrays)
    savemat(folder / "v7.mat", {"data": arrays}, do_compression=True)
    samples.save_matlab_73(folder / "v73.mat", **arrays)
    samples.save_dichasus(folder / "a.tfrecords", csi, walk.t, np.c_[walk.pos, walk.t], [0, 1], [0, 1])
    with CsiWriter(folder / "a", 2, 4) as writer:
        writer.write(csi, walk.t)
    Chart.fit(csi, walk.t).save(folder / "a.chart")
    (folder / "a.csv").write_text('time (s);x;y;place\n1,5;2;3;"a; b"\n0:01:02;4;5,25;c\n')
    return sorted(path for path in folder.iterdir() if path.suffix not in (".json", ".times", ".sigmf-data"))


def damaged(data: bytes, rng: np.random.Generator) -> bytes:
    place = int(rng.integers(len(data)))
    patch = [rng.bytes(1), rng.bytes(4), b"\xff\xff\xff\x7f", bytes(4)][rng.integers(4)]
    return data[:place] if rng.random() < 0.1 else data[:place] + patch + data[place + len(patch) :]


def main(folder: Path, rounds: int, rng: np.random.Generator) -> bool:
    for name in ("claims", "sound"):
        (folder / name).mkdir()
    passed = True
    for path in samples.save_false_claims(folder / "claims"):
        started = time.perf_counter()
        result = outcome(path, show=True)
        print(f"{path.name}: {result} in {time.perf_counter() - started:.2f} s", flush=True)
        passed &= result == "refused"
    for path in write_sound_files(folder / "sound"):
        sound, results = path.read_bytes(), Counter[str]()
        passed &= outcome(path) == "read"
        for _ in range(rounds):
            path.write_bytes(damaged(sound, rng))
            results[outcome(path)] += 1
        print(f"{path.name}, damaged:", ", ".join(f"{n} {name}" for name, n in results.items()), flush=True)
        # Shown but not ours to pass: scipy's parser can crash on a MATLAB file that has no checksums.
        passed &= set(results) <= {"read", "refused"} or path.name == "v6.mat"
    return passed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=200, help="damaged copies of each format")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not main(Path(scratch), args.rounds, np.random.default_rng(args.seed)))
