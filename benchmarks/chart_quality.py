"""Quality of the default chart on held-out rows. Columns: TW, CT, stress, error in m, label-free quality.

./run python benchmarks/chart_quality.py walks|faults|ablation|online [--seeds N]
"""

import argparse
from contextlib import nullcontext
from typing import Any
from unittest.mock import patch

import numpy as np
from scipy.spatial import KDTree

from chart_cases import TWO_USRPS, WALKS, Case, case, row
from relaychart.chart import Chart
from relaychart.chart.encoder import training
from relaychart.chart.online import Learner
from relaychart.chart.trajectory import evidence
from relaychart.sim.csi_faults import FAULTS

ARRAYS = {
    "8×8, 16": {},
    "1×4, 64": TWO_USRPS,
    "2×4, 32, 5 dB": {"rows": 2, "columns": 4, "subcarriers": 32, "snr_db": 5},
}


def scored(cases: list[Case]) -> list[dict[str, float]]:
    return [each.score(each.fit(seed=seed)) for seed, each in enumerate(cases)]


def walks(seeds: range) -> None:
    for label, array in ARRAYS.items():
        for name in WALKS:
            row(f"{name} | {label}", scored([case(name, seed, **array) for seed in seeds]))


def faults(seeds: range) -> None:
    """Cells are TW / error for each walk."""
    for label, fault in {"none": None, **FAULTS}.items():
        cells = [tw_and_error(scored([case(name, seed, fault) for seed in seeds])) for name in WALKS]
        print(f"| {label.replace('_', ' ')} | {' | '.join(cells)} |", flush=True)


def tw_and_error(scores: list[dict[str, float]]) -> str:
    return "{:.3f} / {:.1f}".format(*np.mean([(each["tw"], each["error_m"]) for each in scores], axis=0))


def ablation(seeds: range) -> None:
    """Each row leaves one part out. Cells are TW / error for each walk."""
    parts: dict[str, Any] = {
        "nothing": nullcontext(),
        "line-of-sight fixes": patch.object(evidence, "line_of_sight_fixes", lambda *_: None),
        "training": patch.object(training, "MAX_UPDATES", 0),
        "triplet term": patch.object(training, "TRIPLET_WEIGHT", 0),
    }
    cases = {name: [case(name, seed) for seed in seeds] for name in WALKS}
    for part, left_out in parts.items():
        with left_out:
            print(
                f"| {part} | {' | '.join(tw_and_error(scored(cases[name])) for name in WALKS)} |", flush=True
            )


def mapped_error(points: np.ndarray, pos: np.ndarray, later: np.ndarray, later_pos: np.ndarray) -> float:
    """The mean error of `later` under the affine map that fits `points` to `pos`."""
    matrix = np.linalg.lstsq(np.c_[points, np.ones(len(points))], pos, rcond=None)[0]
    return float(np.linalg.norm(later @ matrix[:-1] + matrix[-1] - later_pos, axis=1).mean())


def online(seeds: range) -> None:
    """One pass with an update every 1,000 rows; then the first 70 % in time against later visits."""
    for name in WALKS:
        scores = []
        for seed in seeds:
            each, learner = case(name, seed), Learner(64, 16)
            for rows in np.array_split(np.flatnonzero(each.train), each.train.sum() // 1000):
                learner.add(each.csi[rows], each.t[rows])
                chart = learner.update()
            assert chart
            scores.append(each.score(chart))
        row(f"{name}, online", scores)
    errors = []
    for seed in seeds:
        csi, t, pos, _ = case("square", seed)
        early = t < np.quantile(t, 0.7)
        again = ~early & (KDTree(pos[early]).query(pos)[0] < 2)
        points = Chart.fit(csi[early], t[early]).encode(csi)
        errors.append(mapped_error(points[early], pos[early], points[again], pos[again]))
    print(f"square, later visits within 2 m of the first 70 %: {np.mean(errors):.1f} m")


if __name__ == "__main__":
    tables = {table.__name__: table for table in (walks, faults, ablation, online)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    tables[arguments.table](range(arguments.seeds))
