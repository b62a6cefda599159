"""What the chart commands tell the user about files and charts."""

import contextlib
from pathlib import Path
from typing import Any

import numpy as np

from relaychart.chart import metrics
from relaychart.chart.csi.timeline import walks
from relaychart.chart.reduction import Reduction
from relaychart.displays.scene import Placed, Room
from relaychart.errors import UserError
from relaychart.files.csi import CsiFile
from relaychart.files.outputs import StrPath, atomic_write

_NAMED = 4  # transmitters that `info` lists
_GAP = 10  # usual steps of time
_FFT_NOTE = "note: the subcarriers start at the carrier (FFT order), which `fit` allows for"


def file_facts(source: CsiFile, mask: np.ndarray, usable: np.ndarray, fft_order: bool) -> dict[str, Any]:
    rows, antennas, subcarriers = source.shape
    return {
        "file": source.name,
        "rows": rows,
        "antennas": antennas,
        "subcarriers": subcarriers,
        "unusable_rows": int((~usable).sum()),
        "dead_subcarriers": np.flatnonzero(~mask).tolist(),
        "groups": None if source.groups is None else source.groups.tolist(),
        "transmitters": [] if source.transmitters is None else np.unique(source.transmitters).tolist(),
        "positions": 0 if source.pos is None else int(np.isfinite(source.pos).all(axis=1).sum()),
        "times": None if source.t is None else _time_facts(source),
        "capture": source.capture or None,
        "carrier_hz": source.band and source.band.carrier,
        "subcarrier_offsets_hz": source.band and source.band.offsets.tolist(),
        "notes": [f"note: {note}" for note in source.notes]
        + [note for note in (source.t is None and source.missing_times, fft_order and _FFT_NOTE) if note],
    }


def _time_facts(source: CsiFile) -> dict[str, Any]:
    t = source.times()
    segments = walks(len(t), source.segments, source.transmitters)
    order = np.lexsort((t, segments))
    order = order[np.isfinite(t[order])]
    steps = np.diff(t[order])[np.diff(segments[order]) == 0]
    usual = float(np.median(steps[steps > 0])) if steps.any() else np.inf
    return {
        "duration_s": float(steps.sum()),
        "rate": 1 / usual,
        "segments": 1 if source.segments is None else len(np.unique(source.segments)),
        "gaps": int((steps > _GAP * usual).sum()),
        "repeated": int((steps == 0).sum()),
        "missing": len(t) - len(order),
        "sorted": bool((np.diff(order)[np.diff(segments[order]) == 0] > 0).all()),
    }


def describe_file(facts: dict[str, Any]) -> str:
    times = facts["times"]
    duration = "unknown"
    if times:
        counts = [f"{name}: {times[name]:,}" for name in ("gaps", "repeated", "missing") if times[name]]
        duration = "; ".join(
            [f"{times['duration_s']:,.1f} s, usually {times['rate']:.4g} rows a second", *counts]
            + [f"segments: {times['segments']}"] * (times["segments"] > 1)
            + ["not in order of time"] * (not times["sorted"])
        )
    lines = {
        "file": facts["file"],
        "capture": facts["capture"] and f"from {facts['capture']}",
        "band": facts["subcarrier_offsets_hz"]
        and _describe_band(facts["carrier_hz"], facts["subcarrier_offsets_hz"]),
        "shape": "{rows:,} rows x {antennas} antennas x {subcarriers} subcarriers".format_map(facts),
        "duration": duration,
        "unusable rows": f"{facts['unusable_rows']:,}",
        "dead subcarriers": _spans(facts["dead_subcarriers"]) or "none",
        "antenna groups": ",".join(map(str, facts["groups"] or [])) or "one",
        "transmitters": _describe_senders(facts["transmitters"]),
        "true positions": f"{facts['positions']:,} rows" if facts["positions"] else "none",
    }
    return "\n".join([f"{name:18}{text}" for name, text in lines.items() if text] + facts["notes"])


def _describe_band(carrier: float | None, offsets: list[float]) -> str:
    around = f"{carrier / 1e6:g} MHz" if carrier else "a carrier that the file doesn't name"
    return f"{offsets[0] / 1e6:+.4g} to {offsets[-1] / 1e6:+.4g} MHz around {around}"


def _describe_senders(names: list[str]) -> str:
    listed = ", ".join(ascii(name)[1:-1] or "unnamed" for name in names[:_NAMED])
    more = ", ..." if len(names) > _NAMED else ""
    return f"{len(names)}: {listed}{more}" if names else "not named"


def describe_reduction(reduction: Reduction | None) -> str | None:
    if reduction is None or reduction.subcarriers_in == reduction.subcarriers_out:
        return None
    how = "a window of delays" if reduction.method == "delay" else "averaging"
    return f"reducing {reduction.subcarriers_in} subcarriers to {reduction.subcarriers_out} by {how}"


def scores(placed: Placed) -> dict[str, float]:
    """`metrics.score` with the error's quantiles. A chart in metres is also judged with no fit at all."""
    assert placed.positions is not None
    result, found = metrics.score(placed.points, placed.positions), placed.found()
    errors = found.errors()
    if placed.in_metres:
        result["direct_error_m"] = float(errors.mean())
    result |= {"median_m": float(np.median(errors)), "p90_m": float(np.quantile(errors, 0.9))}
    if placed.in_metres and found.radius is not None and np.isfinite(found.radius).all():
        result["within_radius"] = float(np.mean(errors <= found.radius))
    return result | {"no_point": 1 - len(errors) / len(placed.points)}


def describe_scores(scores: dict[str, float]) -> str:
    text = "TW {tw:.4f}, CT {ct:.4f}, stress {stress:.3f}, mean error {error_m:.2f} m after an affine fit"
    text += " and {direct_error_m:.2f} m with none" * ("direct_error_m" in scores)
    text += "\nmedian {median_m:.2f} m, 90th percentile {p90_m:.2f} m"
    text += "; {within_radius:.0%} within their radius" * ("within_radius" in scores)
    return (text + "; {no_point:.2%} of the rows have no point" * (scores["no_point"] > 0)).format_map(scores)


def describe_unseen(scores: dict[str, float], later_walk: bool) -> str:
    held_out = "every fifth position, held out from a second chart that learned only the rest"
    return f"On {'a later walk' if later_walk else held_out}:\n{describe_scores(scores)}"


def save_plot(path: StrPath, placed: Placed, room: Room | None = None, caption: str | None = None) -> None:
    """The chart beside the true positions, with a `caption` or its scores; or alone, coloured by time."""
    from relaychart.displays.chart_plots import chart_figure  # matplotlib is slow to import

    figure = chart_figure(placed, room)
    if placed.positions is not None:
        with contextlib.suppress(UserError):  # too few positions to score are still worth a picture
            figure.suptitle(caption or describe_scores(scores(placed)), fontsize="medium")
    _save(figure, path)


def save_error_plot(path: StrPath, placed: Placed) -> None:
    from relaychart.displays.chart_plots import error_figure

    _save(error_figure(placed), path)


def _save(figure: Any, path: StrPath) -> None:
    with atomic_write(path) as file:
        figure.savefig(file, format=Path(path).suffix[1:].lower(), dpi=130)


def _spans(numbers: list[int]) -> str:
    runs = np.split(np.array(numbers), np.flatnonzero(np.diff(numbers) != 1) + 1) if numbers else []
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs)
