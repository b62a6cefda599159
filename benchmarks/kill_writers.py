"""Kills a flowgraph that learns and records, at random moments, and checks what it leaves on the disk."""

import argparse
import importlib
import multiprocessing
import signal
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import sigmf
from threadpoolctl import threadpool_limits

from relaychart.chart import Chart
from relaychart.files.recording import CsiWriter
from relaychart.files.sigmf_reading import read_recording
from relaychart.flowgraphs.chart import ChartGraph
from relaychart.flowgraphs.chart_feeds import Array, Scene, WalkFeed
from relaychart.sim.walk import load_walk, measure

ARRAY = Array(2, 3, 15)  # rows that straddle the disk's pages


def learn(folder: Path, seed: int) -> None:
    # Saving at every update, not every few seconds, gives a kill the most to hit.
    vars(importlib.import_module("relaychart.blocks.csi_sink"))["SAVE_SECONDS"] = 0.0
    feed = WalkFeed(ARRAY, Scene(samples=50_000, seed=seed))
    ChartGraph(feed, folder / "walk.chart", "resume", record_path=folder / "walk").run()


def played(rows: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    walk = load_walk().there_and_back(np.arange(rows))
    return measure(
        walk, ARRAY.rows, ARRAY.columns, ARRAY.subcarriers, rng=np.random.default_rng(seed)
    ), walk.t


def record_without_pause(folder: Path, seed: int) -> None:
    csi, t = played(5000, seed)
    writer = CsiWriter(folder / "walk", ARRAY.antennas, ARRAY.subcarriers, "resume")
    for start in range(0, len(t), 7):
        writer.write(csi[start : start + 7], t[start : start + 7])
    signal.pause()


def save_without_pause(folder: Path, seed: int) -> None:
    chart = Chart.load(folder / "walk.chart")
    while True:
        chart.save(folder / "walk.chart")


def check_recording(folder: Path, before: int, seed: int) -> int:
    """The rows after the first `before` must be exactly what the run with `seed` began to play."""
    sigmf.fromfile(folder / "walk", skip_checksum=True).validate()
    recording = read_recording(folder / "walk")
    whole = (folder / "walk.sigmf-data").stat().st_size // (8 * ARRAY.antennas * ARRAY.subcarriers)
    assert before <= recording.length == len(recording.times) == whole, "rows were lost"
    csi, t = played(whole - before, seed)
    np.testing.assert_allclose(recording.read(before), csi, rtol=1e-4)
    np.testing.assert_allclose(recording.times["time"][before:], t)
    return whole


def main(folder: Path, kills: int, rng: np.random.Generator) -> None:
    ChartGraph(WalkFeed(ARRAY, Scene(samples=500)), folder / "walk.chart", record_path=folder / "walk").run()
    rows, data = check_recording(folder, 0, 0), folder / "walk.sigmf-data"
    for job, longest in [(learn, 0.3), (record_without_pause, 0.005), (save_without_pause, 0.1)]:
        for seed in range(1, kills + 1):
            # Forked, so that the moments fall in the work and not in Python's start-up.
            child = multiprocessing.get_context("fork").Process(target=job, args=(folder, seed))
            size = data.stat().st_size
            child.start()
            # One kill in five may come while the files are still being opened; the others wait for new rows.
            while (
                job is not save_without_pause
                and seed % 5
                and child.is_alive()
                and data.stat().st_size <= size
            ):
                time.sleep(0.001)
            time.sleep(rng.uniform(0, longest))
            child.kill()
            child.join()
            if child.exitcode != -9:
                sys.exit(f"{job.__name__} ended by itself, with status {child.exitcode}")
            Chart.load(folder / "walk.chart")
            rows = check_recording(folder, rows, seed)
        partial = list(folder.glob(".*.partial"))
        print(f"{job.__name__}: {kills} kills, {len(partial)} inside a save; the model loaded after each")
        for path in partial:
            path.unlink()
    print(f"the recording validated after each, and holds {rows:,} rows, all as played and with their times")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):  # thread pools don't survive a fork
        main(Path(scratch), args.kills, np.random.default_rng(args.seed))
