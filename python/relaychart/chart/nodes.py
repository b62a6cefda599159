"""A recording as nodes, each with features from which fading has been averaged out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import eigh
from scipy.ndimage import binary_erosion, binary_propagation, uniform_filter1d

from relaychart.chart.csi.cleanup import Cleanup
from relaychart.chart.csi.features import FADED, Features, principal_components
from relaychart.chart.encoder.hybrid import Projection
from relaychart.chart.trajectory.track import NODES, Track

LEAST_ROWS = 4  # In a node.
FADING_SECONDS = 1.0  # In which anything that moves has covered a wavelength.
SMOOTHING = 0.5  # Nodes. A wider window would make neighbours look more alike than other visits can.
COHERENT_WIDTH = 96  # Principal components of coherent rows that the encoder keeps.
COMPONENTS, SLOW_WIDTH = 64, 32  # Of other features: so many are searched for so many slow ones.
MAP_WIDTH = 192  # For the radio map.
HALT_NODES = (4, 16)  # Over the first alone, a small array can't tell a halt from a walk across its beam.
NOISE_RANGE = 4.0  # The noise's share of a row varies by some 6 dB along a walk.
NOISE_SCATTER = 1.2  # Two estimates of it agree within this.
HALT_PACE = 0.01
CHUNK = 256  # rows


@dataclass(frozen=True, eq=False)
class Nodes:
    track: Track
    extractor: Features
    features: np.ndarray  # [rows, features], less `centre`
    centre: np.ndarray  # [features]
    rng: np.random.Generator

    @classmethod
    def of(
        cls, cleanup: Cleanup, rows: np.ndarray, t: np.ndarray, segment: np.ndarray, rng: np.random.Generator
    ) -> "Nodes":
        """From usable, cleaned `rows` in the order of their `segment` and their time `t`."""
        node_rows = max(LEAST_ROWS, len(rows) // NODES)
        rate = 1 / max(np.median(np.diff(t)), 1e-9) if len(t) > 1 else 1.0
        lag = int(min(max(node_rows, FADING_SECONDS * rate), len(rows) / 4))
        extractor = Features.chosen(cleanup, rows, lag)
        if extractor.kind == "covariance" and _fades(cleanup, rows, lag):
            track = Track.of(t, segment, LEAST_ROWS, np.ones(len(t)))
            track = track.at_speed(_fading_speed(cleanup, rows, track))
        else:
            track = Track.of(t, segment, LEAST_ROWS, _pace(cleanup, rows, node_rows))
        return cls.on(track, extractor, cleanup, rows, rng)

    @classmethod
    def on(
        cls, track: Track, extractor: Features, cleanup: Cleanup, rows: np.ndarray, rng: np.random.Generator
    ) -> "Nodes":
        if extractor.coherent:
            return cls(track, extractor, rows, np.zeros(rows.shape[1], np.float32), rng)
        features = np.concatenate(
            [extractor.of(cleanup, rows[at : at + CHUNK]) for at in range(0, len(rows), CHUNK)]
        )
        if not (heard := cleanup.heard(rows)).all():
            _fill_in(features, extractor.measured(cleanup, heard), track)
        centre = features.mean(axis=0)
        features -= centre
        return cls(track, extractor, features, centre, rng)

    @cached_property
    def projection(self) -> Projection:
        """What the encoder starts from, for centred features: all that varies slowly along the walk."""
        if self.extractor.coherent:
            return Projection(
                self.extractor, self._components, np.zeros(self._components.shape[1], np.complex64)
            )
        slow = _slow_features(self._averaged, self.track).astype(np.float32)
        slow /= np.sqrt(np.square(self._averaged @ slow).sum(axis=1).mean()) + 1e-6
        # The kernel ignores a vector's sign. A constant last value tells the two signs apart.
        matrix = np.pad(self._components @ slow, ((0, 0), (0, 1)))
        return Projection(self.extractor, matrix, np.eye(matrix.shape[1], dtype=np.float32)[-1])

    @cached_property
    def atoms(self) -> np.ndarray:
        """[n, width] each node under that projection, of unit norm."""
        means = self.means if self.extractor.coherent else self.track.smoothed(self.means, SMOOTHING)
        return _unit(means @ self.projection.matrix + self.projection.offset)

    @cached_property
    def alike(self) -> np.ndarray:
        """[n, n] the similarity by which loop closures are found."""
        return _similarity(self.atoms if self.extractor.coherent else self.atoms[:, :-1])

    @cached_property
    def alike_unsmoothed(self) -> np.ndarray:
        """[n, n] the same with no smoothing along the walk, so that it can test the order of the nodes."""
        return self.alike if self.extractor.coherent else _similarity(self.means @ self.projection.matrix)

    @cached_property
    def compact(self) -> np.ndarray:
        """[n, width] the nodes' means, by few enough principal components to estimate their noise."""
        return self.means @ principal_components(
            self.means, min(MAP_WIDTH, 2 + len(self.track) // 5), self.rng
        )

    @cached_property
    def means(self) -> np.ndarray:
        """[n, features] of each node's rows. Coherent ones are brought to one phase first."""
        if not self.extractor.coherent:
            return self.track.means(self.features)
        middle = self.features[self.track.middle_rows].conj()
        parts = zip(np.split(self.features, self.track.bounds[1:-1]), middle, strict=True)
        return _unit(np.array([(rows @ one).conj() @ rows for rows, one in parts]))

    @cached_property
    def _components(self) -> np.ndarray:
        width = COHERENT_WIDTH if self.extractor.coherent else min(COMPONENTS, 2 + len(self.track) // 8)
        return principal_components(self.means, width, self.rng)

    @cached_property
    def _averaged(self) -> np.ndarray:
        return self.track.smoothed(self.means @ self._components, SMOOTHING)


def _fill_in(features: np.ndarray, measured: np.ndarray, track: Track) -> None:
    """What was not `measured` becomes the mean of what was: in its node, or failing that in the recording."""
    total, count = track.sums(features), track.sums(measured)
    overall = total.sum(axis=0) / count.sum(axis=0).clip(min=1)
    means = np.where(count > 0, total / count.clip(min=1), overall).astype(np.float32)
    np.copyto(features, means[track.node_of_row], where=~measured)


def _fades(cleanup: Cleanup, rows: np.ndarray, lag: int) -> bool:
    """Whether the channel is lost over `lag` rows, or most of its change comes after the first of them.

    If neither, a strong path stays, and the change from row to row measures the echoes' share, not the speed.
    """
    near, far = (np.median(cleanup.coherence(rows, each)) for each in (1, max(lag, 1)))
    return bool(far < FADED or 1 - far > 2 * (1 - near))


def _fading_speed(cleanup: Cleanup, rows: np.ndarray, track: Track) -> np.ndarray:
    """[n] in proportion to the speed: in fading, 1 - coherence grows as the square of the distance moved."""
    moved = np.sqrt((1 - cleanup.coherence(rows, 1)).clip(min=1e-6))
    return track.means(np.r_[moved[:1], moved])


def _pace(cleanup: Cleanup, rows: np.ndarray, node_rows: int) -> np.ndarray:
    """[rows] 1, and next to 0 in a halt: where rows far apart differ by no more than their noise.

    A long lag finds the halts, and a short one their edges.
    """
    short, long = (nodes * node_rows for nodes in HALT_NODES)
    if len(rows) <= 2 * long:
        return np.ones(len(rows))
    noise, *changes = (
        uniform_filter1d(np.pad(1 - cleanup.coherence(rows, lag), (lag // 2, lag - lag // 2), "edge"), short)
        for lag in (1, short, long)
    )
    # Fading also changes consecutive rows as much as far ones, but by more than the noise does.
    quiet = noise < NOISE_RANGE * np.quantile(noise, 0.25)
    still, surely_still = (quiet & (change < NOISE_SCATTER * noise) for change in changes)
    surely_still = binary_erosion(
        surely_still & (changes[1] < np.quantile(changes[1], 0.75) / 2), np.ones(long)
    )
    return np.where(binary_propagation(surely_still, mask=still), HALT_PACE, 1.0)


def _slow_features(values: np.ndarray, track: Track) -> np.ndarray:
    """[features, width] the directions in which `values` vary most for their change from node to node.

    That change is mostly fading, so each direction is in units of it, and weighted as by a Wiener filter.
    """
    first, second, _ = track.pairs(1)
    steps = (values[second] - values[first]).astype(float)
    change = steps.T @ steps / (2 * max(len(steps), 1))
    change += (np.trace(change) / len(change) / 20 + 1e-12) * np.eye(len(change))
    ratio, directions = eigh(values.T.astype(float) @ values / len(values), change)
    return (directions * (1 - 1 / ratio.clip(min=1.01)))[:, -SLOW_WIDTH:]


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + np.float32(1e-30))


def _similarity(vectors: np.ndarray) -> np.ndarray:
    products = _unit(vectors) @ _unit(vectors).conj().T
    return np.abs(products) if np.iscomplexobj(products) else products
