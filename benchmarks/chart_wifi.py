"""The chart under WiFi cards' faults: mean error in metres on a later walk, after an affine fit."""

import argparse
from collections.abc import Callable
from contextlib import nullcontext
from unittest.mock import patch

import numpy as np

from relaychart.chart import Chart
from relaychart.chart.csi import antenna_phases
from relaychart.chart.metrics import score
from relaychart.sim.csi_faults import antenna_delays, quarter_turns
from relaychart.sim.site import SITES, Site, Testbed

Fault = Callable[[np.ndarray, np.random.Generator, Site], np.ndarray]
FAULTS: dict[str, Fault] = {
    "none": lambda csi, rng, site: csi,
    "no subcarrier at the carrier": lambda csi, rng, site: np.delete(csi, csi.shape[2] // 2, axis=2),
    "delays of 5 ns": lambda csi, rng, site: antenna_delays(csi, rng, site.frequencies - site.carrier, 5e-9),
    "quarter turns in a tenth": lambda csi, rng, site: quarter_turns(csi, rng, 0.1),
    "quarter turns": lambda csi, rng, site: quarter_turns(csi, rng),
    "quarter turns, left in": lambda csi, rng, site: quarter_turns(csi, rng),
}


def error(site: Site, seed: int, fault: str) -> float:
    testbed, rng = Testbed(site, seed), np.random.default_rng(seed)
    walk, later = testbed.record(), testbed.record(1, 3000)
    with (
        patch.object(antenna_phases, "are_random", return_value=False)
        if "left in" in fault
        else nullcontext()
    ):
        chart = Chart.fit(FAULTS[fault](walk.csi, rng, site), walk.t, groups=site.groups)
    return score(chart.encode(FAULTS[fault](later.csi, rng, site)), later.pos)["error_m"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--site", choices=SITES, default="office")
    parser.add_argument("--seeds", nargs="+", type=int, default=[10, 11, 12])
    args = parser.parse_args()
    for name in FAULTS:
        errors = [error(SITES[args.site], seed, name) for seed in args.seeds]
        print(f"| {name} | {np.mean(errors):.2f} ({min(errors):.2f} to {max(errors):.2f}) |", flush=True)
