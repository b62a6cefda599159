"""Triplet training of the chart points, with hard negatives mined from the chart itself.

The paper takes "far" from fixed time windows, which tears apart a walk that returns. Here far means far by
the shortest path through time and CSI, and only far pairs that the chart has put close are trained on.
Lengths in this module are in keyframe steps.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from scipy.ndimage import uniform_filter1d
from scipy.spatial.distance import cdist

from relaychart.chart.graph import Edges, Pins, Track, geodesics
from relaychart.threads import one_torch_thread

Term = Callable[[torch.Tensor], torch.Tensor]  # From the points [n, dims] to a loss.

STEPS = 200
KNOT_SPACINGS = (8, 32, 128)
ANCHOR_SPACING = 4
MINE_EVERY = 10
MAX_TRIPLETS = 2048
MARGIN_SHARE = 0.6  # Of the shortest path, which is longer than the straight line.
MAX_MARGIN = 0.07  # Of the walk's length.
WALK_LAGS = (8, 24)
WELL_SIGHTED = 0.3  # The mean weight of pins above which they outweigh the triplets.


class Weights(NamedTuple):
    triplet: float
    walk: float
    bend: float
    meeting: float
    learning_rate: float


FROM_GEODESICS = Weights(triplet=3, walk=4, bend=1.5, meeting=2, learning_rate=3)
FROM_SIGHTINGS = FROM_GEODESICS._replace(meeting=0.1)
# A survey has already put far places apart; what is left is the shape between its points.
FROM_SURVEY = Weights(triplet=0, walk=10, bend=10, meeting=1, learning_rate=1.5)


def triplet_loss(
    anchor: torch.Tensor, close: torch.Tensor, far: torch.Tensor, margin: float | torch.Tensor
) -> torch.Tensor:
    """Equation (2), L = max(0, d+ - d- + m), for each row of three [n, dims] tensors."""
    return torch.relu((anchor - close).norm(dim=1) - (anchor - far).norm(dim=1) + margin)


@one_torch_thread()
def train(
    points: np.ndarray, track: Track, meetings: Edges, pins: Pins, weights: Weights, rng: np.random.Generator
) -> np.ndarray:
    """`points` [n, dims] in seconds, moved to lower the triplet loss and the terms that hold their shape."""
    n, step = len(track), track.step
    apart = geodesics(n, [track.pairs(1, across_gaps=True), meetings], np.arange(0, n, ANCHOR_SPACING)) / step
    margins = np.minimum(MARGIN_SHARE * apart, MAX_MARGIN * n)
    push = weights.triplet / (1 + (pins.weight.mean() / WELL_SIGHTED) ** 4)
    walk, turns = walk_term(track, apart), turn_angles(track)
    meeting, pin = meeting_term(meetings, step), pin_term(pins, step)
    # Moving single points would take thousands of steps to swing a whole street round.
    basis, start = (
        _tensor(np.hstack([_hats(n, spacing) for spacing in KNOT_SPACINGS])),
        _tensor(points / step),
    )
    shift = torch.zeros(basis.shape[1], points.shape[1], dtype=torch.float32, requires_grad=True)
    mean, power = torch.zeros_like(shift), torch.zeros_like(shift)
    for done in range(STEPS):
        left = 1 - done / STEPS
        with torch.enable_grad():
            z = start + basis @ shift
            if done % MINE_EVERY == 0:
                triplets = triplet_term(z.detach().numpy(), margins, rng)
            # As its scale narrows, this comes to prefer one corner to a long curve.
            bend = _cauchy(turns(z) / (0.05 + 0.5 * left**3)).sum()
            shape = weights.walk * walk(z) + weights.bend * bend + weights.meeting * meeting(z) + pin(z)
            (gradient,) = torch.autograd.grad(push * triplets(z) + shape, shift)
        # Adam by hand: the first use of torch.optim takes longer than this whole fit.
        mean.lerp_(gradient, 0.1)
        power.lerp_(gradient**2, max(0.01, 1 / (done + 1)))
        shift.data -= weights.learning_rate * left * mean / (power.sqrt() + 1e-3)
    return (start + basis @ shift).detach().numpy().astype(float) * step


def triplet_term(points: np.ndarray, margins: np.ndarray, rng: np.random.Generator) -> Term:
    """Triplets of an anchor, the next keyframe, and one within its margin [anchors, n] at `points`."""
    row, column = np.nonzero(cdist(points[::ANCHOR_SPACING], points[::2]) < 1.2 * margins[:, ::2])
    # Each pair has its own draw, so that one pair more or less leaves the choice of the others as it was.
    some = np.argsort(rng.random(margins[:, ::2].shape, np.float32)[row, column])[:MAX_TRIPLETS]
    anchor, far = ANCHOR_SPACING * row[some], 2 * column[some]
    index = torch.from_numpy(np.r_[anchor, np.minimum(anchor + 1, len(points) - 1), far])
    margin, share = _tensor(margins[row[some], far]), max(1, len(row) / MAX_TRIPLETS)

    def term(z: torch.Tensor) -> torch.Tensor:
        anchor, close, far = z.index_select(0, index).view(3, len(margin), z.shape[1])
        return share * (triplet_loss(anchor, close, far, margin - 1) / margin.clamp(min=1)).square().sum()

    return term


def walk_term(track: Track, apart: np.ndarray) -> Term:
    """The walk has a steady speed: distance equals time over a few dozen steps.

    Not where it doubles back, which shows as a shorter path in `apart` [anchors, n]. Across a gap in the
    recording, time only bounds the distance.
    """
    pairs = Edges.joined([track.pairs(lag) for lag in WALK_LAGS])
    pairs = pairs.where(pairs.first % ANCHOR_SPACING == 0)
    onward = apart[pairs.first // ANCHOR_SPACING, pairs.second] * track.step > pairs.length / 2
    steps = track.pairs(1, across_gaps=True)
    steady = _stretch(pairs.where(onward), track.step)
    gaps = _stretch(steps.where(track.run[steps.first] != track.run[steps.second]), track.step)
    return lambda z: _cauchy(steady(z) / 0.3).sum() + WALK_LAGS[0] * _cauchy(gaps(z).relu()).sum()


def turn_angles(track: Track) -> Term:
    """[turns] roughly the radians by which the walk turns at each of the finest knots."""
    legs = track.pairs(KNOT_SPACINGS[0])
    legs = legs.where(legs.first % KNOT_SPACINGS[0] == 0)
    joined = torch.from_numpy(np.flatnonzero(legs.second[:-1] == legs.first[1:]))
    velocity = _velocity(legs, track.step)
    return lambda z: velocity(z).diff(dim=0).index_select(0, joined).norm(dim=1)


def meeting_term(meetings: Edges, step: float) -> Term:
    """Two visits with alike CSI are no further apart than that likeness allows."""
    stretch = _stretch(meetings._replace(length=1.2 * meetings.length + step), step)
    return lambda z: _cauchy(stretch(z).relu()).sum()


def pin_term(pins: Pins, step: float) -> Term:
    """Keyframes stay at their pins, more firmly in a long stretch: a short one may be a reflection."""
    trust = 1 + (uniform_filter1d(pins.weight.clip(max=1), 80, mode="nearest") / WELL_SIGHTED) ** 2
    places, weight = _tensor(pins.points / step), _tensor(pins.weight * trust)
    outward = torch.nn.functional.normalize(places, dim=1)

    def term(z: torch.Tensor) -> torch.Tensor:
        off = z - places
        off = off - (1 - 1 / pins.range_doubt) * outward * (off * outward).sum(dim=1, keepdim=True)
        return weight @ _cauchy(off.norm(dim=1) / 2)

    return term


def _cauchy(error: torch.Tensor) -> torch.Tensor:
    """Like a square for small errors, but a corner, a false meeting or a wrong pin lets go."""
    return torch.log1p(error.square())


def _velocity(edges: Edges, step: float) -> Term:
    """[edges, dims] each edge on the chart, over the length that it should have."""
    first, second, length = (
        torch.tensor(edges.first),
        torch.tensor(edges.second),
        _tensor(edges.length / step),
    )
    return lambda z: (z.index_select(0, second) - z.index_select(0, first)) / length[:, None]


def _stretch(edges: Edges, step: float) -> Term:
    """[edges] by what share each is longer on the chart than it should be."""
    velocity = _velocity(edges, step)
    return lambda z: velocity(z).norm(dim=1) - 1


def _hats(n: int, spacing: int) -> np.ndarray:
    """[n, knots] linear interpolation between knots that are `spacing` keyframes apart."""
    index = np.arange(n)[:, None] / spacing
    return (1 - np.abs(index - np.arange(index.max() + 1))).clip(min=0)


def _tensor(values: np.ndarray) -> torch.Tensor:
    return torch.tensor(values, dtype=torch.float32)
