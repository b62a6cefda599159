"""Speed of encoding, fitting and learning, for 1,024 values a vector.

./run python benchmarks/chart_speed.py encode|estimate|fit|sink|soak [--vectors N] [--minutes M]
"""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from gnuradio import blocks, gr
from threadpoolctl import threadpool_limits

from chart_cases import case, named_walk
from memory import resident_mb
from relaychart.blocks.base import Block
from relaychart.blocks.chart_encoder import chart_encoder
from relaychart.blocks.csi_sink import csi_sink
from relaychart.chart import Chart
from relaychart.sim.site import SITES, Testbed
from relaychart.sim.walk import measure
from stopwatch import race


class Laps(Block):
    """Plays four noisy copies of the built-in walk there and back, over and over, at almost no cost."""

    def __init__(self, vectors: float) -> None:
        super().__init__("laps", out_sig=[(np.complex64, (1024,))])
        walk = named_walk("square")
        self.csi = measure(walk.there_and_back(np.arange(4 * (len(walk) - 1))), rng=np.random.default_rng(0))
        self._vectors = vectors

    def generate(self, wanted: int) -> bool:
        start = self.emitted % len(self.csi)
        self.emit(self.csi[start : start + int(min(wanted, self._vectors - self.emitted))].reshape(-1, 1024))
        return self.emitted < self._vectors


def algorithm_1(csi: np.ndarray, conjugate_atoms: np.ndarray, points: np.ndarray) -> np.ndarray:
    """In plain numpy, with no clean-up."""
    modulus = np.abs(csi.reshape(len(csi), -1) @ conjugate_atoms.T)
    index = np.argpartition(modulus, -5, axis=1)[:, -5:]
    kept = np.take_along_axis(modulus, index, axis=1)
    return np.einsum("nk,nkd->nd", kept / kept.sum(axis=1, keepdims=True), points[index])


def time_encoder(name: str, chart: Chart, laps: int = 20) -> None:
    """Against the paper's look-up among as many whole rows as the chart has atoms."""
    csi = case("square", 1).csi[:4096]
    atoms = csi[: len(chart.encoder.atoms)].reshape(-1, 1024).conj()
    with threadpool_limits(1):
        best = race(
            {
                "numpy": lambda: algorithm_1(csi, atoms, chart.encoder.points),
                "ours": lambda: chart.encode(csi),
            }
        )
    graph, vectors = gr.top_block(), laps * len(csi)
    with tempfile.TemporaryDirectory() as folder:
        chart.save(Path(folder, "model"))
        encoder = chart_encoder(64, 16, Path(folder, "model"))
    source = blocks.vector_source_c(csi.ravel(), True, 1024)
    graph.connect(source, encoder, blocks.head(8, vectors), blocks.null_sink(8))
    began = time.perf_counter()
    graph.run()
    each = {key: seconds / len(csi) for key, seconds in best.items()} | {
        "block": (time.perf_counter() - began) / vectors
    }
    print(
        f"{name}, {len(atoms)} atoms: numpy {each['numpy'] * 1e6:.1f} µs a vector; Chart.encode is "
        f"{each['numpy'] / each['ours']:.1f} times as fast, chart_encoder {each['numpy'] / each['block']:.1f}"
    )


def encode(_: argparse.Namespace) -> None:
    for recipe in ("default", "paper"):
        time_encoder(recipe, case("square", 0).fit(recipe=recipe))


def estimate(_: argparse.Namespace) -> None:
    """Indoors, with radii and tracking: through Python in batches of two sizes, and through the block."""
    testbed = Testbed(SITES["factory"])
    walk, later = testbed.record(0, 6000), testbed.record(1, 3000)
    chart, graph = Chart.fit(walk.csi, walk.t, groups=testbed.site.groups), gr.top_block()
    with threadpool_limits(1):
        best = race(
            {f"{rows}": partial(chart.estimate, later.csi[:rows], later.t[:rows]) for rows in (1, 3000)}
        )
    for rows, seconds in best.items():
        print(f"Chart.estimate, {rows} at a time: {int(rows) / seconds:,.0f} vectors a second")
    with tempfile.TemporaryDirectory() as folder:
        chart.save(Path(folder, "model"))
        encoder = chart_encoder(32, 32, Path(folder, "model"), rate=5, track=True)
    source, vectors = blocks.vector_source_c(later.csi.ravel(), True, 1024), 100_000
    graph.connect(source, encoder, blocks.head(8, vectors), blocks.null_sink(8))
    began = time.perf_counter()
    graph.run()
    print(f"chart_encoder, tracking: {vectors / (time.perf_counter() - began):,.0f} vectors a second")


def fit(arguments: argparse.Namespace) -> None:
    """CPU time on one thread: against the paper's recipe, then for ever more laps, from a memmap."""
    square, csi = case("square", 0), Laps(0).csi
    Chart.fit(csi[:64], rate=7, recipe="paper")  # Imports torch.
    with threadpool_limits(1), tempfile.TemporaryDirectory() as folder:
        for recipe in ("default", "paper"):
            began = time.process_time()
            square.fit(recipe=recipe)
            print(f"{recipe}, {square.train.sum():,} rows: {time.process_time() - began:.2f} CPU-s")
        for rows in (arguments.vectors // 10, arguments.vectors):
            stored = np.memmap(Path(folder, str(rows)), np.complex64, "w+", shape=(rows, 64, 16))
            for start in range(0, rows, len(csi)):
                stored[start : start + len(csi)] = csi[: rows - start]
            began = time.process_time()
            chart = Chart.fit(stored, rate=7)
            seconds = time.process_time() - began
            error = square.score(chart)["error_m"]
            print(f"{rows:,} rows: {seconds:.1f} CPU-s, {seconds / rows * 1e6:.0f} µs a row, {error:.1f} m")


def run_sink(vectors: float, seconds: float) -> None:
    with tempfile.TemporaryDirectory() as folder:
        graph, source, learner = gr.top_block(), Laps(vectors), csi_sink(64, 16, model_path=Path(folder, "m"))
        graph.connect(source, learner)
        began, memory = time.perf_counter(), []
        graph.start()
        while learner.received < vectors and time.perf_counter() - began < seconds:
            time.sleep(0.1)
            memory.append(resident_mb())
        graph.stop()
        graph.wait()
        rate = learner.received / (time.perf_counter() - began)
    assert learner.chart
    peaks = ", ".join(f"{max(part):.0f}" for part in np.array_split(memory, 5))
    print(f"{learner.received:,} vectors at {rate:,.0f} a second, {learner.updates} models")
    print(f"peak memory in each fifth of the run: {peaks} MB")
    print(f"error of the last model: {case('square', 1).score(learner.chart)['error_m']:.1f} m")


def sink(arguments: argparse.Namespace) -> None:
    run_sink(arguments.vectors, np.inf)


def soak(arguments: argparse.Namespace) -> None:
    run_sink(np.inf, 60 * arguments.minutes)


if __name__ == "__main__":
    checks = {check.__name__: check for check in (encode, estimate, fit, sink, soak)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=checks)
    parser.add_argument("--vectors", type=int, default=200_000, help="for fit and sink")
    parser.add_argument("--minutes", type=float, default=10, help="for soak")
    parsed = parser.parse_args()
    checks[parsed.check](parsed)
