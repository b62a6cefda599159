"""The link's goodput and frame errors against SNR."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from relaychart.displays.relay_plots import draw_rates, line_style


def link_figure(results: Sequence[dict[str, Any]], title: str) -> Figure:
    """One curve for each scheme and demapper, with 95 % intervals."""
    figure = Figure(figsize=(11, 4.4), layout="constrained")
    goodputs, errors = figure.subplots(1, 2, sharex=True)
    curves = dict.fromkeys((each["scheme"], each["demapper"]) for each in results)
    for number, curve in enumerate(curves):
        own = sorted((r for r in results if (r["scheme"], r["demapper"]) == curve), key=lambda r: r["snr_db"])
        snr = np.array([each["snr_db"] for each in own])
        goodput, low, high = np.array([(r["goodput_bps"], *r["goodput_interval"]) for r in own]).T / 1e3
        bars = [goodput - low, high - goodput]
        goodputs.errorbar(snr, goodput, bars, capsize=2, label=", ".join(curve), **line_style(number))
        draw_rates(
            errors, number, snr, np.array([(r["frame_error_rate"], *r["frame_error_interval"]) for r in own])
        )
    goodputs.set(ylabel="Goodput, both directions (kbit/s)", ylim=(0, None))
    errors.set(ylabel="Frames lost, end to end (▽: none, upper limit)", yscale="log", ylim=(None, 1.2))
    for axes in (goodputs, errors):
        axes.set_xlabel("SNR (dB)")
        axes.grid(which="both", alpha=0.25)
    goodputs.legend(fontsize="small")
    figure.suptitle(title, wrap=True)
    return figure
