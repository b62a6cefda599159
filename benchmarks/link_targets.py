"""The link's quality figures. All are in air time, so the machine's speed and load don't change them.

./run python benchmarks/link_targets.py [errors] [files] [goodput] [noise] [clipping]
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from relaychart.link import layout
from relaychart.link.acquisition import MARGIN, find
from relaychart.link.simulation import Simulation
from relaychart.link.station import CYCLE_SAMPLES, Report
from relaychart.link.waveform import SPS
from relaychart.relay.regions import gap_db, genie_error_rate
from relaychart.sim.air import Air, Conditions

FILE_BYTES = 200_000
CORNERS = [(2.5, -2.5, 0.0), (2.5, -2.5, 2.5), (-2.5, -2.5, 2.5)]  # ppm of A, B and the relay


def hard_case(seed: int, **conditions: Any) -> Conditions:
    """10 dB of imbalance. Even seeds put the oscillators at the ends of their range; odd ones draw them."""
    errors = zip(layout.NODES, CORNERS[seed // 2 % len(CORNERS)], strict=True)
    flaws = {} if seed % 2 else {name: {"carrier_ppm": ppm, "clock_ppm": ppm} for name, ppm in errors}
    return Conditions(imbalance_db=10 if seed % 4 < 2 else -10, flaws=flaws, **conditions)


class Alignment:
    """Call it at each step. It times the frames on their way to the relay, before any noise is added."""

    def __init__(self, air: Air) -> None:
        self._radios = air.radios
        self._starts: dict[int, dict[str, float]] = {}
        self._seen: list[np.ndarray] = []

    def __call__(self) -> bool:
        relay = self._radios["relay"]
        for first, burst in relay.arriving:
            if len(burst) < layout.UPLINK * SPS or any(burst is seen for seen in self._seen):
                continue
            for source in layout.SOURCES:
                place = layout.PREAMBLE_AT[source] * SPS
                if arrival := find(source, burst, place + MARGIN, place + 4 * MARGIN):
                    cycle = (relay.flaws.first_sample + first) // CYCLE_SAMPLES
                    self._starts.setdefault(cycle, {})[source] = first + arrival.position - place
        self._seen = [burst for _, burst in relay.arriving]
        return False

    def by_cycle(self) -> dict[int, float]:
        """Rms along each frame of B's lateness less A's, in symbols, by cycles since the relay started."""
        drift = 1e-6 * (self._radios["a"].flaws.clock_ppm - self._radios["b"].flaws.clock_ppm)
        along = drift * np.linspace(0, layout.UPLINK, 64)
        origin = self._radios["relay"].flaws.first_sample // CYCLE_SAMPLES
        return {
            cycle - origin: float(np.sqrt(np.mean(((starts["b"] - starts["a"]) / SPS + along) ** 2)))
            for cycle, starts in self._starts.items()
            if len(starts) == 2
        }


def frames_of(link: Simulation, seconds: float) -> tuple[list[Report], dict[int, float]]:
    reports: list[Report] = []
    link.stations["relay"].listeners.append(reports.append)
    alignment = Alignment(link.air)
    link.run(seconds, alignment)
    return [report for report in reports if "bits" in report], alignment.by_cycle()


def error_rate(frames: list[Report]) -> float:
    return sum(frame["errors"] for frame in frames) / sum(frame["bits"] for frame in frames)


def errors(seeds: int = 12) -> None:
    print(f"Uncoded errors and alignment: {seeds} cold starts of 4 s each, every frame counted")
    for snr_db in (8, 3):
        runs = [frames_of(Simulation(hard_case(seed, snr_db=snr_db), seed), 4) for seed in range(seeds)]
        frames = [frame for run, _ in runs for frame in run]
        rate, worst = error_rate(frames), max(error_rate(run) for run, _ in runs)
        lost = sum(frame["state"] == "bad" for frame in frames)
        print(
            f"  {snr_db} dB: {rate:.2e} (genie {genie_error_rate(snr_db):.2e}), "
            f"gap {gap_db(rate, snr_db):.2f} dB, worst run {gap_db(worst, snr_db):.2f} dB; "
            f"{lost} of {len(frames)} frames failed"
        )
        rms = [np.sqrt(np.mean(np.square(list(cycles.values())))) for _, cycles in runs]
        late = max(value for _, cycles in runs for cycle, value in cycles.items() if cycle >= 20)
        print(
            f"        first frame by cycle {max(min(cycles) for _, cycles in runs)}; from there, misalignment"
            f" {np.sqrt(np.mean(np.square(rms))):.3f} symbol rms, worst run {max(rms):.3f};"
            f" worst frame from cycle 20 on {late:.3f}"
        )


def exchange(*options: str) -> dict[str, Any]:
    """Run `relaychart link` with FILE_BYTES each way, and check what arrives."""
    with tempfile.TemporaryDirectory() as folder:
        sent = {name: np.random.default_rng(ord(name)).bytes(FILE_BYTES) for name in "ab"}
        for name, content in sent.items():
            Path(folder, name).write_bytes(content)
        command = [sys.executable, "-m", "relaychart", "link", "--send-a", "a", "--send-b", "b", "--out", "."]
        command += ["--imbalance", "10", "--json", *options]
        summary = json.loads(subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout)
        exact = all(Path(folder, f"at_{to}.bin").read_bytes() == sent[by] for by, to in ("ab", "ba"))
    again = sum(node["retransmissions"] for node in summary["nodes"].values())
    print(
        f"  {' '.join(options):22} {'byte-exact' if exact else 'WRONG'}, {summary['air_seconds']:.1f} s, "
        f"{summary['goodput_bps'] / 1e3:.1f} kbit/s, {summary['gain_over_four_slots']:.2f} x four slots, "
        f"{again} retransmissions"
    )
    if not exact:
        raise SystemExit(1)
    return summary


def files() -> None:
    print(f"relaychart link, {FILE_BYTES} bytes each way")
    exchange("--snr", "7")
    exchange("--snr", "3")
    exchange("--snr", "7", "--loss", "0.1")


def goodput() -> None:
    print("Goodput, from switching on to the last acknowledgement")
    exchange("--snr", "10")


def noise() -> None:
    link = Simulation(Conditions(loss=1))
    link.run(60)
    counts = [station.counts for station in link.stations.values()]
    print(
        "A minute of noise alone at all three nodes: "
        f"{sum(each['frames'] - each['bad_frames'] for each in counts)} frames and "
        f"{sum(each['beacons'] for each in counts)} beacons accepted"
    )


def clipping() -> None:
    print("Uncoded errors at 8 dB with the relay's converter overdriven, over the last 10 of 30 s")
    for gain_db in (18, 22, 26):
        rates = []
        for demapper in ("map", "ann"):
            conditions = Conditions(snr_db=8, imbalance_db=0, flaws={"relay": {"rx_gain_db": gain_db}})
            frames, _ = frames_of(Simulation(conditions, 1, demapper), 30)
            rates.append(f"{demapper} {error_rate([each for each in frames if each['seconds'] > 20]):.2e}")
        print(f"  {np.mean([each['clipped'] for each in frames]):5.1%} of values clipped: {', '.join(rates)}")


def main() -> None:
    parts = {part.__name__: part for part in (errors, files, goodput, noise, clipping)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    for name in parser.parse_args().parts or parts:
        parts[name]()  # type: ignore[operator]


if __name__ == "__main__":
    main()
