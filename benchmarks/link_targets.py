"""The link's quality figures. All are in air time, so the machine's speed and load don't change them.

./run python benchmarks/link_targets.py [goodput] [schemes] [fading] [echoes] [oscillators] [changes] ...

Levels are equal, and all else is at its default unless a part says so.
"""

import argparse
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from relaychart.files.profile import Profile
from relaychart.link import NODES, SOURCES
from relaychart.link.simulation import Simulation
from relaychart.link.station import Report
from relaychart.link.transport.transfer import Transfer
from relaychart.sim.air import Conditions

Given = TypeVar("Given")
Found = TypeVar("Found")
FIRST_SEED = 100


@dataclass(frozen=True)
class Case:
    air: dict[str, Any]
    seed: int = FIRST_SEED
    scheme: str = "auto"
    file_bytes: int = 200_000
    profile: Profile = field(default_factory=Profile)

    def link(self, traffic: dict[str, Transfer] | None = None) -> Simulation:
        conditions = replace(Conditions(imbalance_db=0), **self.air)
        return Simulation(conditions, self.seed, "ann", self.profile, traffic, self.scheme)


def on_all_cores(function: Callable[[Given], Found], cases: Iterable[Given]) -> list[Found]:
    with ProcessPoolExecutor() as pool:
        return list(pool.map(function, cases))


def with_seeds(case: Case, count: int) -> list[Case]:
    return [replace(case, seed=FIRST_SEED + number) for number in range(count)]


def transfers(case: Case, folder: str) -> dict[str, Transfer]:
    rng, ends = np.random.default_rng(case.seed), {}
    for name in SOURCES:
        Path(folder, name).write_bytes(rng.bytes(case.file_bytes))
        ends[name] = Transfer(rng, Path(folder, name), Path(folder, f"at_{name}"))
    return ends


def exchange(case: Case) -> float:
    """Goodput in kbit/s, from switching on to the last acknowledgement; 0 if the files don't arrive."""
    with tempfile.TemporaryDirectory() as folder:
        ends = transfers(case, folder)
        link = case.link(ends)
        link.run(5 + case.file_bytes / 2000, lambda: all(end.settled for end in ends.values()))
        if not all(end.settled for end in ends.values()):
            return 0.0
        for sender, receiver in (SOURCES, SOURCES[::-1]):
            assert Path(folder, sender).read_bytes() == Path(folder, f"at_{receiver}").read_bytes()
    return 2 * 8e-3 * case.file_bytes / link.air.time


def show(label: str, case: Case, seeds: int) -> None:
    rates = sorted(on_all_cores(exchange, with_seeds(case, seeds)))
    print(f"  {label:32} mean {np.mean(rates):3.0f}:", *(f"{rate:.0f}" for rate in rates), flush=True)


def goodput() -> None:
    """kbit/s with 200 kB each way."""
    for snr_db in (2, 5, 10, 20):
        show(f"{snr_db} dB", Case({"snr_db": snr_db}), 4)
    show("1 dB, A 6 dB stronger", Case({"snr_db": 1, "imbalance_db": 6}), 2)
    show("7 dB, 10 % of bursts lost", Case({"snr_db": 7, "loss": 0.1}), 2)
    show("7 dB, 10 % of bursts late", Case({"snr_db": 7, "late": 0.1}), 2)


def schemes() -> None:
    """kbit/s of each scheme, with its own rate adaptation."""
    snrs, rates = (2, 4, 6, 8, 10, 12, 15, 20), dict[str, np.ndarray]()
    print(f"  {'dB':8}", *(f"{snr:5}" for snr in snrs))
    for scheme in ("auto", "joint", "xor", "3-slot", "4-slot"):
        rates[scheme] = np.array(on_all_cores(exchange, [Case({"snr_db": x}, scheme=scheme) for x in snrs]))
        gain = rates["auto"][:6].mean() / rates[scheme][:6].mean()
        print(
            f"  {scheme:8}", *(f"{x:5.0f}" for x in rates[scheme]), f"auto to 12 dB: {gain:.2f}", flush=True
        )


