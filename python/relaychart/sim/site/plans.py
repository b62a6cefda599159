"""Rooms, and the radios in them. Lengths are in metres."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.constants import speed_of_light


class Box(NamedTuple):
    west: float
    south: float
    east: float
    north: float
    db_a_metre: float = 0.0  # The loss inside it, if it is an obstacle.

    def holds(self, points: np.ndarray, margin: float = 0.0) -> np.ndarray:
        x, y = points[..., 0], points[..., 1]
        return (
            (x > self.west - margin)
            & (x < self.east + margin)
            & (y > self.south - margin)
            & (y < self.north + margin)
        )


class Mount(NamedTuple):
    x: float
    y: float
    z: float
    azimuth_deg: float


@dataclass(frozen=True)
class Site:
    room: Box
    floor: tuple[Box, ...]  # Where the transmitter goes.
    obstacles: tuple[Box, ...]
    mounts: tuple[Mount, ...]  # One for each array.
    rows: int  # Of each array, half a wavelength apart.
    columns: int
    carrier: float  # Hz
    bandwidth: float  # Hz
    subcarriers: int
    shared_clock: bool  # Otherwise each array has its own oscillator, timing and gain control.
    speed: float  # m/s, typically
    rate: float  # rows a second
    length: int  # rows in a walk
    height: float  # of the transmitter
    reverberation: float  # seconds: the mean extra delay of a scatterer
    critical_distance: float  # At which the direct and the scattered power are equal.
    people: int

    @property
    def groups(self) -> np.ndarray:
        """[antennas] the array of each."""
        return np.arange(len(self.mounts)).repeat(self.rows * self.columns)

    @property
    def frequencies(self) -> np.ndarray:
        return (
            self.carrier
            + (np.arange(self.subcarriers) - self.subcarriers // 2) * self.bandwidth / self.subcarriers
        )

    @property
    def centres(self) -> np.ndarray:
        """[arrays, 3]."""
        return np.array([mount[:3] for mount in self.mounts], float)

    @property
    def facing(self) -> np.ndarray:
        """[arrays] radians."""
        return np.radians([mount.azimuth_deg for mount in self.mounts])

    @property
    def offsets(self) -> np.ndarray:
        """[arrays, antennas, 3] from each array's centre, row by row, as they are drawn."""
        row, column = np.divmod(np.arange(self.rows * self.columns), self.columns)
        up, across = ((each - each.mean()) * speed_of_light / self.carrier / 2 for each in (row, column))
        return np.array(
            [np.c_[-np.sin(azimuth) * across, np.cos(azimuth) * across, up] for azimuth in self.facing]
        )


SITES = {
    # A robot among four arrays. The layout, band, speed and delay spread follow what is published on the
    # measured DICHASUS cf0x data (Euchner et al., University of Stuttgart).
    "factory": Site(
        room=Box(-8, -9, 24, 22),
        floor=(Box(1, 7, 12.5, 12.5), Box(9.7, 1, 12.5, 8)),
        obstacles=(Box(1, 0.5, 8.7, 6.2, 9),),
        mounts=(
            Mount(13.8, 0.3, 2.4, 115),
            Mount(0.2, 6.8, 2.4, 15),
            Mount(9.6, -0.6, 2.4, 80),
            Mount(0, 11.6, 2.4, -15),
        ),
        rows=2,
        columns=4,
        carrier=1.272e9,
        bandwidth=50e6,
        subcarriers=32,
        shared_clock=True,
        speed=0.27,
        rate=5,
        length=12_000,
        height=0.9,
        reverberation=52e-9,
        critical_distance=7.5,
        people=1,
    ),
    # A person among four WiFi access points, in rooms that meet only at doors.
    "office": Site(
        room=Box(0, 0, 22, 13),
        floor=(Box(0.8, 0.8, 21.2, 12.2),),
        obstacles=(
            Box(7, 0, 7.3, 4.5, 25),
            Box(7, 8, 7.3, 13, 25),
            Box(14, 3, 14.3, 13, 25),
            Box(9.5, 5.5, 11.5, 7.5, 6),
            Box(17, 5, 22, 5.3, 25),
        ),
        mounts=(
            Mount(0.3, 2, 2, 25),
            Mount(3, 12.7, 2, -60),
            Mount(21.7, 11, 2, -155),
            Mount(16, 0.3, 2, 120),
        ),
        rows=1,
        columns=4,
        carrier=5.21e9,
        bandwidth=40e6,
        subcarriers=32,
        shared_clock=False,
        speed=0.9,
        rate=10,
        length=12_000,
        height=1.2,
        reverberation=18e-9,
        critical_distance=6,
        people=3,
    ),
    # Two USRPs on one clock, each with two antennas, on two walls.
    "lab": Site(
        room=Box(0, 0, 14, 10),
        floor=(Box(1.5, 1.5, 13, 9),),
        obstacles=(Box(7, 4, 8, 6, 6),),
        mounts=(Mount(0.3, 5, 2, 0), Mount(7, 0.3, 2, 90)),
        rows=1,
        columns=2,
        carrier=915e6,
        bandwidth=20e6,
        subcarriers=32,
        shared_clock=True,
        speed=0.8,
        rate=20,
        length=16_000,
        height=1.2,
        reverberation=25e-9,
        critical_distance=8,
        people=1,
    ),
}
