"""Line-of-sight fixes: the nodes whose range and angle of arrival give their true place.

The first path is often a reflection: a mirror image of the transmitter, which moves at the same speed,
and so serves as an odometer. But it lies where the transmitter had no time to go, and it is too weak.
"""

from typing import NamedTuple

import numpy as np

from relaychart.chart.trajectory.arrays import Heard
from relaychart.chart.trajectory.filters import running_percentile
from relaychart.chart.trajectory.motion import SPEED_SPREAD
from relaychart.chart.trajectory.odometer import log_speeds
from relaychart.chart.trajectory.polar import STEADIER, Calibration, Polar
from relaychart.chart.trajectory.track import Edges, Track

ODDS = np.array([1, 0.25])  # Of a range within the first wrap of the delay, and within the second.
STEADY = SPEED_SPREAD / 2  # A speed that varies by less needs no odometer.
LAG = 10  # Nodes over which speed is measured, or more where the delays are blurred.
LEAST_CREDIT = 0.25  # Of a fix at the usual range.
LEAST_SHARE = 0.15  # The mean credit of all nodes, for the fixes to be believed.
# A direct path is no more than 10 dB below free space, even in a ground reflection's fade.
SHADOW = np.log(10)


class Fixes(NamedTuple):
    array: int
    points: np.ndarray  # [n, 2] ahead and across, in steps; NaN out of sight
    calibration: Calibration
    track: Track  # With a clock that runs by the odometer.
    speed_spread: float  # By that clock.
    credit: float  # The share of the nodes that have a steady fix, over the tolerance that they needed.

    @property
    def array_row(self) -> np.ndarray:
        return np.array([0, 0, self.calibration.height / np.exp(self.calibration.log_stride)])

    @property
    def baseline_row(self) -> np.ndarray:
        return np.array([0, self.calibration.spacing, self.calibration.phase_offset])


def line_of_sight_fixes(heard: Heard, array: int, closures: Edges, rng: np.random.Generator) -> Fixes | None:
    """None if the array's delays and angles describe no walk."""
    track, lag = heard.track, LAG + 2 * heard.blur
    if not (heard.has_range and heard.baselines[array]) or len(track.pairs(lag).first) < 2 * lag:
        return None
    polar = Polar(heard.steady_delays[:, array], heard.baselines[array][0], lag)
    calibration, spread = polar.calibrated(track, rng)
    if spread > 2 * SPEED_SPREAD:
        return None
    fastest = 1 + STEADY
    if spread > STEADY:
        # Among few pairs of an uneven walk, a wrong calibration finds some that happen to be steady.
        calibration, spread = polar.calibrated(track, rng, judged=2 * len(track))
        by_odometer = track.at_speed(_odometer(polar, calibration, track))
        if (again := polar.calibrated(by_odometer, rng))[1] < STEADIER * spread:
            # The odometer has to guess where no path is steady, so the walk may have been faster there.
            track, (calibration, spread), fastest = by_odometer, again, fastest + SPEED_SPREAD
    candidates = polar.places(np.array(calibration)).T / np.exp(calibration.log_stride)
    tolerance = max(spread, SPEED_SPREAD)
    credit = _steadiness(polar, calibration, track, tolerance)
    credit *= _loud_enough(heard.paths[array].log_power, np.abs(candidates), credit)
    # The further a place, the less likely that it is in sight.
    needed = LEAST_CREDIT * np.abs(candidates) / (np.median(np.abs(candidates[:, 0])) + 1e-12)
    chosen = _reachable_chain(candidates, credit - needed, track, fastest, 2 * STEADY * lag)
    nodes = np.arange(len(track))
    points = np.where(chosen >= 0, candidates[nodes, chosen], complex(np.nan, np.nan))
    share = credit[nodes, chosen] @ (chosen >= 0) / len(track)
    if share < LEAST_SHARE or _never_returns(points, closures):
        return None
    return Fixes(array, np.c_[points.real, points.imag], calibration, track, spread, share / tolerance)


