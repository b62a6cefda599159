"""What the features usually are at each place: the encoder, run backwards.

    features at place j = centre + basis @ codes[j] + fading

The encoder keeps only what tells known places apart, so it gives any CSI some point. The fingerprints keep
the rest. They tell whether a row is from a known place at all, and what its missing antennas would have
heard.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from relaychart.chart.csi.cleanup import energy
from relaychart.chart.csi.features import principal_components
from relaychart.chart.encoder.dictionary import Dictionary

WIDTH = 64
COHERENT_WIDTH = 192  # A coherent row changes within a step, so a walk holds more different ones.
DONORS = 8  # Places whose mean fills a row in.


@dataclass(frozen=True, eq=False)
class Fingerprints:
    centre: np.ndarray  # [features] float32, or complex64 zeros for coherent features
    basis: np.ndarray  # [features, width] with orthonormal columns
    codes: np.ndarray  # [places, width]

    @classmethod
    def of(cls, means: np.ndarray, centre: np.ndarray, rng: np.random.Generator) -> "Fingerprints":
        """From each place's `means` [places, features], less `centre`."""
        basis = principal_components(means, COHERENT_WIDTH if np.iscomplexobj(means) else WIDTH, rng)
        return cls(centre.astype(means.dtype), basis, means @ basis)

    @cached_property
    def usual(self) -> np.ndarray:
        """[places, features]."""
        return self.centre + self.codes @ self.basis.conj().T

    def likeness(self, features: np.ndarray) -> np.ndarray:
        """[n, places] the cosine of the angle between each row of `features` and each place's usual ones."""
        into, places = self._factors
        products = features @ into @ places
        size = np.sqrt(energy(features)) + np.float32(1e-30)
        return (np.abs(products) if np.iscomplexobj(products) else products) / size[:, None]

    def familiarity(self, features: np.ndarray) -> np.ndarray:
        """[n] the highest `likeness`. For coherent features that is what the kernel finds."""
        if not np.iscomplexobj(features):
            return self.likeness(features).max(axis=1).clip(0, 1)
        best = self._dictionary.top_k(features @ self._factors[0], 1)[1][:, 0]
        return (best / (np.sqrt(energy(features)) + np.float32(1e-30))).clip(0, 1)

    def filled(self, features: np.ndarray, measured: np.ndarray, rescale: bool) -> np.ndarray:
        """Rows with the features that were not `measured` [n, features] taken from the places that fit best.

        `features` is [readings, n, features], and each row keeps its best reading. Clean-up gives a row unit
        power however few antennas it has, which `rescale` undoes.
        """
        (into, places), coherent = self._factors, np.iscomplexobj(features)
        # Inner products [readings, n, places] with each place, and its power [n, places] where measured.
        products = features.reshape(-1, len(into)) @ into @ places * self._norms
        products = products.reshape(*features.shape[:2], -1)
        power = measured.astype(np.float32) @ self._powers.T + np.float32(1e-30)
        fit = (np.abs(products) if coherent else products) / np.sqrt(power)

        cosine = fit.max(axis=2) / np.sqrt(energy(features) + 1e-30)
        reading = cosine.argmax(axis=0), np.arange(len(measured))
        features, products, fit = features[reading], products[reading], fit[reading]

        # Coherent places each have a phase of their own, so they can't be averaged.
        donors = 1 if coherent else min(DONORS, len(self.codes))
        best = np.argpartition(-fit, donors - 1)[:, :donors]
        donated = self.centre + self.codes[best].mean(axis=1) @ self.basis.conj().T

        gain = np.take_along_axis(products / power, best, 1).mean(axis=1, keepdims=True) if rescale else 1
        rescaled = features / np.where(np.abs(gain) > 1e-12, gain, 1)
        return np.where(measured, rescaled, donated).astype(features.dtype)

    @cached_property
    def _factors(self) -> tuple[np.ndarray, np.ndarray]:
        """Two matrices whose product is the conjugate of `usual`, in columns of unit norm."""
        places = np.c_[self.codes.conj(), np.ones(len(self.codes), np.float32)] / self._norms[:, None]
        return np.c_[self.basis, self.centre.conj()], np.ascontiguousarray(places.T)

    @cached_property
    def _dictionary(self) -> Dictionary:
        return Dictionary(np.ascontiguousarray(self._factors[1].conj().T))

    @cached_property
    def _norms(self) -> np.ndarray:
        """Without forming `usual`, which only a retune or a missing antenna needs."""
        inside = self.centre @ self.basis
        outside = max(np.vdot(self.centre, self.centre).real - np.vdot(inside, inside).real, 1e-30)
        return np.sqrt(energy(self.codes + inside) + outside).astype(np.float32)

    @cached_property
    def _powers(self) -> np.ndarray:
        return np.square(np.abs(self.usual))
