"""Small walks and charts that the chart tests share. Don't change what these return."""

from functools import cache

import numpy as np

from relaychart.chart import Chart
from relaychart.sim.walk import load_walk, measure

ANTENNAS, SUBCARRIERS = 8, 16


@cache
def square(seed=0, every=3, rows=2, columns=4):
    """(csi, t, positions) of every third place on the built-in walk."""
    walk = load_walk()[seed % every :: every]
    return measure(walk, rows, columns, SUBCARRIERS, rng=np.random.default_rng(seed)), walk.t, walk.pos


@cache
def fitted():
    return Chart.fit(*square()[:2])


def retuned(csi, seed=0):
    """`csi` with new antenna phases, and those phases."""
    phases = np.random.default_rng(seed).uniform(-np.pi, np.pi, csi.shape[1])
    return csi * np.exp(1j * phases).astype(np.complex64)[:, None], phases
