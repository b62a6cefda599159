"""The default chart indoors: mean errors in metres on a later walk, a row at a time.

./run python benchmarks/chart_sites.py errors|rival|ablation [--sites NAME ...] [--seeds N ...]
"""

import argparse
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any
from unittest.mock import patch

import numpy as np
from gnuradio import blocks, gr
from threadpoolctl import threadpool_limits

from chart_published import fit_published
from relaychart.blocks import csi_sink
from relaychart.chart import Chart, Geometry
from relaychart.chart.encoder import training
from relaychart.chart.metrics import score
from relaychart.chart.trajectory import fit
from relaychart.chart.trajectory.solver import minimise
from relaychart.sim.site import SITES, Testbed

LATER_ROWS, SURVEYED = 3000, 20


class Case:
    def __init__(self, name: str, seed: int) -> None:
        self.site, self.seed, testbed = SITES[name], seed, Testbed(SITES[name], seed)
        self.walk, self.later = testbed.record(), testbed.record(1, LATER_ROWS)
        self.geometry = Geometry(testbed.xyz, self.site.frequencies, self.site.facing, self.site.height)

    def fit(self, **options: Any) -> Chart:
        return Chart.fit(self.walk.csi, self.walk.t, groups=self.site.groups, **options)

    def error(self, chart: Chart) -> float:
        """As it is for a chart in metres, and otherwise after an affine fit."""
        points = chart.encode(self.later.csi)
        if chart.report.units == "m":
            return float(np.linalg.norm(points - self.later.pos, axis=1).mean())
        return score(points, self.later.pos)["error_m"]

    def surveyed(self) -> Chart:
        known, rows = (
            np.full(self.walk.pos.shape, np.nan),
            np.linspace(0, len(self.walk.t) - 1, SURVEYED).astype(int),
        )
        known[rows] = self.walk.pos[rows]
        return self.fit(known=known)

    def through_the_sink(self) -> Chart:
        (_, antennas, subcarriers), graph = self.walk.csi.shape, gr.top_block()
        sink = csi_sink(antennas, subcarriers, self.site.rate, None, groups=self.site.groups.tolist())
        graph.connect(blocks.vector_source_c(self.walk.csi.ravel(), False, antennas * subcarriers), sink)
        graph.run()
        assert sink.chart
        return sink.chart


def errors(case: Case) -> dict[str, float]:
    charts = {
        "groups only": case.fit(),
        "geometry": case.fit(geometry=case.geometry),
        "20 surveyed rows": case.surveyed(),
        "every row surveyed": case.fit(known=case.walk.pos),
        "csi_sink": case.through_the_sink(),
    }
    return {name: case.error(chart) for name, chart in charts.items()}


def rival(case: Case) -> dict[str, float]:
    """Both on one thread, after torch has loaded."""

    def timed(job: Callable[[], Any]) -> tuple[Any, float]:
        began = time.process_time()
        return job(), time.process_time() - began

    training.warm_up()
    with threadpool_limits(1):
        chart, ours = timed(case.fit)
        encode, theirs = timed(lambda: fit_published(case.walk.csi, case.walk.t, case.site, case.seed))
    published = score(encode(case.later.csi), case.later.pos)["error_m"]
    return {"ours": case.error(chart), "published": published, "our CPU-s": ours, "their CPU-s": theirs}


def ablation(case: Case) -> dict[str, float]:
    """With groups only, and one part left out at a time."""

    def without(*names: str) -> AbstractContextManager[Any]:
        return patch.object(
            fit,
            "minimise",
            lambda factors, *rest: minimise([each for each in factors if each.name not in names], *rest),
        )

    parts: dict[str, Any] = {
        "nothing": nullcontext(),
        "training": patch.object(training, "MAX_UPDATES", 0),
        "triplet term": patch.object(training, "TRIPLET_WEIGHT", 0),
        "crossings": without("crossings"),
        "angles": without("angles"),
        "delays, phase steps and power": without("delay differences", "phase steps", "power"),
        "all that the arrays measure": without("angles", "delay differences", "phase steps", "power"),
    }
    found = {}
    for name, left_out in parts.items():
        with left_out:
            found[name] = case.error(case.fit())
    return found


if __name__ == "__main__":
    tables = {table.__name__: table for table in (errors, rival, ablation)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables, nargs="+")
    parser.add_argument("--sites", nargs="+", choices=SITES, default=list(SITES))
    parser.add_argument("--seeds", nargs="+", type=int, default=[10, 11, 12])
    arguments = parser.parse_args()
    for site in arguments.sites:
        cases = [Case(site, seed) for seed in arguments.seeds]
        for table in arguments.table:
            rows = [tables[table](case) for case in cases]
            for column in rows[0]:
                values = [row[column] for row in rows]
                print(
                    f"| {site} | {column} | {np.mean(values):.2f} | {min(values):.2f} to {max(values):.2f} |",
                    flush=True,
                )
