"""From the fitted walk to an encoder, and to what it can be trusted with."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from relaychart.chart.accuracy import Accuracy
from relaychart.chart.csi.cleanup import Cleanup
from relaychart.chart.encoder import Encoder, training
from relaychart.chart.encoder.fingerprints import Fingerprints
from relaychart.chart.memory import Memory
from relaychart.chart.nodes import Nodes
from relaychart.chart.trajectory.motion import stride
from relaychart.chart.trajectory.radio_map import smoothed

HELD_OUT_EVERY = 8  # Nodes. Whole ones, since rows that follow each other share their fading.
COVERED = 2.0  # Steps from a fully surveyed stretch within which the survey already teaches the ground.


class Lesson(NamedTuple):
    cleanup: Cleanup
    rows: np.ndarray  # cleaned
    nodes: Nodes
    places: np.ndarray  # [rows, dims]
    points: np.ndarray  # [nodes, dims]
    step: float
    map_error: np.ndarray  # [nodes]

    def without_needless_guesses(self, memory: Memory, rng: np.random.Generator) -> "Lesson":
        """Where a walk was surveyed row by row, the fitted places of other visits could only blur it."""
        track, measured = self.nodes.track, np.isfinite(memory.known[:, 0])
        surveyed = (track.means(measured) > 0.5)[track.node_of_row] & (len(measured) > len(track))
        if not surveyed.any():
            return self
        kept = (
            measured | surveyed | (KDTree(self.places[surveyed]).query(self.places)[0] > COVERED * self.step)
        )
        if kept.all():
            return self
        nodes = Nodes.of(self.cleanup, self.rows[kept], memory.t[kept], memory.segment[kept], rng)
        points, map_error = (
            nodes.track.means(each[kept]) for each in (self.places, self.map_error[track.node_of_row])
        )
        return Lesson(
            self.cleanup,
            self.rows[kept],
            nodes,
            self.places[kept],
            points,
            stride(points, nodes.track),
            map_error,
        )


class Taught(NamedTuple):
    encoder: Encoder
    accuracy: Accuracy
    errors: np.ndarray  # [n, dims] of the held-out rows
    usual_match: float


def taught(lesson: Lesson, rng: np.random.Generator) -> Taught:
    """Each node starts as an atom at its point, and the encoder learns to give each row's place."""
    cleanup, rows, nodes, places, points, step, map_error = lesson
    middle, count = points.mean(axis=0), len(points)
    held_out = np.arange(count) % HELD_OUT_EVERY == min(HELD_OUT_EVERY, count) // 2
    examined = held_out[nodes.track.node_of_row]
    # Training works on centred features, and in steps from the middle.
    start = training.Weights(nodes.projection, nodes.atoms, (points - middle) / step)
    early, final = training.train(
        nodes.features, (places - middle) / step, examined & ~examined.all(), start, rng
    )

    def encoder(weights: training.Weights, kept: np.ndarray | slice = np.s_[:]) -> Encoder:
        projection, atoms, moved = weights
        return Encoder(
            cleanup,
            atoms[kept].astype(np.complex64),
            middle + step * moved[kept].astype(float),
            training.RADIUS * step,
            projection._replace(offset=projection.offset - nodes.centre @ projection.matrix),
            training.K,
        )

    def with_fingerprints(weights: training.Weights, kept: np.ndarray) -> Encoder:
        return replace(encoder(weights, kept), fingerprints=_fingerprints(nodes, kept, start.points, rng))

    unseen = with_fingerprints(early, ~held_out | held_out.all()).locate_cleaned(rows[examined])
    # Without fading, a node's own atom is what a later visit would find there too.
    found = encoder(early).locate_cleaned(rows[examined]) if nodes.extractor.coherent else unseen
    errors, node = found.points - places[examined], nodes.track.node_of_row[examined]
    accuracy = Accuracy.of(errors, found, node, unseen, step, nodes.track.seconds, map_error)
    return Taught(
        with_fingerprints(final, np.ones(count, bool)),
        accuracy,
        errors,
        float(np.median(np.nan_to_num(unseen.match))),
    )


def _fingerprints(
    nodes: Nodes, kept: np.ndarray, points: np.ndarray, rng: np.random.Generator
) -> Fingerprints:
    """Of the `kept` nodes. Other visits to the same `points` average their fading out."""
    prints = Fingerprints.of(nodes.means[kept], nodes.centre, rng)
    return prints if nodes.extractor.coherent else replace(prints, codes=smoothed(prints.codes, points[kept]))
