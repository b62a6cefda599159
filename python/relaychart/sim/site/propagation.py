"""The paths from a transmitter to one array, and the channel that they sum to.

There are three kinds: the direct path with its images in the walls and the floor, hundreds of fixed
scatterers with a reverberant tail, and a few people who move. Obstacles shadow them.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.constants import speed_of_light
from scipy.spatial.transform import Rotation

from relaychart.dsp.phasors import from_turns, wrapped
from relaychart.sim.site.plans import Site

WALL, FLOOR = 0.45, -0.4  # Amplitudes that one reflection leaves.
SCATTERERS, CEILING = 240, 4.0
DEEPEST_SHADOW = 22  # dB. Beyond it, the wave goes round an obstacle.
FURNITURE_DB, FURNITURE_WAVES = 3.0, 0.08  # Shadowing of reflections by place: four waves, in cycles a metre.
MOUNTING = np.radians(2)  # By which an array is turned from its drawing.
RIPPLE = 0.04  # Turns by which an antenna's phase depends on the direction.
PERSON = 0.3  # The amplitude that one scatters.


class Paths(NamedTuple):
    gain: np.ndarray  # [n, paths]
    length: np.ndarray  # [n, paths] metres
    arrival: np.ndarray  # [n, paths, 3] from the array to the path's last bounce or its image
    departure: np.ndarray  # [n, paths, 3] from the transmitter


class Surroundings:
    """What stays the same for one array from walk to walk, drawn from `rng`."""

    def __init__(self, site: Site, array: int, scatterers: np.ndarray, rng: np.random.Generator) -> None:
        self._site, self._centre, self._scatterers = site, site.centres[array], scatterers
        self._normal = np.array([np.cos(site.facing[array]), np.sin(site.facing[array]), 0])
        self._antennas = Rotation.from_rotvec(rng.normal(0, MOUNTING, 3)).apply(site.offsets[array])
        self._ripple = (
            rng.normal(0, 3, (3, len(self._antennas))),
            rng.uniform(0, 2 * np.pi, len(self._antennas)),
        )
        # An image is mirrored i times in x and j times in y, at most twice in all, and perhaps in the floor.
        self._mirrors = np.array(
            [each for each in product(range(-2, 3), range(-2, 3), (0, 1)) if abs(each[0]) + abs(each[1]) < 3]
        )
        self._walls = np.abs(self._mirrors[:, :2]).sum(axis=1)
        self._reflection = (
            WALL**self._walls
            * FLOOR ** self._mirrors[:, 2]
            * from_turns(rng.random(len(self._walls)) * (self._walls > 0))
        )
        self._furniture = (
            rng.normal(0, FURNITURE_WAVES, (2, len(self._walls), 4)),
            rng.random((len(self._walls), 4)),
        )
        self._tail = rng.exponential(site.reverberation * speed_of_light, len(scatterers))
        strength = rng.normal(size=(len(scatterers), 2)) @ [1, 1j] / np.sqrt(2 * len(scatterers))
        self._scattering = (
            strength * np.sqrt(self._shadow(scatterers, self._centre)) * 2.5 / site.critical_distance
        )

    def channel(self, transmitter: np.ndarray, heading: np.ndarray, people: np.ndarray) -> np.ndarray:
        """Noise-free CSI [n, antennas, subcarriers], from places [n, 3] and `people` [n, people, 3]."""
        here, frequencies = transmitter[:, None], self._site.frequencies
        kinds = self._images(here), self._scattered(here), self._off_people(here, people)
        gain, length, arrival, departure = (np.concatenate(each, axis=1) for each in zip(*kinds, strict=True))
        arrival = arrival / np.linalg.norm(arrival, axis=2, keepdims=True)
        sent = 1 + np.cos(np.arctan2(departure[..., 1], departure[..., 0]) - heading[:, None]) / 4
        received = 0.2 + 0.8 * (arrival @ self._normal).clip(min=0) ** 0.7
        gain = (gain * sent * received).astype(np.complex64) * from_turns(
            wrapped(-length * frequencies[0] / speed_of_light)
        )
        across = arrival @ self._antennas.T * self._site.carrier / speed_of_light
        across += RIPPLE * np.cos((arrival @ self._ripple[0] + self._ripple[1]).astype(np.float32))
        # From tone to tone each path turns by the same step, and multiplying is far quicker than a sine.
        by_tone = np.ones((len(frequencies), *length.shape), np.complex64)
        step = from_turns(-length * self._site.bandwidth / len(frequencies) / speed_of_light)
        for tone in range(1, len(frequencies)):
            np.multiply(by_tone[tone - 1], step, out=by_tone[tone])
        return (from_turns(across) * gain[..., None]).swapaxes(1, 2) @ np.ascontiguousarray(
            by_tone.swapaxes(0, 1)
        ).swapaxes(1, 2)

    def _images(self, here: np.ndarray) -> Paths:
        room, sign = self._site.room, (-1.0) ** self._mirrors
        low, high = np.array([[room.west, room.south, 0], [room.east, room.north, 0]])
        images = here * sign + self._mirrors % 2 * (low + high) + self._mirrors * (high - low)
        length = np.linalg.norm(images - self._centre, axis=2)
        waves = np.cos(
            2 * np.pi * (np.einsum("nd,dpw->npw", here[:, 0, :2], self._furniture[0]) + self._furniture[1])
        )
        furniture = 10 ** (FURNITURE_DB / 20 * waves.sum(axis=2) * (self._walls > 0))
        # A reflection partly goes round.
        blocked = self._shadow(here, self._centre) ** np.where(self._walls, 0.4, 1)
        return Paths(
            self._reflection * blocked * furniture / length,
            length,
            images - self._centre,
            (self._centre - images) * sign,
        )

    def _scattered(self, here: np.ndarray) -> Paths:
        out, back = self._scatterers - here, self._scatterers - self._centre
        far = np.linalg.norm(out, axis=2)
        gain = self._scattering * np.sqrt(self._shadow(here, self._scatterers) / (1 + (far / 8) ** 2))
        return Paths(
            gain, far + np.linalg.norm(back, axis=1) + self._tail, np.broadcast_to(back, out.shape), out
        )

    def _off_people(self, here: np.ndarray, people: np.ndarray) -> Paths:
        out, back = (np.linalg.norm(people - end, axis=2) for end in (here, self._centre))
        return Paths(PERSON / (out + 1) / (back + 1), out + back, people - self._centre, people - here)

    def _shadow(self, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """The amplitude that the obstacles leave between `start` and `end` [..., 3], as seen from above."""
        x, y = (start[..., axis].astype(np.float32) for axis in (0, 1))
        dx, dy = ((end[..., axis] - start[..., axis] + 1e-9).astype(np.float32) for axis in (0, 1))
        loss = np.zeros(dx.shape, np.float32)
        for box in self._site.obstacles:
            west, east, south, north = (
                (box.west - x) / dx,
                (box.east - x) / dx,
                (box.south - y) / dy,
                (box.north - y) / dy,
            )
            enters = np.maximum(np.minimum(west, east), np.minimum(south, north)).clip(0, 1)
            leaves = np.minimum(np.maximum(west, east), np.maximum(south, north)).clip(0, 1)
            loss += np.minimum(
                box.db_a_metre * (leaves - enters).clip(min=0) * np.hypot(dx, dy), DEEPEST_SHADOW
            )
        return 10 ** (-loss / 20)


def surroundings(site: Site, rng: np.random.Generator) -> list[Surroundings]:
    """For each array, among the same scatterers."""
    low, high = (site.room.west, site.room.south, 0), (site.room.east, site.room.north, CEILING)
    scatterers = rng.uniform(low, high, (SCATTERERS, 3))
    return [Surroundings(site, array, scatterers, rng) for array in range(len(site.mounts))]
