"""The relay's error-rate plot."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from relaychart.relay.regions import genie_error_rate


def line_style(number: int) -> dict[str, Any]:
    return {"color": f"C{number}", "marker": "os^Dx+*p"[number % 8], "markersize": 5, "fillstyle": "none"}


def draw_rates(axes: Axes, number: int, snr: np.ndarray, rates: np.ndarray, label: str | None = None) -> None:
    """`rates` [points, 3] are error rates and their intervals. With no error, only the upper limit shows."""
    rate, low, high = rates.T
    seen, bars = rate > 0, np.stack([rate - low, high - rate])
    axes.errorbar(snr, np.where(seen, rate, np.nan), bars, capsize=2, label=label, **line_style(number))
    axes.plot(snr[~seen], high[~seen], "v", color=f"C{number}", markersize=5, fillstyle="none")


def draw_error_rates(axes: Axes, results: Sequence[dict[str, Any]], **genie: Any) -> None:
    """One curve a demapper, with 95 % intervals.

    `genie` are the options of `genie_error_rate`.
    """
    snrs = [result["snr_db"] for result in results]
    span = np.linspace(min(snrs) - 0.5, max(snrs) + 0.5, 12)
    axes.semilogy(
        span, [genie_error_rate(snr, **genie) for snr in span], "k--", lw=1, label="genie, calculated"
    )
    for number, name in enumerate(dict.fromkeys(result["demapper"] for result in results)):
        own = sorted((r for r in results if r["demapper"] == name), key=lambda r: r["snr_db"])
        rates = np.array([(r["ber"], *r["ber_interval"]) for r in own])
        draw_rates(
            axes, number, np.array([r["snr_db"] for r in own]), rates, f"{name}, {own[0]['pilots']:,} pilots"
        )
    axes.set_ylim(bottom=max(axes.get_ylim()[0], 0.1 / max(result["bits"] for result in results)))
    axes.set(xlabel="SNR of source A (dB)", ylabel="XOR bit error rate")
    axes.grid(which="both", alpha=0.25)
    axes.legend(fontsize="small")


def error_rate_figure(panels: Mapping[str, Sequence[dict[str, Any]]], **genie: Any) -> Figure:
    """Results side by side, under their titles."""
    figure = Figure(figsize=(1 + 5 * len(panels), 4.4), layout="constrained")
    grid = figure.subplots(1, len(panels), squeeze=False, sharey=True)
    for axes, (title, results) in zip(grid[0], panels.items(), strict=True):
        draw_error_rates(axes, results, **genie)
        axes.set_title(title, wrap=True)
    return figure
