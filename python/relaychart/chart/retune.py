"""Finds the antennas' new phases from a walk over known ground, with no marked spot.

A retune multiplies antenna a by an unknown phasor u[a]. The places are unknown too, so two steps alternate:

1. With u undone, each row is given the place whose fingerprint it fits best.
2. With those places, u is what turns their fingerprints into the rows.

That has many local maxima, above all for a pair of antennas, whose new phase mimics another direction. So it
starts from no change, from a fit that ignores phases, and from random phases, and the best result is kept.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from relaychart.chart.csi.cleanup import Cleanup
from relaychart.chart.csi.features import Features, antenna_groups
from relaychart.chart.encoder.fingerprints import Fingerprints
from relaychart.dsp.phasors import from_turns

ROWS = 192  # An even sample of so many is judged.
ROUNDS = 6
RANDOM_STARTS = 12
FEW_ANTENNAS = 8  # With more, the fit that ignores phases is start enough.
STRETCH = 4  # Consecutive places, whose rows share their luck.
LEAST_STRETCHES = 6
FALSE_ALARM = 1e-5  # For one guess of the phases. The search makes many.
SAME_TUNING = 0.15  # Radians rms. Two findings of the same phases differ by less.
LEAST_GAIN = 0.03  # Of the misfit. Less does no harm.


@dataclass(frozen=True)
class Retune:
    turns: np.ndarray  # [antennas] phasors in the user's order, 1 for the first of each group
    certain: bool  # Whether they fit clearly better than no change, at many places.
    places: int  # How many separate stretches of the known walk the rows came to.


def distinct(tunings: tuple[np.ndarray, ...]) -> tuple[np.ndarray, ...]:
    """Those phasors [antennas] that no later ones repeat."""

    def same(one: np.ndarray, other: np.ndarray) -> bool:
        return bool(np.sqrt(np.mean(np.angle(one * other.conj()) ** 2)) < SAME_TUNING)

    return tuple(
        one for at, one in enumerate(tunings) if not any(same(one, other) for other in tunings[at + 1 :])
    )


def _is_significant(gains: np.ndarray) -> bool:
    """A one-sided t-test of `gains` [stretches]. Their mean must be large enough to matter too."""
    if len(gains) < LEAST_STRETCHES:
        return False
    by_chance = stdtrit(len(gains) - 1, 1 - FALSE_ALARM) * gains.std(ddof=1) / np.sqrt(len(gains))
    return bool(gains.mean() > max(by_chance, LEAST_GAIN))


@dataclass(frozen=True, eq=False)
class Tuner:
    cleanup: Cleanup
    kind: Features
    fingerprints: Fingerprints

    @property
    def has_phases(self) -> bool:
        """Whether the features change with the antennas' phases at all."""
        paired = np.bincount(self.cleanup.groups).max() > 1
        return bool(paired and self.kind.kind != "amplitude" and not self.cleanup.order.swapped)

    def retune(self, rows: np.ndarray, tunings: tuple[np.ndarray, ...] = ()) -> Retune:
        """Of cleaned, usable `rows`. To be in one of the `tunings` [antennas] counts as no change."""
        rows = rows[:: 1 + len(rows) // (ROWS + 1)]
        unchanged = np.ones(self.cleanup.shape[0], np.complex64)
        turns = self._searched(rows, unchanged)
        before = np.max([self._fit(rows, known)[0] for known in (unchanged, *tunings)], axis=0)
        after, places = self._fit(rows, turns)
        stretch = np.unique(places // STRETCH, return_inverse=True)[1]
        gains = np.bincount(stretch, after - before) / np.bincount(stretch)
        return Retune(turns, _is_significant(gains), len(gains))

    def _searched(self, rows: np.ndarray, unchanged: np.ndarray) -> np.ndarray:
        """u [antennas]: the highest of the maxima that the starts lead to, climbed once more."""
        starts = [unchanged, self._phases_at(rows, self._places_in_any_phase(rows), np.ones(len(rows)))]
        if len(unchanged) <= FEW_ANTENNAS:
            starts += list(from_turns(np.random.default_rng(0).random((RANDOM_STARTS, len(unchanged)))))
        maxima = [self._climbed(rows, start) for start in starts]
        return self._climbed(rows, max(maxima, key=lambda turns: self._fit(rows, turns)[0].mean()))

    def _climbed(self, rows: np.ndarray, turns: np.ndarray) -> np.ndarray:
        for _ in range(ROUNDS):
            fit, places = self._fit(rows, turns)
            weight = np.exp(2 * (fit - fit.max()))  # In proportion to 1 / (1 - likeness)².
            turns = self._phases_at(rows, places, weight)
        return turns

    def _fit(self, rows: np.ndarray, turns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[n] -log(1 - likeness), which is in proportion to the log-likelihood, and the best place."""
        likeness = self.fingerprints.likeness(
            self.kind.of(self.cleanup, self.cleanup.turned_back(rows, turns))
        )
        return -np.log((1 - likeness.max(axis=1)).clip(min=1e-4)), likeness.argmax(axis=1)

    def _places_in_any_phase(self, rows: np.ndarray) -> np.ndarray:
        """[n] the best places if each antenna, or pair of them, may have any phase in each row."""
        features, usual = self.kind.of(self.cleanup, rows), self.fingerprints.usual
        powers = 0 if self.kind.coherent else self._powers
        score = (features[:, :powers] @ usual[:, :powers].T).real
        for ours, theirs in zip(
            *(self._blocks(each).swapaxes(0, 1) for each in (features, usual)), strict=True
        ):
            score += np.abs(ours @ theirs.conj().T)
        return (score / (np.linalg.norm(usual, axis=1) + 1e-30)).argmax(axis=1)

    def _phases_at(self, rows: np.ndarray, places: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """u [antennas]: for each group, the principal vector of the estimates of u[a] conj(u[b]).

        A row from new ground fits its place badly, and gets little `weight` [n].
        """
        ours, theirs = self.kind.of(self.cleanup, rows), self.fingerprints.usual[places]
        turned = np.einsum("nbv,nbv->nb", self._blocks(ours), self._blocks(theirs).conj())
        group = antenna_groups(self.cleanup)
        if self.kind.coherent:
            products = (turned.T * weight) @ turned.conj()
        else:
            products = np.zeros((len(group), len(group)), complex)
            products[self.kind.pairs(self.cleanup)] = weight @ turned
            products += products.conj().T
        turns, users = np.ones(len(group), np.complex64), np.argsort(self.cleanup.groups, kind="stable")
        for own in (np.flatnonzero(group == each) for each in np.unique(group)):
            phase = np.angle(np.linalg.eigh(products[np.ix_(own, own)])[1][:, -1])
            turns[users[own]] = np.exp(1j * (phase - phase[0]))
        return turns

    def _blocks(self, features: np.ndarray) -> np.ndarray:
        """[n, antennas or pairs, values] complex: the features that one phase turns alike."""
        if self.kind.coherent:
            return self.cleanup.by_antenna(features)
        products = np.ascontiguousarray(features[:, self._powers :]).view(np.complex64)
        return products.reshape(len(features), -1, len(self.kind.taps))

    @cached_property
    def _powers(self) -> int:
        return self.cleanup.shape[0] * len(self.kind.taps)
