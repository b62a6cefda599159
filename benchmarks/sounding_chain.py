"""Charts from OFDM soundings through the simulated air, beside those from direct CSI: TW / CT / error."""

import argparse
from pathlib import Path

import numpy as np

from relaychart.chart.metrics import score
from relaychart.flowgraphs.chart import simulate_chart
from relaychart.flowgraphs.chart_feeds import Array, Scene

WALKS = {"square": "square"} | {
    name: str(Path(__file__).with_name("walks") / f"{name}.rays.npz") for name in ("avenue", "cathedral")
}
ARRAYS = {"1x4": Array(1, 4, 64), "8x8": Array(8, 8, 16)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--walks", nargs="+", choices=WALKS, default=list(WALKS))
    parser.add_argument("--arrays", nargs="+", choices=ARRAYS, default=["1x4"], help="8x8 takes minutes")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    print("| Walk | Array | Direct CSI | Soundings, shared clock | Soundings, free clock | Rows with CSI |")
    print("|---|---|---|---|---|---|")
    for walk in args.walks:
        for array in args.arrays:
            cells, rows = [], []
            for sounding, shared_clock in [(False, True), (True, True), (True, False)]:
                scene = Scene(WALKS[walk], shared_clock=shared_clock, seed=args.seed)
                run = simulate_chart(ARRAYS[array], scene, sounding)
                assert run.positions is not None
                cells.append(
                    "{tw:.4f} / {ct:.4f} / {error_m:.1f} m".format_map(score(run.points, run.positions))
                )
                rows.append(np.isfinite(run.points[:, 0]).sum())
            print(f"| {walk} | {array} | {' | '.join(cells)} | {rows[1]:,} of {rows[0]:,} |", flush=True)
