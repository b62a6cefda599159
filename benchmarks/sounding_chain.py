"""Charts from OFDM soundings through the simulated air, beside those from direct CSI: TW / CT / error."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from relaychart.chart.metrics import score
from relaychart.flowgraphs.chart import simulate_chart
from relaychart.flowgraphs.chart_feeds import Array, Scene

WALKS = {"square": "square"} | {
    name: str(Path(__file__).with_name("walks") / f"{name}.rays.npz") for name in ("avenue", "cathedral")
}
ARRAYS = {"1x4": Array(1, 4, 64), "8x8": Array(8, 8, 16)}
CASES: dict[str, dict[str, Any]] = {
    "direct": {},
    "shared": {"clock": "shared"},
    "round-trip": {"clock": "round-trip"},
    "free": {"clock": "free"},
    "tone": {"clock": "shared", "tone": 0.5},
    "no-fix": {"clock": "shared", "ppm": 0.01},
    "restless": {"clock": "round-trip", "wander": 0.1, "loss": 0.2},
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--walks", nargs="+", choices=WALKS, default=list(WALKS))
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--array", choices=ARRAYS, default="1x4", help="8x8 takes many minutes")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    args = parser.parse_args()
    print("| Walk | Case | Seed | TW / CT / error | Held-out rows placed |\n|---|---|---|---|---|")
    for seed in args.seeds:
        for walk in args.walks:
            for case in args.cases:
                run = simulate_chart(
                    ARRAYS[args.array], Scene(WALKS[walk], seed=seed, **CASES[case]), case != "direct"
                )
                assert run.positions is not None
                scores = "{tw:.4f} / {ct:.4f} / {error_m:.2f} m".format_map(score(run.points, run.positions))
                placed = np.isfinite(run.points[:, 0]).sum()
                print(
                    f"| {walk} | {case} | {seed} | {scores} | {placed:,} of {len(run.points):,} |", flush=True
                )
