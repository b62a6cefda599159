"""Every error rate and gap that docs/relay.md gives for the learned demapper.

./run python benchmarks/relay_quality.py [channels] [cold] [clean] [changes] [labels] [carriers] [modulations]
"""

import argparse
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
from scipy.special import expit

from relaychart.flowgraphs.relay import PILOTS as DEFAULT_PILOTS
from relaychart.flowgraphs.relay import Point
from relaychart.flowgraphs.relay_sweep import sweep
from relaychart.relay.model import make_pilots
from relaychart.relay.receiver import Receiver
from relaychart.relay.regions import error_probability, gap_db, genie_error_rate
from relaychart.relay.simulation import Conditions, RelayChannel, SimulatedBurst
from relaychart.sim.impairments import Impairments

PILOTS, PAYLOAD, SEED = make_pilots(32), 2048, 11
CHANNELS = {
    "Clean": Impairments(),
    "Compression 1": Impairments(compression=1),
    "Compression 0.4": Impairments(compression=0.4),
    "Clipping at 1": Impairments(clipping=1),
    "DC offset 0.3+0.2j": Impairments(dc_offset=0.3 + 0.2j),
    "IQ imbalance 3 dB, 15°": Impairments(iq_gain_db=3, iq_phase_deg=15),
    "Impulses on 2 %": Impairments(impulses=0.02),
    "Tone of 0.4": Impairments(interferer=0.4),
}


def channels() -> None:
    """Each method on each channel at 8 dB, through the flowgraph."""
    methods = ("genie", "ls", "em", "gmm", "p3", "ann")
    points = [
        Point(method, Conditions(8, impairments=impairments), bursts=bursts, warm_up=warm_up, seed=SEED)
        for impairments, method in product(CHANNELS.values(), methods)
        for bursts, warm_up in [(80, 10) if method == "p3" else (800, 300)]
    ]
    results = iter(result for _, result in sorted(sweep(points)))
    print("| Channel |", " | ".join(methods), "| MI of gmm | MI of ann |")
    for name in CHANNELS:
        row = {method: next(results) for method in methods}
        rates = [f"{result['ber']:.2e}" for result in row.values()]
        information = [f"{row[method]['mutual_information']:.3f}" for method in ("gmm", "ann")]
        print("|", " | ".join([name, *rates, *information]), "|")


def integrated_gap(snr_db: float, gain: float, method: str, fresh: bool, wild: bool) -> float:
    """With `wild`, each burst has a random level, common phase and phase of h."""
    rng = np.random.default_rng(SEED)
    channel = RelayChannel(*PILOTS, PAYLOAD, Conditions(snr_db, gain), SEED)
    receiver, rates, phases = Receiver(*PILOTS, PAYLOAD, method), [], []
    for _ in range(200):
        if fresh:
            receiver = Receiver(*PILOTS, PAYLOAD, method)
        if wild:
            channel.phase_deg = rng.uniform(0, 360)
        level = np.complex64(10 ** rng.uniform(-4, 3) * np.exp(2j * np.pi * rng.random()) if wild else 1)
        phases.append(channel.phase_deg)
        burst = channel.burst()
        receiver.demap(burst.symbols * level)
        rates.append(error_probability(lambda x: receiver.rule(x * level), burst.channel))  # noqa: B023
    return gap_db(float(np.mean(rates)), snr_db, gain, np.array(phases))


def clean() -> None:
    """Gaps to the genie from integrated decision regions, then the loss of mutual information."""
    snrs, gains = (0, 4, 8, 12), (1.0, 0.8, 0.5)
    print("| Worst gap over |h| =", gains, "|", " | ".join(f"{snr} dB" for snr in snrs), "|")
    for name, *case in [
        ("ann, first burst", "ann", True, False),
        ("ann, 200 bursts", "ann", False, False),
        ("ann, random phases and levels", "ann", False, True),
        ("ls", "ls", False, False),
    ]:
        gaps = [max(integrated_gap(snr, gain, *case) for gain in gains) for snr in snrs]  # type: ignore[arg-type]
        print("|", " | ".join([name, *(f"{gap:.3f}" for gap in gaps)]), "|", flush=True)
    cases = product(range(0, 9, 2), gains, ("genie", "ann"))
    points = [Point(method, Conditions(snr, gain), bursts=200, seed=SEED) for snr, gain, method in cases]
    information = np.reshape([result["mutual_information"] for _, result in sorted(sweep(points))], (-1, 2))
    print(f"Worst loss of information, 0 to 8 dB: {np.max(information[:, 0] - information[:, 1]):.4f} bit")


