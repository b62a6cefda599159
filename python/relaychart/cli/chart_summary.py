"""What the chart commands tell the user about files and charts."""

import contextlib
from pathlib import Path
from typing import Any

import numpy as np

from relaychart.chart import metrics
from relaychart.chart.reduction import Reduction
from relaychart.errors import UserError
from relaychart.files.csi import CsiFile
from relaychart.files.outputs import StrPath, atomic_write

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
        "positions": 0 if source.pos is None else int(np.isfinite(source.pos).all(axis=1).sum()),
        "times": None if source.t is None else _time_facts(source),
        "notes": [
            note for note in (source.t is None and source.missing_times, fft_order and _FFT_NOTE) if note
        ],
    }


def _time_facts(source: CsiFile) -> dict[str, Any]:
    t = source.times()
    segments = np.zeros(len(t)) if source.segments is None else source.segments
    order = source.time_order()
    order = order[np.isfinite(t[order])]
    steps = np.diff(t[order])[np.diff(segments[order]) == 0]
    usual = float(np.median(steps[steps > 0])) if steps.any() else np.inf
    return {
        "duration_s": float(steps.sum()),
        "rate": 1 / usual,
        "segments": len(np.unique(segments)),
        "gaps": int((steps > _GAP * usual).sum()),
        "repeated": int((steps == 0).sum()),
        "missing": len(t) - len(order),
        "sorted": bool((np.diff(order) > 0).all()),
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
        "shape": "{rows:,} rows x {antennas} antennas x {subcarriers} subcarriers".format_map(facts),
        "duration": duration,
        "unusable rows": f"{facts['unusable_rows']:,}",
        "dead subcarriers": _spans(facts["dead_subcarriers"]) or "none",
        "antenna groups": ",".join(map(str, facts["groups"] or [])) or "one",
        "true positions": f"{facts['positions']:,} rows" if facts["positions"] else "none",
    }
    return "\n".join([f"{name:18}{text}" for name, text in lines.items()] + facts["notes"])


def describe_reduction(reduction: Reduction | None) -> str | None:
    if reduction is None or reduction.subcarriers_in == reduction.subcarriers_out:
        return None
    how = "a window of delays" if reduction.method == "delay" else "averaging"
    return f"reducing {reduction.subcarriers_in} subcarriers to {reduction.subcarriers_out} by {how}"


def scores(points: np.ndarray, positions: np.ndarray, in_metres: bool = False) -> dict[str, float]:
    """`metrics.score`, and for a chart in metres its `direct_error_m` with no fit at all."""
    result = metrics.score(points, positions)
    if in_metres:
        dims = min(points.shape[1], positions.shape[1])
        result["direct_error_m"] = float(
            np.nanmean(np.linalg.norm(points[:, :dims] - positions[:, :dims], axis=1))
        )
    return result


def describe_scores(scores: dict[str, float]) -> str:
    text = "TW {tw:.4f}, CT {ct:.4f}, stress {stress:.3f}, mean error {error_m:.2f} m after an affine fit"
    return (text + " and {direct_error_m:.2f} m with none" * ("direct_error_m" in scores)).format_map(scores)


def describe_unseen(scores: dict[str, float], later_walk: bool) -> str:
    held_out = "every fifth position, held out from a second chart that learned only the rest"
    return f"On {'a later walk' if later_walk else held_out}:\n{describe_scores(scores)}"


def save_plot(
    path: StrPath,
    points: np.ndarray,
    positions: np.ndarray | None = None,
    t: np.ndarray | None = None,
    in_metres: bool = False,
    caption: str | None = None,
) -> None:
    """The chart beside the true positions, with a `caption` or its scores; or alone, coloured by time."""
    from relaychart.displays.chart_plots import chart_figure  # matplotlib is slow to import

    figure = chart_figure(points, positions, t, in_metres)
    if positions is not None:
        with contextlib.suppress(UserError):  # too few positions to score are still worth a picture
            figure.suptitle(caption or describe_scores(scores(points, positions, in_metres)))
    with atomic_write(path) as file:
        figure.savefig(file, format=Path(path).suffix[1:].lower(), dpi=130)


def _spans(numbers: list[int]) -> str:
    runs = np.split(np.array(numbers), np.flatnonzero(np.diff(numbers) != 1) + 1) if numbers else []
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs)
