"""Both sources' gains through bursts that have their pilots in front."""

from typing import NamedTuple

import numpy as np

from relaychart.relay.gaussian import Expected, energy
from relaychart.relay.model import Channel, carriers
from relaychart.relay.tracking import wander
from relaychart.relay.tracking.acquisition import HOPELESS, acquire
from relaychart.relay.tracking.carriers import CFO_EVIDENCE, Carriers, Fit, refined
from relaychart.relay.tracking.lock import Lock, examine, pilot_odds
from relaychart.relay.tracking.pilots import NO_CFO, least_squares
from relaychart.relay.tracking.samples import Samples

WANDER_STEPS = 6
# A burst may be noisier than the last by 1 dB, or by six standard errors of the estimate if that is more.
NOISIER, NOISIER_BY_CHANCE = 0.25, 6.0
# Nats a symbol that a false CFO can gain by smearing the points as a distortion does. Its lock is then weak.
MIMICRY = 0.05


class Track(NamedTuple):
    channel: Channel
    cfo: tuple[float, ...] = (0.0, 0.0)  # cycles a symbol
    lost_at: int | None = None  # The sample from which nothing is known.
    followed: bool = True  # False after a loss, or if one is suspected.


def from_pilots(samples: Samples, must_match: bool) -> Track | None:
    """A constant channel by least squares. A demapper that knows only the pilots' XOR needs no match."""
    fit, _, matches = least_squares(samples)
    channel = Channel.of(fit.gains.T, fit.noise[0])
    if not matches and must_match:
        return None
    lost_at = examine(samples, channel)[0] if matches else 0
    # Rough gains behind a distorting receiver can fail the lock detector too, so the tracker is asked why.
    tracked = None if lost_at is None else Tracker().track(samples, whole=False)
    return (
        Track(channel, lost_at=lost_at, followed=False)
        if tracked and tracked.channel.moves
        else Track(channel)
    )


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
        if fit and self._as_before(fit, samples) and pilot_odds(samples, fit.channel) > 0:
            track, locked = Track(fit.channel, tuple(fit.carriers.cfo[0].tolist())), True
        elif not (fit := _searched(fit, samples)):
            return None
        elif matches and pilot_odds(samples, fit.channel) < 0:
            # Heavy distortion can lead EM away from the pilots. They may still be right by themselves.
            fit = Fit.of(start, samples)
            return _judged(fit.channel, start.cfo[0], examine(samples, fit.channel)[0])
        else:
            track, locked = _examined(fit, samples)
        if whole and track.followed:
            self._cfo, self._noise_share = fit.carriers.cfo.T, locked * _noise_share(fit)
        return track

    def _as_before(self, fit: Fit, samples: Samples) -> bool:
        allowed = max(NOISIER, NOISIER_BY_CHANCE / np.sqrt(len(samples.x)))
        return _noise_share(fit) < self._noise_share * (1 + allowed) and not _wanders(fit, samples)


def _searched(fit: Fit | None, samples: Samples) -> Fit | None:
    """`fit`, unless a search finds a clearly better one. Of many CFOs, one is a bit better by chance."""
    fresh = acquire(samples)
    if not (fit and fresh):
        return _simplest(fresh, samples) if fresh else fit
    gain = (fresh.log_likelihood - fit.log_likelihood).item()
    if HOPELESS <= gain < MIMICRY * len(samples.x):
        better = Lock.of(samples, fresh.channel).margin > max(Lock.of(samples, fit.channel).margin, 0)
    else:
        better = gain >= HOPELESS
    return _simplest(fresh, samples) if better else fit


def _examined(fit: Fit, samples: Samples) -> tuple[Track, bool]:
    """The fit with any wander followed, and whether it is surely locked."""
    channel, cfo, slipped_at = fit.channel, fit.carriers.cfo[0], None
    if _wanders(fit, samples):
        steady = carriers(cfo, samples.time)
        gains, noise = wander.followed(samples, steady, channel.gains, channel.noise, WANDER_STEPS)
        channel = Channel.of(gains, noise)
        slipped_at = wander.jump_at(samples, gains, steady, noise)
    unlocked_at, locked = examine(samples, channel)
    lost_at = min((at for at in (slipped_at, unlocked_at) if at is not None), default=None)
    return _judged(channel, cfo, lost_at), locked


def _judged(channel: Channel, cfo: np.ndarray, lost_at: int | None) -> Track:
    """On a steady channel, heavy distortion can look like a loss. The LLRs may be right, so they stay."""
    return Track(channel, tuple(cfo.tolist()), lost_at if channel.moves else None, followed=lost_at is None)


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
