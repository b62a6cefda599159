"""A chart beside the true walk, as a static figure."""

from typing import Any

import numpy as np
from matplotlib.colors import hsv_to_rgb
from matplotlib.figure import Figure
from scipy.linalg import orthogonal_procrustes

from relaychart.errors import UserError


def position_colours(positions: np.ndarray) -> np.ndarray:
    """RGB [N, 3] that changes smoothly over the ground: hue by bearing, and darker towards the middle."""
    low, high = positions[:, :2].min(axis=0), positions[:, :2].max(axis=0)
    x, y = ((2 * positions[:, :2] - low - high) / np.maximum(high - low, 1e-12)).T
    radius = np.hypot(x, y).clip(max=1)
    return hsv_to_rgb(np.c_[np.arctan2(y, x) / (2 * np.pi) % 1, 0.9 * np.sqrt(radius), 0.3 + 0.6 * radius])


def chart_figure(
    points: np.ndarray,
    positions: np.ndarray | None = None,
    t: np.ndarray | None = None,
    in_metres: bool = False,
) -> Figure:
    """`points` [N, dims] beside their true `positions`, in matching colours; without those, by time `t`.

    A chart that isn't `in_metres` has no orientation of its own, so it is turned or mirrored to face like
    the walk. It is never stretched. Of three dimensions, the view from above is shown.
    """
    shown = np.isfinite(points if positions is None else np.c_[points, positions]).all(axis=1)
    if not shown.any():
        raise UserError("there is no point to plot: no row is usable")
    points = points[shown]
    figure = Figure(figsize=(6.5 if positions is None else 11, 5.4), layout="constrained")
    style: dict[str, Any] = {
        "s": float(np.clip(30_000 / len(points), 3, 20)),
        "linewidths": 0,
        "rasterized": True,
    }
    title = "Chart"
    if positions is None:
        chart = figure.subplots()
        colours = np.flatnonzero(shown) if t is None else t[shown] - np.fmin.reduce(t[shown])
        dots = chart.scatter(points[:, 0], points[:, 1], c=colours, **style)
        figure.colorbar(dots, label="row" if t is None else "time (s)")
    else:
        positions = positions[shown]
        ground, chart = figure.subplots(1, 2)
        if not in_metres:
            points, title = _facing(points, positions), "Chart, turned to face the same way"
        colours = position_colours(positions)
        ground.scatter(positions[:, 0], positions[:, 1], c=colours, **style)
        ground.set(title="True positions", xlabel="x (m)", ylabel="y (m)")
        chart.scatter(points[:, 0], points[:, 1], c=colours, **style)
    unit = "m" if in_metres else "chart units"
    chart.set(title=title, xlabel=f"x ({unit})", ylabel=f"y ({unit})")
    for axes in figure.axes[: 1 if positions is None else 2]:
        axes.set_aspect("equal", adjustable="datalim")
        axes.grid(alpha=0.25)
    return figure


def _facing(points: np.ndarray, positions: np.ndarray) -> np.ndarray:
    source, target = (
        np.pad(each - each.mean(axis=0), [(0, 0), (0, 3 - each.shape[1])]) for each in (points, positions)
    )
    return source @ orthogonal_procrustes(source, target)[0]