def fading() -> None:
    """kbit/s at 15 dB."""
    for doppler in (5, 15, 30):
        show(f"Rayleigh, {doppler} Hz", Case({"snr_db": 15, "doppler": doppler}), 4)
    show("Rician, K = 4, 15 Hz", Case({"snr_db": 15, "doppler": 15, "k_factor": 4}), 2)
    show("15 Hz and half a symbol", Case({"snr_db": 15, "doppler": 15, "delay_spread": 2e-6}), 2)
    show("compression 1", Case({"snr_db": 15, "compression": 1}), 2)
    show("a tone at -10 dB", Case({"snr_db": 15, "tone": 0.316}), 2)


def echoes() -> None:
    """kbit/s at 15 dB on ten channels."""
    for symbols in (0.5, 1, 2):
        show(f"delay spread {symbols} symbols", Case({"snr_db": 15, "delay_spread": symbols / 250e3}), 10)


def oscillators() -> None:
    """Starts that deliver 10 kB each way: eight at the ends of the range, and eight drawn from it."""
    for frequency, ppm in ((2.4e9, 10), (915e6, 20), (5.8e9, 2.5)):
        cases = with_seeds(Case({"ppm": ppm}, file_bytes=10_000, profile=Profile(frequency)), 16)
        for corner in range(8):
            errors = {name: ppm * (-1) ** (corner >> place) for place, name in enumerate(NODES)}
            flaws = {name: {"carrier_ppm": error, "clock_ppm": error} for name, error in errors.items()}
            cases[corner] = replace(cases[corner], air={"flaws": flaws})
        linked = np.count_nonzero(on_all_cores(exchange, cases))
        print(f"  ±{ppm} ppm at {frequency / 1e6:g} MHz: {linked} of {len(cases)}")


def _settling(steps: tuple[float, float, int]) -> float:
    """Seconds from a step of the SNR until a frame arrives that is within 15 % of the final size."""
    before, after, seed = steps
    link, reports = Case({"snr_db": before}, seed).link(), list[Report]()
    link.run(3)
    link.air.conditions, began = replace(link.air.conditions, snr_db=after), link.stations["a"].seconds
    link.stations["a"].listeners.append(reports.append)
    link.run(3)
    good = [each for each in reports if each["state"] == "good"]
    payloads = np.array([each["payload"] for each in good])
    settled = np.abs(payloads / np.median(payloads[-12:]) - 1) < 0.15
    return float(good[int(settled.argmax())]["seconds"] - began)


def changes() -> None:
    """Seconds to follow a step of the SNR."""
    for before, after in ((20, 2), (2, 20), (10, 5), (5, 10)):
        seconds = on_all_cores(_settling, [(before, after, FIRST_SEED + seed) for seed in range(4)])
        print(f"  {before} to {after} dB:", *(f"{each:.2f}" for each in seconds), flush=True)


def _round_trips(case: Case) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        ends, trips = transfers(case, folder), list[float]()
        link, rng = case.link(ends), np.random.default_rng(case.seed)
        ends["b"].on_pdu = ends["b"].send
        ends["a"].on_pdu = lambda pdu: trips.append(link.air.time - float(pdu))
        link.run(2)
        for _ in range(40):
            ends["a"].send(f"{link.air.time:64}".encode())
            link.run(rng.uniform(0.3, 0.5))
        link.run(2)
    return trips


def latency() -> None:
    """Round trips of a PDU of 64 bytes in seconds: median, 90th percentile, longest."""
    cases = [Case({"snr_db": snr_db}, file_bytes=size) for size in (0, 10**7) for snr_db in (5, 10, 20)]
    for case, trips in zip(cases, on_all_cores(_round_trips, cases), strict=True):
        load = "under full load" if case.file_bytes else "idle"
        print(f"  {case.air['snr_db']} dB, {load}:", *np.percentile(trips, [50, 90, 100]).round(2))


def noise() -> None:
    """A minute of noise alone at all three nodes."""
    link = Case({"loss": 1}).link()
    link.run(60)
    counts = [station.counts for station in link.stations.values()]
    frames = sum(each["frames"] - each["bad_frames"] for each in counts)
    print(f"  {frames} frames and {sum(each['beacons'] for each in counts)} beacons accepted")


def main() -> None:
    parts = {
        part.__name__: part
        for part in (goodput, schemes, fading, echoes, oscillators, changes, latency, noise)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    for name in parser.parse_args().parts or parts:
        print(f"{name}: {parts[name].__doc__}", flush=True)
        parts[name]()


if __name__ == "__main__":
    main()
