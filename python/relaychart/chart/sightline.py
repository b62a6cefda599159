"""Positions from range and bearing, for the keyframes that have the array in sight.

Neither the units of range, the timing offset, the array's spacing nor its height are known. They are fitted
as the values that make the walk's speed constant. Where no values do, there is no answer, and the chart
falls back on geodesics.
"""

import numpy as np
from scipy.optimize import differential_evolution

from relaychart.chart.filters import running_percentile
from relaychart.chart.graph import Edges, Pins, Track
from relaychart.chart.strongest_path import StrongestPath

SPEED_TOLERANCE = 0.1
MIN_SHARE = 0.1  # Of the keyframes, in sight and at a steady speed, for the geometry to be believed.
LAG = 10  # Keyframes over which speed is measured.
WINDOWS = (1.0, 2.0, 3.0, 4.5, 7.0, 10.0)
DRAWS = 4096
POPULATION = 50
WRAPS = np.array([[0], [1]], np.float32)  # Paths may be up to two delay periods long.


def position(geometry: np.ndarray, path: StrongestPath) -> np.ndarray:
    """[wraps, n] complex position, broadside + j across, of each way to read a path's delay.

    across = range * direction cosine, and broadside^2 = range^2 - across^2 - height^2. The `geometry` is
    the range of one turn of delay, the delay at range 0, the bearing at broadside, the direction cosine of
    one turn of bearing (2 at half a wavelength), and the array's height in turns of delay.
    """
    period, offset, broadside, cosine, height = geometry
    delay = path.delay - offset
    distance = delay - np.floor(delay) + WRAPS
    across = distance * cosine * _wrapped(path.bearing - broadside)
    return period * (np.sqrt((distance**2 - across**2 - height**2).clip(min=0)) + 1j * across)


def steadiness(geometry: np.ndarray, path: StrongestPath, pairs: Edges) -> np.ndarray:
    """[wraps, pairs] 1 where the distance moved equals the time taken, falling to 0 away from that."""
    start, end = (position(geometry, StrongestPath(path.delay[at], path.bearing[at])) for at in pairs[:2])
    return 1 / (1 + ((np.abs(end - start) / pairs.length - 1) / SPEED_TOLERANCE) ** 2)


def sightings(path: StrongestPath, track: Track, jitters: bool, rng: np.random.Generator) -> Pins | None:
    """Positions in seconds of walking from the array, or None if `path` describes no steady walk."""
    ranged = _without_jitter(path.delay, track) if jitters else (path.delay, 0.0)
    if ranged is None:
        return None
    delay, width = ranged
    lag = LAG + int(5 * width)
    path, pairs = path._replace(delay=delay), track.pairs(lag)
    if len(pairs.first) < 20:
        return None
    geometry = _fit_geometry(path, pairs, rng)
    candidates, steady = position(geometry, path).T, steadiness(geometry, path, pairs).T
    steady = running_percentile(steady, 7)  # One pair may be steady by chance.
    credit = np.zeros(candidates.shape)
    credit[pairs.first] += steady / 2
    credit[pairs.second] += steady / 2
    chosen = _longest_consistent_chain(candidates, credit - 0.1 - 0.1 * WRAPS.T, track, lag)
    weight = np.where(chosen >= 0, credit[np.arange(len(track)), chosen], 0)
    if weight.mean() < MIN_SHARE:
        return None
    points = candidates[np.arange(len(track)), chosen]
    return Pins(np.c_[points.real, points.imag], weight, 1 + width)


def _wrapped(turns: np.ndarray) -> np.ndarray:
    return turns - np.rint(turns)