def _odometer(polar: Polar, calibration: Calibration, track: Track) -> np.ndarray:
    """[n] the speed, over its usual value."""
    lag = polar.lag // 2 + 1  # So that more pairs fit between two changes of path.
    pairs, noise = track.pairs(lag), STEADY / 2
    speeds = polar.log_speeds(np.array(calibration), pairs)
    # Where the path changes within a pair, its speed is nonsense, and unlike that of the next pair.
    jumps = running_percentile(np.abs(speeds - np.roll(speeds, 2, axis=1)).T, lag + 1).T
    measured = np.full((len(ODDS), len(track)), np.nan)
    measured[:, pairs.first + lag // 2] = np.where(jumps < 2 * noise, speeds, np.nan)
    usual = np.median(speeds[0, jumps[0] <= np.quantile(jumps[0], 0.5)])
    return np.exp(log_speeds(measured - usual, ODDS, noise))


def _steadiness(polar: Polar, calibration: Calibration, track: Track, tolerance: float) -> np.ndarray:
    """[n, wraps] from 0 to 1: whether each place is reached and left at the usual speed."""
    pairs, credit = track.pairs(polar.lag), np.zeros((len(track), len(ODDS)))
    # One pair may be steady by chance, but hardly most of those that overlap it.
    error = running_percentile(np.abs(polar.log_speeds(np.array(calibration), pairs)).T, LAG - 1)
    for end in (pairs.first, pairs.second):
        credit[end] += 0.5 / (1 + (error / tolerance) ** 2)
    return credit


def _loud_enough(log_power: np.ndarray, ranges: np.ndarray, credit: np.ndarray) -> np.ndarray:
    """[n, wraps] False where the path is much weaker than free space would leave it.

    That is judged only if the steadiest fixes follow free space, which under gain control they don't.
    """
    at_unit_range = log_power[:, None] + 2 * np.log(ranges + 1)
    steadiest = credit[:, 0] >= np.quantile(credit[:, 0], 0.75)
    usual = np.median(at_unit_range[steadiest, 0])
    spread, as_heard = (
        np.median(np.abs(each - np.median(each)))
        for each in (at_unit_range[steadiest, 0], log_power[steadiest])
    )
    return (at_unit_range > usual - SHADOW) | (spread > min(as_heard, SHADOW))


def _never_returns(points: np.ndarray, closures: Edges) -> bool:
    """A clock that drifts looks like a steady walk away from the array, but one that no loop closure fits."""
    missed = np.abs(points[closures.first] - points[closures.second]) - closures.length
    missed = missed[np.isfinite(missed)]
    return bool(len(missed) > len(points) and np.median(missed) > LAG)


def _reachable_chain(
    candidates: np.ndarray, reward: np.ndarray, track: Track, fastest: float, noise: float
) -> np.ndarray:
    """[n] which of its `candidates` [n, c] each node takes, or -1 for none.

    By dynamic programming, the choice with the most reward in which each place can be reached from the last,
    at the `fastest` speed and give or take `noise` steps.
    """
    node, option = np.nonzero(reward > 0)
    points, walked, segment = candidates[node, option], track.clock[node] / track.seconds, track.segment[node]
    total, previous = reward[node, option], np.full(len(node), -1)
    for i, earlier in enumerate(np.searchsorted(node, node)):
        if earlier:
            radius = (walked[i] - walked[:earlier]) * fastest + noise
            free = (np.abs(points[i] - points[:earlier]) <= radius) | (segment[:earlier] != segment[i])
            # The longer the gap, the likelier that a mirror image is within reach by chance.
            options = (total[:earlier] - np.log(node[i] - node[:earlier]) / 2) * free
            if options[best := options.argmax()] > 0:
                total[i], previous[i] = total[i] + options[best], best
    chosen = np.full(len(track), -1)
    i = int(total.argmax()) if len(node) else -1
    while i >= 0:
        chosen[node[i]], i = option[i], previous[i]
    return chosen