def count_errors(receiver: Receiver, burst: SimulatedBurst) -> int:
    return int(np.count_nonzero((receiver.demap(burst.symbols)[0] > 0) != burst.bits()))


def cold() -> None:
    """From an untrained network at 8 dB, over ten seeds; the last column is after 300 bursts."""
    spans = {"first 30": np.s_[:30], "next 30": np.s_[30:60], "300 to 500": np.s_[300:]}
    print("| Channel | gmm |", " | ".join(f"ann, {name}" for name in spans), "| Its weight then |")
    for name in ("Clean", "Compression 1", "Clipping at 1", "DC offset 0.3+0.2j", "IQ imbalance 3 dB, 15°"):
        rival, own, weights = [], [], []
        for seed in range(SEED, SEED + 10):
            channel = RelayChannel(*PILOTS, PAYLOAD, Conditions(8, impairments=CHANNELS[name]), seed)
            bursts = [channel.burst() for _ in range(500)]
            gmm, ann = (Receiver(*PILOTS, PAYLOAD, method, seed=seed) for method in ("gmm", "ann"))
            rival += [count_errors(gmm, burst) for burst in bursts[300:]]
            results = [(*ann.demap(burst.symbols), burst.bits()) for burst in bursts]
            own.append([np.count_nonzero((llr > 0) != bits) for llr, _, bits in results])
            weights += [report["network_weight"] for _, report, _ in results[300:]]
        counts = [np.mean(rival), *(np.mean(own, axis=0)[span].mean() for span in spans.values())]
        cells = [f"{count / PAYLOAD:.2e}" for count in counts]
        print("|", " | ".join([name, *cells, f"{np.mean(weights):.2f}"]), "|", flush=True)


def gap_to_genie(snr_db: float, most_cfo: float, modulation: str, bursts: int) -> tuple[float, int]:
    """In dB, and the damaged bursts. Each burst has new CFOs, and both receivers see the same noise."""
    pilots, rng = make_pilots(DEFAULT_PILOTS[modulation], modulation), np.random.default_rng(SEED)
    channel = RelayChannel(*pilots, PAYLOAD, Conditions(snr_db), SEED, modulation)
    options: dict[str, Any] = {"modulation": modulation, "network_map": "adaptive"}
    genie, ann = (Receiver(*pilots, PAYLOAD, method, **options) for method in ("genie", "ann"))
    expected = np.zeros(2)
    for _ in range(bursts):
        cfo_a, cfo_b = rng.uniform(-most_cfo, most_cfo, 2)
        channel.conditions = Conditions(snr_db, cfo_a=cfo_a, cfo_b=cfo_b)
        burst = channel.burst()
        # The genie's posterior gives each decision's chance of being wrong, which beats counting rare errors.
        for number, receiver in enumerate((genie, ann)):
            llr, report = receiver.demap(burst.symbols, burst.channel)
            assert genie.last_burst
            (truth,) = genie.runner.llrs(genie.last_burst, (report["network_map"],)).values()
            expected[number] += expit(truth[-len(llr) :] * np.where(llr > 0, -1, 1)).sum()
    options["network_map"] = "xor" if most_cfo else "adaptive"
    here, lower = (genie_error_rate(snr, **options) for snr in (snr_db, snr_db - 0.2))
    return 0.2 * np.log(expected[1] / expected[0]) / np.log(lower / here), ann.damaged_bursts


