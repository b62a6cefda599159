"""Both sources' gains through bursts that have their pilots in front."""

from typing import NamedTuple

import numpy as np

from relaychart.relay.gaussian import Expected, energy
from relaychart.relay.model import Channel, carriers
from relaychart.relay.tracking import wander
from relaychart.relay.tracking.acquisition import HOPELESS, acquire, rough_search
from relaychart.relay.tracking.carriers import CFO_EVIDENCE, Carriers, Fit, refined
from relaychart.relay.tracking.lock import Lock, pilot_odds
from relaychart.relay.tracking.pilots import NO_CFO, least_squares
from relaychart.relay.tracking.samples import Samples

WANDER_STEPS = 6
# A burst may be noisier than the last by 1 dB, or by six standard errors of the estimate if that is more.
NOISIER, NOISIER_BY_CHANCE = 0.25, 6.0


class Track(NamedTuple):
    channel: Channel
    cfo: tuple[float, ...] = (0.0, 0.0)  # cycles a symbol
    lost_at: int | None = None  # The sample from which the channel is not known.


def from_pilots(samples: Samples, must_match: bool) -> Track | None:
    """A constant channel by least squares. A demapper that knows only the pilots' XOR needs no match."""
    fit, _, matches = least_squares(samples)
    channel = Channel.of(fit.gains.T, fit.noise[0])
    if not matches:
        return None if must_match else Track(channel, lost_at=0 if rough_search(samples).matches else None)
    lost_at = Lock.of(samples, channel).lost_at
    # Rough gains behind a distorting receiver can fail the lock detector too, so the tracker is asked why.
    tracked = None if lost_at is None else Tracker().track(samples, whole=False)
    constant = tracked and not tracked.channel.moves and tracked.lost_at is None
    return Track(channel, lost_at=None if constant else lost_at)


class Tracker:
    """Oscillators keep their frequencies, so each burst is first tried with the CFOs of the one before.

    A wrong CFO smears the points, which looks like more noise or like wander. So that fit stands if the last
    burst was surely locked, and this one is as quiet and steady. Otherwise the CFOs are searched for.
    """

    def __init__(self) -> None:
        self._cfo = NO_CFO
        self._noise_share = 0.0  # Of the last burst's power, if it was surely locked.

    def track(self, samples: Samples, whole: bool) -> Track | None:
        """None if the pilots don't match. Only a `whole` burst is remembered."""
        start, _, matches = least_squares(samples, self._cfo)
        fit = _simplest(refined(start, samples), samples) if matches else None
        if fit and self._as_before(fit, samples):
            track, locked = Track(fit.channel, tuple(fit.carriers.cfo[0].tolist())), True
        else:
            fresh = acquire(samples)
            # The search has tried many CFOs, and on a weak signal one of them fits a little better by chance.
            if fresh and not (fit and fresh.log_likelihood < fit.log_likelihood + HOPELESS):
                fit = _simplest(fresh, samples)
            if not fit:
                return None
            track, locked = _examined(fit, samples)
        if whole and track.lost_at is None:
            self._cfo, self._noise_share = fit.carriers.cfo.T, locked * _noise_share(fit)
        return track

    def _as_before(self, fit: Fit, samples: Samples) -> bool:
        allowed = max(NOISIER, NOISIER_BY_CHANCE / np.sqrt(len(samples.x)))
        as_quiet = _noise_share(fit) < self._noise_share * (1 + allowed)
        return as_quiet and pilot_odds(samples, fit.channel) > 0 and not _wanders(fit, samples)


def _examined(fit: Fit, samples: Samples) -> tuple[Track, bool]:
    """The fit with any wander followed, and whether it is surely locked."""
    channel, cfo, slipped_at = fit.channel, fit.carriers.cfo[0], None
    if _wanders(fit, samples):
        steady = carriers(cfo, samples.time)
        gains, noise = wander.followed(samples, steady, channel.gains, channel.noise, WANDER_STEPS)
        channel = Channel.of(gains, noise)
        slipped_at = wander.jump_at(samples, gains, steady, noise)
    lock = Lock.of(samples, channel)
    lost_at = min((at for at in (slipped_at, lock.lost_at) if at is not None), default=None)
    return Track(channel, tuple(cfo.tolist()), lost_at), lock.certain


def _wanders(fit: Fit, samples: Samples) -> bool:
    return wander.wanders(samples.x, fit.gains[0], Expected(*(each[0] for each in fit.expected)))


def _noise_share(fit: Fit) -> float:
    gains, _, noise, _ = fit.carriers
    return float(noise[0] / (noise[0] + energy(gains).sum()))


def _simplest(fit: Fit, samples: Samples) -> Fit:
    """Constant gains, unless the CFOs of `fit` earn their place."""
    if not fit.carriers.cfo.any():
        return fit
    middle = fit.carriers.gains_at(samples.time[[len(samples.time) // 2]])[..., 0]
    still = Fit.of(Carriers(middle, NO_CFO.T, fit.carriers.noise, fit.carriers.shares), samples)
    return still if still.log_likelihood > fit.log_likelihood - CFO_EVIDENCE else fit
