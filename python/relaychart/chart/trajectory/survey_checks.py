"""Whether surveyed points can be believed, and whether they are enough to place the chart.

Both checks hold the survey against the chart that was learned without it.
"""

import numpy as np

from relaychart.chart.trajectory.survey import Similarity, Survey, chords
from relaychart.errors import UserError

MIN_POINTS = 6  # To tell which one is wrong, the others must agree with some to spare.
SURE_SPIKE = 6.0  # Times the usual change of offset. A Gaussian one gets that far once in 2³⁶ times.
SPIKE = 2.0  # The same, where the walker's speed speaks against the point too.
FASTEST = 1.25  # No leg is this much faster than the upper quartile of them, unless the walk winds.
SIGNIFICANCE = 3.0  # Standard errors by which the survey must prefer the chart to its mirror image.
TOLERANCE = 0.1  # Of the walk's size. A survey that leaves more than this open is refused.
SMALL = 1 / 3  # Of the walk's size, for a survey that covers only a corner or a strip of it.
_ALONG_A_LINE = (
    "the surveyed points lie along one line, so they can't tell the chart from its mirror image: "
    "survey a point well to the side of it"
)


def mistyped(survey: Survey, charted: np.ndarray, sighted: np.ndarray, step: float) -> np.ndarray:
    """[n] True for each point that is far from where the walk was.

    `charted` [n, dims] is where the chart has the survey's rows, to within `step`. A learned chart bends, but
    smoothly, so its offset from the survey changes little from one point to the next, and a wrong point is a
    spike in it. Only where the chart is `sighted` [n] is that proof enough. Elsewhere the walker must also
    have had no time to get there and back.
    """
    if len(charted) < MIN_POINTS:
        return np.zeros(len(charted), bool)
    frame = Similarity.robust_fit(charted, survey.positions)
    offset, scale = survey.positions - frame.apply(charted), frame.scale
    miss = np.linalg.norm(offset, axis=1)
    off_the_chart = miss > max(scale * np.linalg.norm(np.ptp(charted, axis=0)), SURE_SPIKE * np.median(miss))
    change, legs = chords(offset), chords(survey.positions)
    joined = (np.diff(survey.segment) == 0) & (np.diff(survey.t) > 0)
    if not joined.any():
        return off_the_chart
    seconds = np.where(joined, np.diff(survey.t), np.inf)
    # The longer the leg, the more the chart may bend along it.
    usual = max(np.median(change), scale * step) * (seconds / np.median(seconds[joined])).clip(min=1)
    without_it = np.r_[change[1], np.linalg.norm(offset[2:] - offset[:-2], axis=1), change[-2]]

    def on_both_legs(fault: np.ndarray) -> np.ndarray:
        """[n] from [n - 1]. A point at the end of a recording has only one leg to judge it by."""
        judged = np.r_[False, joined] | np.r_[joined, False]
        return judged & np.r_[True, fault | ~joined] & np.r_[fault | ~joined, True]

    def spike(times: float) -> np.ndarray:
        nearer_leg = np.minimum(np.r_[np.inf, change], np.r_[change, np.inf])
        return on_both_legs(change > times * usual) & (nearer_leg > times * without_it)

    speed = FASTEST * np.quantile((legs / seconds)[joined], 0.75)
    out_of_reach = on_both_legs(legs > speed * np.where(joined, seconds, 0) + usual)
    return off_the_chart | (sighted & spike(SURE_SPIKE)) | (out_of_reach & spike(SPIKE))


def check_coverage(positions: np.ndarray, charted: np.ndarray, walk: np.ndarray, step: float) -> None:
    """Refuse a survey that leaves the rest of the walk open.

    `positions` [n, dims] is the survey and `walk` [m, dims] the whole chart, both in metres. `charted`
    [n, dims] is where the chart had the survey's rows, to within `step`, before it was bent through them.
    """
    frame = Similarity.robust_fit(charted, positions)
    centre = positions[:, :2].mean(axis=0)
    axes = np.linalg.svd(positions[:, :2] - centre, full_matrices=False)[2]
    # Along and across the line that fits the survey best.
    survey, fitted, walk = (
        (each[:, :2] - centre) @ axes.T for each in (positions, frame.apply(charted), walk)
    )
    size = _rms(walk - walk.mean(axis=0))
    misfit = np.square(survey - fitted).sum()
    # A shift, a turn and a scale were fitted.
    noise = max(np.sqrt(misfit / (survey.size - 4)), frame.scale * step)
    # A point at the distance r is off by noise * r / sqrt(sum of the survey's squared radii).
    if _rms(survey) < SMALL * size and noise / np.linalg.norm(survey) > TOLERANCE:
        raise UserError(
            "the surveyed points lie too close together to give the chart its direction and scale: "
            "survey some from far parts of the walk"
        )
    mirror_misfit = np.square(survey - fitted * [1, -1]).sum()
    aside = _rms(walk[:, 1:])
    in_a_strip = _rms(survey[:, 1:]) < SMALL * aside and 2 * aside > TOLERANCE * size
    thin = _rms(survey[:, 1:]) < SMALL * _rms(survey[:, :1])
    if thin and in_a_strip and mirror_misfit - misfit < (SIGNIFICANCE * noise) ** 2:
        raise UserError(_ALONG_A_LINE)


def check_width(positions: np.ndarray) -> None:
    """Refuse `positions` [n, dims] that are too nearly on a line to fix an affine map across it."""
    length, width = np.linalg.svd(positions[:, :2] - positions[:, :2].mean(axis=0), compute_uv=False)
    if width < TOLERANCE * length:
        raise UserError(_ALONG_A_LINE)


def _rms(points: np.ndarray) -> float:
    return float(np.sqrt(np.square(points).sum(axis=1).mean()))
