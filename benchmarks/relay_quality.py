"""Every error rate and gap that docs/relay.md gives for the learned demapper.

./run python benchmarks/relay_quality.py [channels] [cold] [clean] [changes] [labels]
"""

import argparse
from dataclasses import replace
from itertools import product

import numpy as np

from relaychart.flowgraphs.relay import Point
from relaychart.flowgraphs.relay_sweep import sweep
from relaychart.relay.model import make_pilots
from relaychart.relay.receiver import Receiver
from relaychart.relay.regions import error_probability, gap_db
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
            receiver.method.reset()
        if wild:
            channel.phase_deg = rng.uniform(0, 360)
        level = np.complex64(10 ** rng.uniform(-4, 3) * np.exp(2j * np.pi * rng.random()) if wild else 1)
        phases.append(channel.phase_deg)
        burst = channel.burst()
        receiver.demap(burst.symbols * level)
        rates.append(error_probability(lambda x: receiver.method.llr(x * level), burst.channel))  # noqa: B023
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
    return int(np.count_nonzero((receiver.demap(burst.symbols)[0] > 0) != burst.xor_bits))


def cold() -> None:
    """The first 100 bursts at 8 dB, from an untrained network; and how many of 400 the network demaps."""
    methods = ("ls", "gmm", "ann")
    print("| Channel |", " | ".join(methods), "| Demapped by the network |")
    for name in ("Clean", "Compression 1", "Clipping at 1", "DC offset 0.3+0.2j"):
        channel = RelayChannel(*PILOTS, PAYLOAD, Conditions(8, impairments=CHANNELS[name]), SEED)
        bursts = [channel.burst() for _ in range(400)]
        receivers = [Receiver(*PILOTS, PAYLOAD, method) for method in methods]
        rates = [
            np.mean([count_errors(each, burst) for burst in bursts[:100]]) / PAYLOAD for each in receivers
        ]
        ann = Receiver(*PILOTS, PAYLOAD)
        used = sum(ann.demap(burst.symbols)[1]["network"] for burst in bursts)
        print("|", " | ".join([name, *(f"{rate:.1e}" for rate in rates), f"{used} of 400"]), "|")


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
                receiver.confirm(number, burst.xor_bits)
        early, late = np.mean(errors[:100]) / PAYLOAD, np.mean(errors[300:]) / PAYLOAD
        print(f"confirmed bits: {confirmed}; first 100 bursts {early:.2e}; after 300 {late:.2e}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (channels, cold, clean, changes, labels)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="*", choices=[*parts, []], help="default: all")
    for name in parser.parse_args().part or parts:
        parts[name]()
