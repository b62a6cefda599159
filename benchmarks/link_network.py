"""The SNR at which each demapper loses one frame in ten on the link's joint uplink, under real impairments.

./run python benchmarks/link_network.py [CASE ...]

Each starts untrained. The SNR goes down a little after a good slot and nine times as far up after a bad one.
The first 100 slots find that level and train the network, and the result is the mean over the next 200.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np

from link_rivals import LocalNoise, correct_iq
from relaychart.link.simulation import Simulation
from relaychart.link.station import Report
from relaychart.relay.demappers import Demapper
from relaychart.sim.air import Conditions

TRAINING, COUNTED = 100, 200  # slots
FIRST_DB, HIGHEST_DB = 16.0, 30.0
CASES: dict[str, tuple[str, dict[str, Any]]] = {
    "clean": ("qpsk-3/4", {}),
    "clipping 1.3": ("qpsk-3/4", {"clipping": 1.3}),
    "clipping 1.3, rate 5/6": ("qpsk-5/6", {"clipping": 1.3}),
    "clipping 1": ("qpsk-3/4", {"clipping": 1.0}),
    "IQ 1 dB, 5 degrees": ("qpsk-3/4", {"iq_gain_db": 1, "iq_phase_deg": 5}),
    "IQ 2 dB, 15 degrees": ("qpsk-3/4", {"iq_gain_db": 2, "iq_phase_deg": 15}),
    "pulses, 0.5 ms in 10": ("qpsk-3/4", {"pulses": 3.16}),
    "pulses, 1 ms in 10": ("qpsk-3/4", {"pulses": 3.16, "pulse_length": 1e-3}),
}
DEMAPPERS = ("ann", "map", "gmm", "local", "iq")


def needed_snr_db(case: str, demapper: str) -> float:
    """Infinite if no SNR will do."""
    mode, air = CASES[case]
    conditions = Conditions(FIRST_DB, imbalance_db=0, **air)
    rivals: dict[str, str | Demapper] = {"local": LocalNoise(), "iq": "map"}
    link = Simulation(conditions, 100, rivals.get(demapper, demapper), scheme="joint", mode=mode)
    if demapper == "iq":
        correct_iq(link.stations["relay"])
    visited: list[float] = []

    def step(report: Report) -> None:
        if report["state"] in ("good", "bad") and report["heard"] == "ab":
            visited.append(snr_db := link.air.conditions.snr_db)
            step_db = 0.1 if len(visited) < TRAINING * 0.7 else 0.03
            snr_db += step_db * (9 if report["state"] == "bad" else -1)
            link.air.conditions = replace(conditions, snr_db=min(snr_db, HIGHEST_DB))

    link.stations["relay"].listeners.append(step)
    link.run(60, lambda: len(visited) == TRAINING + COUNTED)
    needed = float(np.mean(visited[TRAINING:]))
    return needed if needed < HIGHEST_DB - 2 else np.inf


if __name__ == "__main__":
    print(f"{'':32}", *(f"{name:>6}" for name in DEMAPPERS))
    with ProcessPoolExecutor() as pool:
        for name in sys.argv[1:] or CASES:
            found = pool.map(needed_snr_db, [name] * len(DEMAPPERS), DEMAPPERS)
            print(f"{name:22} {CASES[name][0]:9}", *(f"{each:6.2f}" for each in found), flush=True)
