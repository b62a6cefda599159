"""A walk between random goals: curved, at an uneven speed, and with halts."""

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from relaychart.sim.site.plans import Site

CELL = 0.2  # metres
CLEARANCE = 0.5  # metres from an obstacle
SPEED_SPREAD, SPEED_SECONDS = 0.3, 4.0  # Of the log of the speed.
# A halt is where smooth noise is above the level: 8 %.
HALT_LEVEL, HALT_SECONDS, BRAKING_SECONDS = (1.4, 3.0, 0.4)
ROUGHNESS, ROUGHNESS_CELLS = 0.3, 6  # Each leg avoids random patches of the floor, which bends it.


def route(site: Site, rows: int, speed: float, rng: np.random.Generator) -> np.ndarray:
    """Positions [rows, 2] at the site's rate, and at a typical `speed` in m/s."""
    pace = np.exp(SPEED_SPREAD * _smooth_noise((rows,), SPEED_SECONDS * site.rate, rng))
    under_way = 1.0 * (_smooth_noise((rows,), HALT_SECONDS * site.rate, rng) < HALT_LEVEL)
    along = (
        np.cumsum(speed * pace * ndimage.gaussian_filter1d(under_way, BRAKING_SECONDS * site.rate))
        / site.rate
    )
    way = ndimage.gaussian_filter1d(_cells(site, 1.1 * along[-1], rng), 2, axis=0, mode="nearest")
    way = ndimage.gaussian_filter1d(way.repeat(8, axis=0), 6, axis=0, mode="nearest")
    reached = np.r_[0, np.linalg.norm(np.diff(way, axis=0), axis=1).cumsum()]
    return np.column_stack([np.interp(along, reached, axis) for axis in way.T])


def _cells(site: Site, metres: float, rng: np.random.Generator) -> np.ndarray:
    """[n, 2] the free cells along shortest paths from goal to goal, for at least so far."""
    grid = np.moveaxis(
        np.mgrid[site.room.west : site.room.east : CELL, site.room.south : site.room.north : CELL], 0, -1
    )
    free = np.any([box.holds(grid) for box in site.floor], axis=0)
    free &= ~np.any([box.holds(grid, CLEARANCE) for box in site.obstacles], axis=0)
    cells = grid[free]
    first, second = KDTree(cells).query_pairs(2.3 * CELL, output_type="ndarray").T  # up to a knight's move
    length, way = np.linalg.norm(cells[first] - cells[second], axis=1), [rng.integers(len(cells))]
    while len(way) * CELL < metres + 2 * CELL:
        cost = length * np.exp(ROUGHNESS * _smooth_noise(free.shape, ROUGHNESS_CELLS, rng)[free][first])
        graph = sparse.csr_matrix((cost, (first, second)), (len(cells), len(cells)))
        towards_goal = dijkstra(graph, False, rng.integers(len(cells)), return_predecessors=True)[1]
        while towards_goal[way[-1]] >= 0:
            way.append(towards_goal[way[-1]])
    return cells[way]


def _smooth_noise(shape: tuple[int, ...], width: float, rng: np.random.Generator) -> np.ndarray:
    """Of unit variance, whatever the length."""
    noise = ndimage.gaussian_filter(rng.normal(size=shape), width, mode="wrap")
    return noise * np.prod([np.sqrt(min(size, 2 * np.sqrt(np.pi) * width)) for size in shape])
