"""A simulated site as a site file would describe it, so that its name can stand for one."""

from pathlib import Path

import numpy as np

from relaychart.files.outputs import StrPath
from relaychart.files.site import FloorPlan, SiteFile, read_site
from relaychart.sim.site.plans import SITES, Site

PIXEL, WALL = 0.05, 0.1  # metres
FLOOR_SHADE, OBSTACLE_SHADE, OUTSIDE_SHADE = 255, 130, 235


def open_site(name: StrPath) -> SiteFile:
    """The file of that name, or failing that the built-in site."""
    return described(SITES[str(name)]) if str(name) in SITES and not Path(name).is_file() else read_site(name)


def described(site: Site, xyz: np.ndarray | None = None) -> SiteFile:
    """With the antennas where they are drawn, unless a survey gives `xyz`."""
    xyz = (site.centres[:, None] + site.offsets).reshape(-1, 3) if xyz is None else xyz
    return SiteFile(
        xyz, site.groups, site.facing, site.carrier, site.bandwidth, None, site.height, _plan(site)
    )


def _plan(site: Site) -> FloorPlan:
    """Of the part of the room that the transmitter and the arrays use."""
    corners = np.r_[np.reshape([box[:4] for box in site.floor], (-1, 2)), site.centres[:, :2]]
    (west, south), (east, north) = corners.min(axis=0) - 1, corners.max(axis=0) + 1
    grid = np.stack(np.meshgrid(np.arange(west, east, PIXEL), np.arange(north, south, -PIXEL)), axis=-1)
    inside = site.room.holds(grid)
    blocked = np.any([box.holds(grid) for box in site.obstacles], axis=0) | (
        site.room.holds(grid, WALL) & ~inside
    )
    shade = np.select([blocked, inside], [OBSTACLE_SHADE, FLOOR_SHADE], OUTSIDE_SHADE).astype(np.uint8)
    return FloorPlan(shade[..., None].repeat(3, axis=2), (west, east, south, north))
