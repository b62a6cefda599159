"""The walks that the chart benchmarks share, split 70 to 30."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from relaychart.chart import Chart
from relaychart.chart.metrics import score
from relaychart.sim.csi_faults import Fault
from relaychart.sim.walk import Walk, load_walk, measure

WALKS = ("avenue", "square", "cathedral")
TWO_USRPS: dict[str, Any] = {"rows": 1, "columns": 4, "subcarriers": 64}


def named_walk(name: str) -> Walk:
    return load_walk(name if name == "square" else Path(__file__).with_name("walks") / f"{name}.rays.npz")


class Case(NamedTuple):
    csi: np.ndarray
    t: np.ndarray
    pos: np.ndarray
    train: np.ndarray  # True for the rows to fit on

    def fit(self, **options: Any) -> Chart:
        return Chart.fit(self.csi[self.train], self.t[self.train], **options)

    def score(self, chart: Chart) -> dict[str, float]:
        held_out = score(chart.encode(self.csi[~self.train]), self.pos[~self.train])
        return held_out | {"quality": chart.report.quality}


def case(name: str, seed: int, fault: Fault | None = None, **array: Any) -> Case:
    walk, rng = named_walk(name), np.random.default_rng(seed)
    csi = measure(walk, **array, rng=rng)
    heard = csi.any(axis=(1, 2))
    samples = csi[heard], walk.t[heard], walk.pos[heard]
    csi, t, pos = fault(*samples, rng) if fault else samples
    return Case(csi, t, pos, np.random.default_rng(seed).random(len(t)) < 0.7)


def row(label: str, scores: list[dict[str, float]]) -> None:
    """Print the mean of each score as a row of a Markdown table."""
    digits = {"tw": 3, "ct": 3, "stress": 2, "error_m": 1, "quality": 2}
    cells = [
        f"{np.mean([each[key] for each in scores]):.{digits[key]}f}" for key in digits if key in scores[0]
    ]
    print(f"| {label} | {' | '.join(cells)} |", flush=True)