def carriers() -> None:
    """The default demapper's gap to the genie, then error rates where distortion meets steady CFOs."""
    for modulation, snrs, bursts in (("bpsk", (0, 4, 7, 10), 600), ("qpsk", (4, 8, 12, 16), 240)):
        for most_cfo in (0, 0.01):
            cells = [
                "{} dB: {:.3f} ({})".format(snr, *gap_to_genie(snr, most_cfo, modulation, bursts))
                for snr in snrs
            ]
            print(f"| {modulation} | CFOs to {most_cfo} |", " | ".join(cells), "|", flush=True)
    for name in ("Compression 1", "Clipping at 1", "DC offset 0.3+0.2j", "IQ imbalance 3 dB, 15°"):
        conditions = Conditions(8, impairments=CHANNELS[name], cfo_a=0.003, cfo_b=-0.001)
        compare(
            name,
            [Point(m, conditions, bursts=400, warm_up=300, seed=SEED) for m in ("genie", "em", "gmm", "ann")],
        )


def modulations() -> None:
    """Both maps on a clean channel, then the adaptive one behind a distorting receiver."""
    methods = ("genie", "em", "gmm", "ann")
    for modulation, snr, network_map, impairments in [
        ("qpsk", 16, "xor", Impairments()),
        ("qpsk", 16, "adaptive", Impairments()),
        ("qpsk", 16, "adaptive", Impairments(compression=0.6)),
        ("qpsk", 16, "adaptive", Impairments(clipping=1.3)),
        ("16qam", 30, "xor", Impairments()),
        ("16qam", 30, "adaptive", Impairments()),
        ("16qam", 30, "adaptive", Impairments(compression=0.3)),
    ]:
        point = Point("", Conditions(snr, impairments=impairments), bursts=240, warm_up=240, seed=SEED)
        point = replace(point, modulation=modulation, network_map=network_map)
        amounts = {name: amount for name, amount in vars(impairments).items() if amount}
        compare(
            f"{modulation}, {snr} dB, {network_map}, {amounts}", [replace(point, method=m) for m in methods]
        )


def compare(name: str, points: list[Point]) -> None:
    cells = [f"{each['demapper']} {each['ber']:.2e} ({each['damaged']})" for _, each in sorted(sweep(points))]
    print("|", " | ".join([name, *cells]), "|", flush=True)


def changes() -> None:
    """One run in which the distortion starts, stops and changes."""
    channel = RelayChannel(*PILOTS, PAYLOAD, Conditions(8), SEED)
    receivers = [Receiver(*PILOTS, PAYLOAD, method) for method in ("em", "ann")]
    print(
        "| Then, for 400 bursts | errors of em / ann: first 10 | next 90 | last 300 | bursts clearly worse |"
    )
    for name in ("Clean", "Compression 1", "Clean", "DC offset 0.3+0.2j", "Clipping at 1", "Compression 0.4"):
        channel.conditions = replace(channel.conditions, impairments=CHANNELS[name])
        bursts = [channel.burst() for _ in range(400)]
        em, ann = (np.array([count_errors(receiver, burst) for burst in bursts]) for receiver in receivers)
        parts = [
            f"{a.sum()} / {b.sum()}"
            for a, b in zip(np.split(em, [10, 100]), np.split(ann, [10, 100]), strict=True)
        ]
        worse = np.count_nonzero(ann - em > 3 * np.sqrt(ann + em))  # three standard deviations
        print("|", " | ".join([name, *parts, str(worse)]), "|")


def labels() -> None:
    """What confirmed payload bits add under compression, if every burst's came back."""
    for confirmed in (False, True):
        channel = RelayChannel(*PILOTS, PAYLOAD, Conditions(8, impairments=CHANNELS["Compression 1"]), SEED)
        receiver, errors = Receiver(*PILOTS, PAYLOAD), []
        for number in range(1100):
            burst = channel.burst()
            errors.append(count_errors(receiver, burst))
            if confirmed:
                receiver.confirm(number, burst.bits())
        early, late = np.mean(errors[:100]) / PAYLOAD, np.mean(errors[300:]) / PAYLOAD
        print(f"confirmed bits: {confirmed}; first 100 bursts {early:.2e}; after 300 {late:.2e}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (channels, cold, clean, changes, labels, carriers, modulations)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="*", choices=[*parts, []], help="default: all")
    for name in parser.parse_args().part or parts:
        parts[name]()
