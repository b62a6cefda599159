"""Evidence from the clock: the transmitter moves at an uneven speed, and doesn't turn at once.

    speed:        |x[i+1] - x[i]| / (stride * dt) = 1 ± SPEED_SPREAD
    acceleration: v[i+1] - v[i] = 0 ± sqrt(dt / TURNING_SECONDS), a random walk of the velocity

`stride` is the usual speed, an unknown of the fit. The heavy tails allow for halts and corners.
"""

from collections.abc import Callable

import numpy as np

from relaychart.chart.trajectory.solver import GAUSSIAN, HEAVY, Factor, Mix
from relaychart.chart.trajectory.track import Edges, Track

SPEED_SPREAD = 0.2  # Of a person or a robot that is under way.
TOP_SPEED = 2.0  # Times the usual one. This holds across a gap in the recording too.
TURNING_SECONDS = 16.0  # After which the velocity has wandered by as much as its own size.


def length(vectors: np.ndarray, softness: float = 0.01) -> np.ndarray:
    """[m, 1] the norm, rounded off within `softness` of zero so that it has a slope everywhere."""
    return np.sqrt(np.einsum("md,md->m", vectors, vectors) + softness**2)[:, None]


def stride(points: np.ndarray, track: Track) -> float:
    """The usual length of a step of `points`, measured over three to keep their noise out of it."""
    for lag in (3, 1):
        first, second, walked = track.pairs(lag)
        if len(first) and (
            usual := np.median(np.linalg.norm(points[second] - points[first], axis=1) / walked)
        ):
            return float(usual)
    return 1.0


def in_steps(
    name: str, residual: Callable[[np.ndarray], np.ndarray], vectors: Mix, **options: float
) -> Factor:
    """A factor on `vectors` in units of the unknown stride, so that it says nothing of the scale."""
    log_stride = Mix.of("log_stride", np.zeros(len(vectors.rows), int))
    return Factor(name, lambda value, log: residual(value * np.exp(-log)), [vectors, log_stride], **options)


def motion_factors(track: Track, spread: float) -> list[Factor]:
    """For a walk whose speed varies by `spread`. One that is steadier than usual turns less, too."""
    steps = track.pairs(1)
    legs = Edges.joined([steps, track.gaps()])
    joined = np.flatnonzero(steps.second[:-1] == steps.first[1:])
    early, late = steps.where(joined), steps.where(joined + 1)
    seconds = track.seconds * (early.length + late.length) / 2
    wander = np.sqrt(seconds / TURNING_SECONDS) * spread / SPEED_SPREAD
    return [
        in_steps("speed", lambda v: (length(v) - 1) / spread, steps.velocities(), tails=2 * HEAVY),
        in_steps("turns", lambda change: change, late.velocities().minus(early.velocities()).over(wander)),
        in_steps(
            "top speed",
            lambda v: (length(v) - TOP_SPEED).clip(min=0) / SPEED_SPREAD,
            legs.velocities(),
            tails=GAUSSIAN,
        ),
    ]
