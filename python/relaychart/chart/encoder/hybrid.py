"""The hybrid encoder: Algorithm 1 of the charting paper, on the top-k kernel."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from relaychart.chart.csi.cleanup import SAFE_ENERGY, Cleanup, energy, is_plain
from relaychart.chart.csi.features import Features
from relaychart.chart.encoder.dictionary import Dictionary

K = 5
CLOSEST = 1e-4  # The least that a score is taken to fall short of 1, to keep its weight finite.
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

    def apply(self, cleanup: Cleanup, rows: np.ndarray) -> np.ndarray:
        """[n, width] complex64 of unit norm, and zero for an unusable row."""
        vectors = (self.features.of(cleanup, rows) @ self.matrix + self.offset).astype(
            np.complex64, copy=False
        )
        norm = np.sqrt(energy(vectors))
        return vectors * ((energy(rows) > 0) / np.where(norm > 0, norm, 1))[:, None]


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

    def locate(self, csi: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Points [n, dims] and best correlation [n] of raw `csi` [n, antennas, subcarriers]."""
        if self.projection or not (self.cleanup.only_scales and csi.dtype == np.complex64):
            return self.locate_cleaned(self.cleanup.apply(csi).rows)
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

    def locate_cleaned(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As `locate`, for rows [n, values] that have been through the clean-up."""
        return self._weighted_sum(*self.strongest(rows))

    def strongest(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Algorithm 1's correlation, modulus and hard thresholding: index and score [n, k], best first."""
        if self.projection:
            return self._dictionary.top_k(self.projection.apply(self.cleanup, rows), self.k)
        if not self.cleanup.groups.any():
            return self._dictionary.top_k(rows, self.k)
        # A sum of moduli is no inner product, so the rows of several groups can't go to the kernel.
        alike = similarity(rows, self.atoms, self.cleanup.columns)
        k = min(self.k, len(self.atoms))
        index = np.argpartition(-alike, k - 1, axis=1)[:, :k]
        index = np.take_along_axis(index, np.take_along_axis(-alike, index, 1).argsort(axis=1), 1)
        return index, np.take_along_axis(alike, index, 1)

    def _weighted_sum(self, index: np.ndarray, score: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Algorithm 1's normalisation and weighted sum. A row that matches nothing gives NaN."""
        near = self.points.take(index, axis=0)
        weight = score
        if self.radius is not None:
            weight = sharp_weights(
                np.maximum(1 - score, np.float32(CLOSEST)), (near - near[:, :1]) / self.radius
            )
        match = np.where(score[:, 0] > 0, score[:, 0], np.float32("nan"))
        total = np.where(match > 0, np.einsum("nk->n", weight), match)
        points = np.einsum("nk,nkd->nd", weight, near) / total[:, None]
        return points, np.minimum(match / self._norms[index[:, 0]], 1)

    @cached_property
    def _dictionary(self) -> Dictionary:
        return Dictionary(self.atoms)

    @cached_property
    def _norms(self) -> np.ndarray:
        return np.sqrt(energy(self.atoms))
