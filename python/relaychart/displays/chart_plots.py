"""A chart beside the true walk, and the distribution of its error, as static figures."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import hsv_to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from scipy.linalg import orthogonal_procrustes

from relaychart.displays.scene import COLOURS, Placed, Room
from relaychart.errors import UserError

TRAIL = 100  # The last so many points of each transmitter are joined.
MAX_TRAILS = 12


def position_colours(positions: np.ndarray) -> np.ndarray:
    """RGB [N, 3] that changes smoothly over the ground: hue by bearing, and darker towards the middle."""
    low, high = positions[:, :2].min(axis=0), positions[:, :2].max(axis=0)
    x, y = ((2 * positions[:, :2] - low - high) / np.maximum(high - low, 1e-12)).T
    radius = np.hypot(x, y).clip(max=1)
    return hsv_to_rgb(np.c_[np.arctan2(y, x) / (2 * np.pi) % 1, 0.9 * np.sqrt(radius), 0.3 + 0.6 * radius])


def chart_figure(placed: Placed, room: Room | None = None) -> Figure:
    """The points beside their true positions, in matching colours; without those, by time.

    A chart that isn't in metres has no orientation of its own, so it is turned or mirrored to face like
    the walk. It is never stretched. Of three dimensions, the view from above is shown.
    """
    untimed = placed.t is None
    placed = (placed._replace(t=np.arange(len(placed.points))) if untimed else placed).found()
    if not len(placed.points):
        raise UserError("there is no point to plot: no row is usable, or from a known place")
    assert placed.t is not None
    positions, title = placed.positions, "Chart"
    figure = Figure(figsize=(7 if positions is None else 11, 5.4), layout="constrained")
    size = float(np.clip(20_000 / len(placed.points), 3, 20))
    style: dict[str, Any] = {"s": size, "linewidths": 0, "rasterized": True}
    if positions is None:
        maps = [chart := figure.subplots()]
        dots = chart.scatter(
            placed.points[:, 0], placed.points[:, 1], c=placed.t - np.fmin.reduce(placed.t), **style
        )
        figure.colorbar(dots, label="row" if untimed else "time (s)")
    else:
        maps = [ground, chart] = figure.subplots(1, 2, sharex=placed.in_metres, sharey=placed.in_metres)
        if not placed.in_metres:
            placed, title = (
                placed._replace(points=_facing(placed.points, positions)),
                "Chart, turned to face the same way",
            )
        colours = position_colours(positions)
        ground.scatter(*positions[:, :2].T, c=colours, **style)
        ground.set(title="True positions", xlabel="x (m)", ylabel="y (m)")
        chart.scatter(*placed.points[:, :2].T, c=colours, **style)
    unit = "m" if placed.in_metres else "chart units"
    chart.set(title=title, xlabel=f"x ({unit})", ylabel=f"y ({unit})")
    for axes in maps:
        if room:
            _draw_room(axes, room)
        axes.set_aspect("equal", adjustable="box" if placed.in_metres else "datalim")
        axes.grid(alpha=0.25)
    _draw_trails(chart, placed)
    chart.legend(loc="upper center", bbox_to_anchor=(0.5, -0.13), ncols=3, frameon=False, fontsize="small")
    return figure


def error_figure(placed: Placed) -> Figure:
    """The share of the rows within each error."""
    placed, figure = placed.found(), Figure(figsize=(6.5, 4.2), layout="constrained")
    axes, errors = figure.subplots(), np.sort(placed.errors())
    axes.step(errors, np.arange(1, len(errors) + 1) / len(errors), where="post", color=COLOURS[1])
    for share, name in ((0.5, "median"), (0.9, "90 %")):
        error = np.quantile(errors, share)
        axes.plot(error, share, "o", color=COLOURS[0])
        axes.annotate(f"{name}: {error:.2f} m", (error, share), (8, -10), textcoords="offset points")
    axes.set(
        xlabel="error (m)" + " after an affine fit" * (not placed.in_metres),
        ylabel="share of the rows within it",
    )
    axes.set(xlim=(0, 1.5 * np.quantile(errors, 0.98) + 1e-9), ylim=(0, 1))
    axes.grid(alpha=0.25)
    return figure


def _draw_room(axes: Axes, room: Room) -> None:
    if room.plan:
        axes.imshow(room.plan.image, extent=room.plan.extent, zorder=0)
        axes.use_sticky_edges = False
        axes.margins(0.01)
        axes.autoscale()
    axes.plot(*room.arrays.T, "ks", markersize=6, label="array")
    axes.plot(*room.arrows().T, "k-")


def _draw_trails(axes: Axes, placed: Placed) -> None:
    """Each transmitter's last points, and the circle that should hold its last true position."""
    assert placed.t is not None
    senders = np.full(len(placed.t), "") if placed.transmitters is None else placed.transmitters
    names, counts = np.unique(senders, return_counts=True)
    for number, name in enumerate(np.sort(names[np.argsort(-counts)[:MAX_TRAILS]])):
        own, colour = np.flatnonzero(senders == name), COLOURS[number % len(COLOURS)]
        trail = own[np.argsort(placed.t[own], kind="stable")][-TRAIL:]
        label = f"trail of {name}".replace("$", r"\$") if name else "trail"
        axes.plot(
            *placed.points[trail, :2].T, "-o", color=colour, markevery=[-1], markeredgecolor="k", label=label
        )
        if placed.radius is not None and np.isfinite(radius := placed.radius[trail[-1]]):
            circle = Circle(
                tuple(placed.points[trail[-1], :2]), radius, fill=False, color=colour, linewidth=1.5, zorder=3
            )
            circle.set_label("_" * bool(number) + "90 % error circle")
            axes.add_patch(circle)


def _facing(points: np.ndarray, positions: np.ndarray) -> np.ndarray:
    source, target = (
        np.pad(each - each.mean(axis=0), [(0, 0), (0, 3 - each.shape[1])]) for each in (points, positions)
    )
    return source @ orthogonal_procrustes(source, target)[0]
