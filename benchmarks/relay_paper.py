"""Redraws the relay paper's figures as docs/images/relay_paper.png, and prints the gaps of P1 to P3.

./run python benchmarks/relay_paper.py
"""

from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from relaychart.relay.demappers import schedule as paper
from relaychart.relay.demappers.paper import Network
from relaychart.relay.model import Channel, make_pilots
from relaychart.relay.receiver import Receiver
from relaychart.relay.regions import (
    Rule,
    error_probability,
    gap_db,
    genie_error_rate,
    known_channel_rule,
    on_grid,
)
from relaychart.relay.simulation import Conditions, RelayChannel, superpose

SNRS_DB, PERIODS, SEEDS = (0, 4, 6, 8, 12), (3, 5), range(2)
PHASES = Conditions.drift_deg * np.arange(30)
EXAMPLE = Channel.of_paper(np.exp(1j * np.pi / 4), 6)
SCHEDULE = paper.Schedule()


def trained(pilots: int, seed: int) -> tuple[Rule, np.ndarray, np.ndarray]:
    """A network's rule after one long training on the example channel, with its symbols and their labels."""
    rng, (bits_a, bits_b) = np.random.default_rng(seed), make_pilots(pilots)
    network, x = Network(2, rng), superpose(bits_a, bits_b, EXAMPLE, rng)
    network.fit(x, bits_a ^ bits_b, SCHEDULE.long_epochs, SCHEDULE.long_rate, rng)
    return lambda symbols: np.diff(network.log_posteriors(symbols), axis=0)[0], x, bits_a ^ bits_b


def follow(procedure: str, period: int, snr_db: float, seed: int, bursts: int) -> tuple[float, np.ndarray]:
    """The error rate of a procedure on the drifting channel, and its weight change `[3, epochs]`."""
    pilots = make_pilots(paper.PILOTS)
    channel = RelayChannel(*pilots, 1, Conditions(snr_db), seed)
    receiver, rates, changes = Receiver(*pilots, 1, procedure, paper.Schedule(period), seed), [], []
    for _ in range(bursts):
        burst = channel.burst()
        changes.append(receiver.demap(burst.symbols)[1]["weight_change"])
        rates.append(error_probability(receiver.rule, burst.channel))
    return float(np.mean(rates)), np.hstack(changes)


def draw_regions(panels: list[Axes]) -> None:
    network_rule, x, labels = trained(paper.PILOTS, 0)
    rules: dict[str, Rule] = {
        "True metric": known_channel_rule(EXAMPLE),
        "Trained network": network_rule,
        "Distance": known_channel_rule(EXAMPLE, max_log=True),
    }
    for axes, (title, rule) in zip(panels, rules.items(), strict=True):
        regions = on_grid(rule, 3, 400)[0] > 0
        axes.imshow(regions, origin="lower", extent=(-3, 3, -3, 3), cmap="coolwarm", alpha=0.25)
        axes.scatter(x.real[:600], x.imag[:600], s=3, c=labels[:600], cmap="coolwarm")
        axes.set(title=f"{title} (45°, 6 dB)", xlabel="Re x", ylabel="Im x", xlim=(-3, 3), ylim=(-3, 3))


def draw_pilot_length(axes: Axes) -> None:
    lengths = (30, 100, 200, 300, 500, 1000, 2000, 4000)
    accuracy = 1 - np.array(
        [[error_probability(trained(length, seed)[0], EXAMPLE) for seed in range(5)] for length in lengths]
    )
    axes.semilogx(lengths, accuracy.mean(1), "o-", label="network, mean and range of 5")
    axes.fill_between(lengths, accuracy.min(1), accuracy.max(1), alpha=0.2)
    best = 1 - error_probability(known_channel_rule(EXAMPLE), EXAMPLE)
    axes.axhline(best, color="k", ls="--", lw=1, label="true metric")
    axes.set(title="Pilot length (45°, 6 dB)", xlabel="Pilots, D", ylabel="Accuracy")
    axes.legend()
    print("accuracy:", dict(zip(lengths, accuracy.mean(1).round(4).tolist(), strict=True)), f"of {best:.4f}")


def draw_weight_change(axes: Axes, procedure: str) -> None:
    for layer, change in enumerate(follow(procedure, 3, 6, 0, 6)[1], 1):
        axes.semilogy(change, lw=1, label=f"layer {layer}")
    for epoch in np.cumsum([30, 20, 20, 30, 20]):
        axes.axvline(epoch, color="k", lw=0.5, ls=":")
    axes.set(title=f"Weight change, {procedure.upper()} (6 dB)", xlabel="Epoch; dotted at each burst")
    axes.set(ylabel="Equation (2)", ylim=(1e-8, 1))
    axes.legend(loc="upper right", ncols=3, fontsize="small")


def draw_error_rates(panels: list[Axes]) -> None:
    cases = list(product(PERIODS, paper.PROCEDURES, SNRS_DB, SEEDS))
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        runs = [
            pool.submit(follow, name, period, snr, seed, len(PHASES)) for period, name, snr, seed in cases
        ]
        rates = np.reshape([run.result()[0] for run in runs], (len(PERIODS), 3, len(SNRS_DB), -1)).mean(-1)
    channels = [[Channel.of_paper(h, snr) for h in np.exp(1j * np.deg2rad(PHASES))] for snr in SNRS_DB]
    distance = [
        np.mean([error_probability(known_channel_rule(c, max_log=True), c) for c in row]) for row in channels
    ]
    genie = [genie_error_rate(snr, 1, PHASES) for snr in SNRS_DB]

    def print_gaps(name: str, curve: np.ndarray | list) -> None:
        gaps = [f"{gap_db(rate, snr, 1, PHASES):.2f}" for rate, snr in zip(curve, SNRS_DB, strict=True)]
        print("|", " | ".join([name, *gaps]), "|")

    print("| Gap in dB at |", " | ".join(f"{snr} dB" for snr in SNRS_DB), "|")
    print_gaps("Distance", distance)
    for axes, period, curves in zip(panels, PERIODS, rates, strict=False):
        axes.semilogy(SNRS_DB, genie, "k--", lw=1, label="true metric")
        axes.semilogy(SNRS_DB, distance, "k:", lw=1, label="distance")
        for name, curve, colour in zip(paper.PROCEDURES, curves, ("C2", "C0", "C3"), strict=True):
            axes.semilogy(SNRS_DB, curve, "o-", color=colour, fillstyle="none", label=name.upper())
            print_gaps(f"{name.upper()}, I = {period}", curve)
        axes.set(title=f"Error rate, I = {period}", xlabel="SNR (dB)", ylabel="XOR bit error rate")
        axes.legend()


def main() -> None:
    figure = Figure(figsize=(12, 10.5), layout="constrained")
    grid = figure.add_gridspec(3)
    rows = [figure.add_subfigure(grid[row]) for row in range(3)]
    top, middle, bottom = (row.subplots(1, count) for row, count in zip(rows, (3, 3, 2), strict=True))
    draw_regions(top)
    draw_pilot_length(middle[0])
    draw_weight_change(middle[1], "p3")
    draw_weight_change(middle[2], "p1")
    draw_error_rates(bottom)
    figure.savefig(Path(__file__).parents[1] / "docs/images/relay_paper.png", dpi=90)


if __name__ == "__main__":
    main()
