"""Quality of the default chart on held-out rows. Columns: TW, CT, stress, error in m, label-free quality.

./run python benchmarks/chart_quality.py walks|known|faults|ablation|online|retune [--seeds N]
"""

import argparse
from contextlib import nullcontext
from typing import Any
from unittest.mock import patch

import numpy as np
from scipy.spatial import KDTree

from chart_cases import TWO_USRPS, WALKS, Case, case, named_walk, row
from relaychart.chart import Chart
from relaychart.chart.calibration import measure_phases
from relaychart.chart.encoder import training
from relaychart.chart.online import Learner
from relaychart.chart.trajectory import evidence
from relaychart.sim.csi_faults import FAULTS
from relaychart.sim.walk import measure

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


def known(seeds: range) -> None:
    """Twenty surveyed rows, evenly spaced in time. The error is with no further fit."""
    for name in WALKS:
        errors = []
        for seed in seeds:
            each = case(name, seed)
            positions = np.full((each.train.sum(), 2), np.nan)
            surveyed = np.linspace(0, len(positions) - 1, 20).astype(int)
            positions[surveyed] = each.pos[each.train][surveyed]
            points = each.fit(known=positions).encode(each.csi[~each.train])
            errors.append(np.linalg.norm(points - each.pos[~each.train], axis=1).mean())
        print(f"| {name} | {np.mean(errors):.1f} | {min(errors):.1f} to {max(errors):.1f} |", flush=True)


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


def retune(seeds: range) -> None:
    """Four antennas get new phases. Errors use the affine map of the day before."""
    for seed in seeds:
        each, rng = case("square", seed, **TWO_USRPS), np.random.default_rng(seed)
        chart, turn = each.fit(), np.exp(2j * np.pi * rng.random((4, 1))).astype(np.complex64)
        spot = named_walk("square")[np.zeros(50, int)]
        then, today = (measure(spot, **TWO_USRPS, rng=rng) for _ in range(2))
        csi, pos = each.csi[~each.train], each.pos[~each.train]
        calibrated = chart.calibrated(measure_phases(today * turn, then))
        for label, model, data in [
            ("before", chart, csi),
            ("retuned", chart, csi * turn),
            ("calibrated", calibrated, csi * turn),
        ]:
            points, match = model.locate(data)
            error = mapped_error(chart.encode(csi), pos, points, pos)
            reported = "reported" if model.mismatch(match) else "quiet"
            print(f"| {seed} | {label} | {error:.1f} m | match {np.median(match):.2f} | {reported} |")


if __name__ == "__main__":
    tables = {table.__name__: table for table in (walks, known, faults, ablation, online, retune)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    tables[arguments.table](range(arguments.seeds))
