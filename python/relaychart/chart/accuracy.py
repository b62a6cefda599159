"""How far a point can be trusted, as learned from rows that the encoder had not yet been trained on.

A point's error has two independent parts: the encoder's noise about the fitted walk, and that walk's own
error.

    variance = noise * (spread + usual spread) + map error²

`spread` is how far apart the atoms lie that resemble the row. For a circular Gaussian, a share p of the
errors is within sqrt(-log(1 - p) * variance). Real tails are heavier, so `noise` is set to make that hold at
p = 90 %.
"""

from dataclasses import dataclass

import numpy as np

from relaychart.chart.encoder import Lookup

CONFIDENCE = 0.9
SQUARED_RADIUS = -np.log(1 - CONFIDENCE)  # In variances.
LEAST_ROWS = 16  # Held out, for their matches to show a tail.
# The held-out rows lie right beside the walk, and a later one strays further, so their worst gets a margin.
ROW_MARGIN, MEAN_MARGIN = 0.9, 0.95


@dataclass(frozen=True, eq=False)
class Accuracy:
    noise: float
    usual_spread: float
    lasting: float  # The share of the noise that consecutive rows have in common, which tracking leaves.
    speed: float  # The walker's usual one, in the chart's unit a second.
    doubtful_match: float  # One row in ten from known ground matches worse.
    lowest_match: float  # Hardly any does.
    lowest_mean: float  # The same for `Lookup.familiar` averaged along a track, which fading hardly lowers.
    node_seconds: float  # Over twice this, that mean is taken.
    map_error: np.ndarray  # [atoms] rms

    @classmethod
    def of(
        cls,
        errors: np.ndarray,
        found: Lookup,
        node: np.ndarray,
        unseen: Lookup,
        step: float,
        node_seconds: float,
        map_error: np.ndarray,
    ) -> "Accuracy":
        """From the `errors` [n, dims] with which held-out rows were `found`, and the `node` [n] of each.

        `unseen` is what a chart finds that lacks their nodes. The walker covers a `step` in `node_seconds`.
        """
        squares, usual = np.square(errors).sum(axis=1), float(np.median(found.spread)) + 1e-12
        noise = (
            np.quantile(squares * _completeness(found) / (found.spread + usual), CONFIDENCE) / SQUARED_RADIUS
        )
        directions = errors / (np.sqrt(squares)[:, None] + 1e-30)
        agreement = (directions[1:] * directions[:-1]).sum(axis=1)[np.diff(node) == 0]
        of_node, enough = np.unique(node, return_inverse=True)[1], len(node) >= LEAST_ROWS
        means = np.bincount(of_node, unseen.familiar) / np.bincount(of_node)
        match = enough * np.nan_to_num(unseen.match)
        return cls(
            noise=float(noise) + 1e-12,
            usual_spread=usual,
            lasting=float(agreement.mean().clip(0, 1)) if len(agreement) else 1.0,
            speed=step / node_seconds,
            doubtful_match=float(np.quantile(match, 0.1)),
            lowest_match=_lowest(match / unseen.heard.clip(min=0.1)),
            lowest_mean=float(MEAN_MARGIN * enough * np.quantile(means, 0.01)),
            node_seconds=node_seconds,
            map_error=map_error,
        )

    def variances(self, found: Lookup) -> tuple[np.ndarray, np.ndarray]:
        """[n] the encoder's and the map's."""
        noise = self.noise * (found.spread + self.usual_spread) / _completeness(found)
        return noise, self.map_error[found.atom] ** 2

    def off_the_map(self, found: Lookup) -> np.ndarray:
        """[n] True for a row that fits no known place."""
        return found.match < self.lowest_match * found.heard


def _lowest(match: np.ndarray) -> float:
    """Below the worst by its margin. Under 300 rows show too little of the tail, so it is drawn on."""
    tenth, worst = np.quantile(match, [0.1, 0.002])
    seen = np.log(max(len(match), LEAST_ROWS) / 10)
    return float(min(ROW_MARGIN * worst, worst - (tenth - worst) * (np.log(300 / 10) / seen - 1)))


def _completeness(found: Lookup) -> np.ndarray:
    """[n] by which missing antennas divide the variance. Half of the features give four times the error."""
    return found.heard.clip(min=0.1) ** 4
