"""The hybrid encoder: Algorithm 1 of the charting paper, on the top-k kernel."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from relaychart.chart.csi.cleanup import SAFE_ENERGY, Cleanup, energy, is_plain
from relaychart.chart.csi.features import Features
from relaychart.chart.encoder.dictionary import Dictionary
from relaychart.chart.encoder.fingerprints import Fingerprints

K = 5
CLOSEST = 1e-4  # The least that a score is taken to fall short of 1, to keep its weight finite.
VOTING_ROWS = 16  # The tuning is chosen by so many rows: the present one most, and those before it.
SURE_MATCH = 0.7  # A row that matches this well has no spike: an atom holds little in any one value.


def similarity(first: np.ndarray, second: np.ndarray, columns: list[slice]) -> np.ndarray:
    """[n, m] |a^H b| of unit rows [n, values] and [m, values], summed over the antenna groups."""
    return np.sum([np.abs(first[:, part] @ second[:, part].conj().T) for part in columns], axis=0)


def phase_insensitive_distance(alike: np.ndarray) -> np.ndarray:
    """Equation (1), d* = sqrt(2 - 2 |a^H b| / (|a| |b|)), from the `similarity` of unit rows."""
    return np.sqrt((2 - 2 * alike).clip(min=0))


def sharp_weights(unlike: Any, apart: Any) -> Any:
    """[n, k] in proportion to d*⁻⁶, for numpy or torch. `unlike` [n, k] is 1 less each score, best first.

    An atom fades out if it is `apart` [n, k, dims] from the best one by more than 1: the mean of two far
    places that look alike would be neither.
    """
    ratio, squared = unlike[:, :1] / unlike, (apart * apart).sum(2)
    return ratio * ratio * ratio / (1 + squared * squared)


class Projection(NamedTuple):
    """From a cleaned row to the short vector that is looked up: features(row) @ matrix + offset."""

    features: Features
    matrix: np.ndarray  # [features, width], complex64 for coherent features and else float32
    offset: np.ndarray  # [width]

    def apply(self, features: np.ndarray) -> np.ndarray:
        """[n, width] complex64 of unit norm."""
        vectors = (features @ self.matrix + self.offset).astype(np.complex64, copy=False)
        return vectors / (np.sqrt(energy(vectors))[:, None] + np.float32(1e-30))


class Lookup(NamedTuple):
    """What the encoder finds for n rows. All is NaN for one with no usable measurement."""

    points: np.ndarray  # [n, dims]
    match: np.ndarray  # [n] from 0 to 1: the correlation with the best atom, times that with a fingerprint
    spread: np.ndarray  # [n] the mean squared distance from the point to the atoms that resemble the row
    atom: np.ndarray  # [n] the best one, or 0
    heard: np.ndarray  # [n] the share of the features that was measured
    familiar: np.ndarray  # [n] the correlation with the best fingerprint alone


@dataclass(frozen=True, eq=False)
class Encoder:
    """The paper's D, as `atoms` [n, values] complex64, and Z, as `points` [n, dims].

    With `radius` None the `k` best atoms are weighted by their correlation, as in the paper. Otherwise they
    have `sharp_weights`, and fade out beyond that distance on the chart from the best.
    """

    cleanup: Cleanup
    atoms: np.ndarray
    points: np.ndarray
    radius: float | None
    projection: Projection | None = None  # Without one, the atoms are cleaned rows.
    k: int = K
    fingerprints: Fingerprints | None = None
    tunings: tuple[np.ndarray, ...] = ()  # [antennas] phasors, for each later day on which it was taught.

    def locate(self, csi: np.ndarray, judge: bool = True) -> Lookup:
        """Of raw `csi` [n, antennas, subcarriers]. It is quicker if it needn't `judge` the match."""
        if self.projection or not (self.cleanup.only_scales and csi.dtype == np.complex64):
            return self.locate_cleaned(self.cleanup.apply(csi).rows, judge)
        # Scale can't change the ranking, so rows go to the kernel as they are. Only suspects are cleaned.
        rows = np.ascontiguousarray(csi).reshape(len(csi), self.atoms.shape[1])
        total = energy(rows)
        index, score = self._dictionary.top_k(rows, self.k)
        with np.errstate(all="ignore"):
            score /= np.sqrt(total)[:, None]
        suspect = ~((total > SAFE_ENERGY[0]) & (total < SAFE_ENERGY[1]) & (score[:, 0] > SURE_MATCH))
        if suspect.any():
            suspect[suspect] = ~is_plain(rows[suspect], total[suspect])
        if suspect.any():
            index[suspect], score[suspect] = self.strongest(self.cleanup.apply(csi[suspect]).rows)
        return self._weighted_sum(index, score)

    def locate_cleaned(self, rows: np.ndarray, judge: bool = True) -> Lookup:
        """Of rows [n, values] that have been through the clean-up, each in the tuning that suits it best."""
        if not self.tunings:
            return self._in_one_tuning(rows, judge)
        readings = [rows, *(self.cleanup.turned_back(rows, turns) for turns in self.tunings)]
        found = [self._in_one_tuning(each, judge=True) for each in readings]
        # One row of a small array often fits another tuning too, but a radio keeps its own from row to row.
        votes = np.nan_to_num([each.match for each in found])
        for lag in range(1, min(VOTING_ROWS, len(rows))):
            votes[:, lag:] += np.nan_to_num([each.match[:-lag] for each in found]) / np.sqrt(VOTING_ROWS)
        best = votes.argmax(axis=0), np.arange(len(rows))
        return Lookup(*(np.stack(column)[best] for column in zip(*found, strict=True)))

    def _in_one_tuning(self, rows: np.ndarray, judge: bool) -> Lookup:
        if not self.projection:
            return self._weighted_sum(*self.strongest(rows))
        heard = self.cleanup.heard(rows)
        features, share = self._completed(self.projection.features, rows, heard)
        vectors = self.projection.apply(features) * heard.any(axis=1, keepdims=True)
        index, score = self._dictionary.top_k(vectors, self.k)
        found = self._weighted_sum(index, score)._replace(heard=share)
        if not judge:
            return found
        familiar = self.fingerprints.familiarity(features) if self.fingerprints else found.familiar
        return found._replace(
            match=found.match * familiar, spread=self._spread(index, score, found.points), familiar=familiar
        )

    def _spread(self, index: np.ndarray, score: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Here no atom fades out for being far: that a row resembles it is the very doubt."""
        weight = sharp_weights(np.maximum(1 - score, np.float32(CLOSEST)), np.zeros((1, 1, 1), np.float32))
        apart = self.points.take(index, axis=0) - points[:, None]
        return np.einsum("nk,nkd,nkd->n", weight, apart, apart) / weight.sum(axis=1)

    def _completed(
        self, kind: Features, rows: np.ndarray, heard: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The features, with those of missing antennas filled in, and the share [n] that was measured."""
        features, share = kind.of(self.cleanup, rows), np.ones(len(rows))
        gaps = heard.any(axis=1) & ~heard.all(axis=1)
        if self.fingerprints and gaps.any():
            measured, features = kind.measured(self.cleanup, heard[gaps]), features.copy()
            readings = np.stack([kind.of(self.cleanup, each) for each in self.cleanup.timings(rows[gaps])])
            features[gaps] = self.fingerprints.filled(readings, measured, rescale=kind.kind != "amplitude")
            share[gaps] = measured.mean(axis=1)
        return features, share

    def strongest(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Algorithm 1's correlation, modulus and hard thresholding: index and score [n, k], best first."""
        if not self.cleanup.groups.any():
            return self._dictionary.top_k(rows, self.k)
        # A sum of moduli is no inner product, so the rows of several groups can't go to the kernel.
        alike = similarity(rows, self.atoms, self.cleanup.columns)
        k = min(self.k, len(self.atoms))
        index = np.argpartition(-alike, k - 1, axis=1)[:, :k]
        index = np.take_along_axis(index, np.take_along_axis(-alike, index, 1).argsort(axis=1), 1)
        return index, np.take_along_axis(alike, index, 1)

    def _weighted_sum(self, index: np.ndarray, score: np.ndarray) -> Lookup:
        """Algorithm 1's normalisation and weighted sum. A row that matches nothing gives NaN."""
        near = self.points.take(index, axis=0)
        weight = score
        if self.radius is not None:
            unlike = np.maximum(1 - score, np.float32(CLOSEST))
            weight = sharp_weights(unlike, (near - near[:, :1]) / self.radius)
        match = np.where(score[:, 0] > 0, score[:, 0], np.float32("nan"))
        total = np.where(match > 0, np.einsum("nk->n", weight), match)
        points = np.einsum("nk,nkd->nd", weight, near) / total[:, None]
        match = np.minimum(match / self._norms[index[:, 0]], 1)
        ones = np.ones(len(index))
        return Lookup(points, match, 0 * ones, index[:, 0], ones, ones)

    @cached_property
    def _dictionary(self) -> Dictionary:
        return Dictionary(self.atoms)

    @cached_property
    def _norms(self) -> np.ndarray:
        return np.sqrt(energy(self.atoms))
