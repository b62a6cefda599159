"""What the chart's plots and its live display draw, with nothing of either toolkit."""

from typing import NamedTuple

import numpy as np

from relaychart.chart import Chart
from relaychart.chart.metrics import affine_fit
from relaychart.files.site import FloorPlan, SiteFile

# For transmitters, in turn. Okabe and Ito chose them to stay apart under colour blindness.
COLOURS = ("#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
ARROW = 0.06  # The length of an array's arrow, as a share of the distance between the furthest two.


class Placed(NamedTuple):
    """Rows on a chart."""

    points: np.ndarray  # [N, dims]
    positions: np.ndarray | None = None  # [N, 2 or 3] the true ones
    t: np.ndarray | None = None  # [N]
    in_metres: bool = False  # In the frame of `positions`.
    radius: np.ndarray | None = None  # [N]
    transmitters: np.ndarray | None = None  # [N]

    def where(self, rows: np.ndarray) -> "Placed":
        return self._replace(**{name: each[rows] for name, each in self._asdict().items() if np.ndim(each)})

    def found(self) -> "Placed":
        """The rows that have a point, and a position if there are any."""
        both = self.points if self.positions is None else np.c_[self.points, self.positions]
        return self.where(np.isfinite(both).all(axis=1))

    def errors(self) -> np.ndarray:
        """[N] metres, as they are for a chart in metres, and otherwise after an affine fit."""
        assert self.positions is not None
        if not self.in_metres:
            return np.linalg.norm(affine_fit(self.points, self.positions) - self.positions, axis=1)
        dims = min(self.points.shape[1], self.positions.shape[1])
        return np.linalg.norm(self.points[:, :dims] - self.positions[:, :dims], axis=1)


class Room(NamedTuple):
    arrays: np.ndarray  # [arrays, 2] metres
    facing: np.ndarray | None  # [arrays] radians
    plan: FloorPlan | None = None

    @classmethod
    def of_site(cls, site: SiteFile) -> "Room":
        groups = np.arange(len(site.xyz)) if site.groups is None else site.groups
        return cls(_centres(site.xyz, groups), site.facing, site.plan)

    @classmethod
    def of_chart(cls, chart: Chart) -> "Room":
        assert chart.geometry
        groups, xyz = chart.encoder.cleanup.groups, chart.geometry.xyz
        facing = chart.geometry.facing_by_group(groups)
        lone_sensors = facing is None and not groups.any()
        return cls(xyz[:, :2] if lone_sensors else _centres(xyz, groups), facing)

    def arrows(self) -> np.ndarray:
        """[arrays, 2, 2] a line from each array in the direction that it faces."""
        if self.facing is None:
            return np.zeros((0, 2, 2))
        length = ARROW * max(float(np.linalg.norm(np.ptp(self.arrays, axis=0))), 10.0)
        return np.stack(
            [self.arrays, self.arrays + length * np.c_[np.cos(self.facing), np.sin(self.facing)]], axis=1
        )


def _centres(xyz: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return np.array([xyz[groups == group, :2].mean(axis=0) for group in np.unique(groups)])
