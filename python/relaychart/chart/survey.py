"""A chart in metres, from a few rows whose positions are known."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import orthogonal_procrustes

from relaychart.chart.encoder import Encoder
from relaychart.chart.graph import Edges, Track
from relaychart.chart.layout import Pins


class Survey(NamedTuple):
    rows: np.ndarray  # [n, values] cleaned CSI
    positions: np.ndarray  # [n, dims] in metres


def affine_map(survey: Survey, encoder: Encoder) -> np.ndarray:
    """The encoder's points [atoms, dims] under the affine map that best fits the survey."""
    charted = encoder.locate_cleaned(survey.rows)[0].astype(float)
    centre, origin = charted.mean(axis=0), survey.positions.mean(axis=0)
    return (encoder.points - centre) @ np.linalg.lstsq(charted - centre, survey.positions - origin, rcond=None)[0] + origin


def in_metres(survey: Survey, encoder: Encoder, track: Track, met: Edges, pins: Pins) -> tuple[np.ndarray, float]:
    return affine_map(survey, encoder), 1.4


def rigid_fit(source: np.ndarray, target: np.ndarray, weight: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """The rotation or reflection, with a shift, that brings `source` [n, dims] closest to `target`."""
    centre, origin = np.average(source, 0, weight), np.average(target, 0, weight)
    rotation = orthogonal_procrustes((source - centre) * weight[:, None], target - origin)[0]
    return lambda points: (points - centre) @ rotation + origin
