"""A walk through a site as its radios record it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage

from relaychart.dsp.phasors import from_turns
from relaychart.sim.distortion import complex_noise
from relaychart.sim.site.plans import Site
from relaychart.sim.site.propagation import Surroundings, surroundings
from relaychart.sim.site.route import route
from relaychart.sim.walk import check_noise

WALK_SECONDS = 1e6  # From the start of one walk to the start of the next.
ANTENNA_LEVEL, ANTENNA_PHASE = 0.06, 0.12  # What calibration leaves: nepers and radians.
TAPE = 0.03  # Metres by which an array's surveyed place is off.
PEOPLE_SPEED, PEOPLE_HEIGHT = 1.0, 1.2
PEAK_TAP = 3  # Where a receiver puts the strongest path, to within half a tap.
CHUNK = 64  # rows


class Recording(NamedTuple):
    csi: np.ndarray  # [n, antennas, subcarriers]
    t: np.ndarray  # [n] seconds
    pos: np.ndarray  # [n, 2] metres


@dataclass(frozen=True)
class Testbed:
    """A site with the building and the hardware that the `seed` draws. Its walks are numbered from 0."""

    site: Site
    seed: int = 0

    @property
    def xyz(self) -> np.ndarray:
        """[antennas, 3] as a lab would survey them."""
        centres = self.site.centres + self._rng("tape").normal(0, TAPE, self.site.centres.shape)
        return (centres[:, None] + self.site.offsets).reshape(-1, 3)

    def record(self, walk: int = 0, rows: int | None = None, snr_db: float = 20.0) -> Recording:
        """One walk, by default of the site's `length`. Noise is `snr_db` below the usual signal."""
        return Recording(
            *map(
                np.concatenate,
                zip(*(self.received(*each, snr_db) for each in self.play(walk, rows)), strict=True),
            )
        )

    def play(self, walk: int = 0, rows: int | None = None) -> Iterator[tuple[Recording, np.random.Generator]]:
        """The walk piece by piece, before any radio: the arguments of `received`."""
        site, rng, rows = self.site, self._rng("walk", walk), rows or self.site.length
        pos = route(site, max(rows, 2), site.speed, rng)
        people = np.full((len(pos), site.people, 3), PEOPLE_HEIGHT)
        for person in range(site.people):
            people[:, person, :2] = route(site, len(pos), PEOPLE_SPEED, rng)
        heading = np.angle(
            np.gradient(ndimage.gaussian_filter1d(pos, site.rate / 2, axis=0), axis=0) @ [1, 1j]
        )
        t = walk * WALK_SECONDS + np.arange(rows) / site.rate
        for start in range(0, rows, CHUNK):
            part = np.s_[start : min(start + CHUNK, rows)]
            yield Recording(self._channel(pos[part], heading[part], people[part]), t[part], pos[part]), rng

    def received(self, clean: Recording, rng: np.random.Generator, snr_db: float) -> Recording:
        """With the antennas' errors and noise, timed by each packet's arrival, and at a free phase."""
        check_noise(snr_db)
        site, hardware = self.site, self._rng("hardware")
        gains = np.exp(hardware.normal(0, [ANTENNA_LEVEL, ANTENNA_PHASE], (len(site.groups), 2)) @ [1, 1j])
        noise = complex_noise(clean.csi.size, self._usual_power * 10 ** (-snr_db / 10), rng)
        csi = clean.csi * gains.astype(np.complex64)[:, None] + noise.reshape(clean.csi.shape)
        csi = csi.reshape(len(csi), 1 if site.shared_clock else len(site.mounts), -1, site.subcarriers)
        peak = (np.abs(fft.ifft(csi, 2 * site.subcarriers)) ** 2).sum(axis=2).argmax(axis=2) / 2
        late = (peak - PEAK_TAP + rng.uniform(-0.5, 0.5, peak.shape))[..., None, None]
        csi = csi * from_turns(late * np.arange(site.subcarriers) / site.subcarriers + rng.random(late.shape))
        if not site.shared_clock:  # Gain control, in steps of 1 dB.
            csi /= 10 ** (np.round(10 * np.log10(np.mean(np.abs(csi) ** 2, axis=(2, 3), keepdims=True))) / 20)
        return clean._replace(csi=csi.reshape(clean.csi.shape).astype(np.complex64))

    @cached_property
    def _surroundings(self) -> list[Surroundings]:
        return surroundings(self.site, self._rng("building"))

    @cached_property
    def _usual_power(self) -> float:
        """The median, over the floor and the arrays."""
        pos = route(self.site, CHUNK, 2 * self.site.rate, self._rng("level"))  # every 2 m
        csi = self._channel(pos, np.zeros(CHUNK), np.zeros((CHUNK, 0, 3)))
        return float(np.median(np.mean(np.abs(csi.reshape(CHUNK, len(self.site.mounts), -1)) ** 2, axis=2)))

    def _channel(self, pos: np.ndarray, heading: np.ndarray, people: np.ndarray) -> np.ndarray:
        transmitter = np.c_[pos, np.full(len(pos), self.site.height)]
        return np.concatenate(
            [each.channel(transmitter, heading, people) for each in self._surroundings], axis=1
        )

    def _rng(self, purpose: str, number: int = 0) -> np.random.Generator:
        return np.random.default_rng([self.seed, number, *purpose.encode()])