def _without_jitter(delay: np.ndarray, track: Track) -> tuple[np.ndarray, float] | None:
    """`delay` averaged over the Gaussian window that best predicts each keyframe, and its width in steps.

    None if no window does: the timing is then random, and says nothing of range.
    """
    phasor, apart = np.exp(2j * np.pi * delay), np.abs(track.clock[:, None] - track.clock) / track.step
    apart = np.where(track.segment[:, None] == track.segment, apart**2, np.inf).astype(np.float32)
    parts = np.c_[phasor.real, phasor.imag].astype(np.float32)
    sums = np.array([np.exp(-(apart / (2 * width**2)).clip(max=50)) @ parts @ [1, 1j] for width in WINDOWS])
    miss = np.angle((sums - phasor) * phasor.conj())
    best = int(np.log1p((miss / 0.5) ** 2).sum(axis=1).argmin())
    return (np.angle(sums[best]) / (2 * np.pi), WINDOWS[best]) if np.cos(miss[best]).mean() > 0.4 else None


def _fit_geometry(path: StrongestPath, pairs: Edges, rng: np.random.Generator) -> np.ndarray:
    # Walking straight at the array is the fastest that the delay can change; faster is a change of path.
    rate = np.abs(_wrapped(path.delay[pairs.second] - path.delay[pairs.first])) / pairs.length
    period = 1 / max(np.median(rate), 1e-9 / np.median(pairs.length))
    first, second, length = (each[:: 1 + len(rate) // 300] for each in pairs)
    some = Edges(first, second, length.astype(np.float32))
    path = StrongestPath(*(each.astype(np.float32) for each in path))

    def cost(geometries: np.ndarray) -> np.ndarray:
        steady = steadiness(geometries[..., None, None].astype(np.float32), path, some)
        # Where the walk leaves the geometry open, a synchronised, calibrated half-wave array wins.
        usual = 1 / (1 + ((geometries[1:4].T - (0, 0, 2)) / (0.01, 0.02, 0.2)) ** 2)
        prior = (1 + 0.04 * usual.sum(axis=-1)) / (1 + 0.3 * np.log(geometries[3] / 2) ** 2)
        return -prior * (steady * (1 - 0.1 * WRAPS)).max(axis=-2).mean(axis=-1)

    low, high = np.array([(0.2 * period, 1.5 * period), (-0.5, 0.5), (-0.6, 0.6), (0.8, 3), (0, 0.3)]).T
    start = rng.uniform(low, high, (DRAWS, 5))
    start[::4, 1] *= 0.02  # Many radios are synchronised, or calibrated, or both, but any can be found.
    start[::8, 2] *= 0.02
    start[1::8, 2] *= 0.02
    start[::2, 3] = start[1::8, 3] = 2
    start[:, 4] *= start[:, 4] / high[4]
    start = start[np.concatenate([cost(part.T) for part in np.split(start, 32)]).argsort()[:POPULATION]]
    start[:, 3] += rng.normal(0, 0.05, POPULATION)
    return differential_evolution(
        cost, np.c_[low, high], maxiter=60, tol=1e-3, init=start, seed=rng, polish=False,
        vectorized=True, updating="deferred", strategy="randtobest1bin",
    ).x  # fmt: skip


def _longest_consistent_chain(
    candidates: np.ndarray, reward: np.ndarray, track: Track, lag: int
) -> np.ndarray:
    """[n] which of its `candidates` [n, c] each keyframe takes, or -1 for none.

    A reflection is a steady walk too, but of a mirror image that the walker had no time to reach. This finds
    the choice with the most reward in which each position can be reached from the one before.
    """
    node, option = np.nonzero(reward > 0)
    points, clock, segment = candidates[node, option], track.clock[node], track.segment[node]
    total, previous = reward[node, option], np.full(len(node), -1)
    for i, earlier in enumerate(np.searchsorted(node, node)):
        if earlier:
            reach = (clock[i] - clock[:earlier]) * (1 + SPEED_TOLERANCE) + lag * track.step / 4
            free = (np.abs(points[i] - points[:earlier]) <= reach) | (segment[:earlier] != segment[i])
            options = total[:earlier] * free
            if options[best := options.argmax()] > 0:
                total[i], previous[i] = total[i] + options[best], best
    chosen = np.full(len(track), -1)
    i = int(total.argmax()) if len(node) else -1
    while i >= 0:
        chosen[node[i]], i = option[i], previous[i]
    return chosen
