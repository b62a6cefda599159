"""Recordings from different days, between which the radio was retuned, brought to the first day's phases."""

from dataclasses import replace

import numpy as np

from relaychart.chart.csi.cleanup import Cleanup
from relaychart.chart.encoder.fingerprints import Fingerprints
from relaychart.chart.memory import Memory
from relaychart.chart.nodes import Nodes
from relaychart.chart.retune import LEAST_STRETCHES, STRETCH, Tuner, distinct
from relaychart.chart.trajectory.eras import eras

PAUSE = 10.0  # Seconds of silence in which the radio may have been tuned again.
LEAST_NODES = 2 * LEAST_STRETCHES * STRETCH
MAX_DAYS = 16  # The longest so many are looked at. A shorter recording goes with the one before it.
OVERLAP = 0.1  # The share of a day's walk that must be on known ground.
NEXT_NODE = 0.75  # Another visit passes within half a step, so it is more alike than the next node is.
OWN_VISITS = 1.25  # And it is nearly as alike as the day's own other visits.


def in_first_phases(
    memory: Memory, cleanup: Cleanup, rows: np.ndarray, nodes: Nodes
) -> tuple[Memory, tuple[np.ndarray, ...]]:
    """`memory`, whose cleaned `rows` have these `nodes`, without its retunes; and their phasors."""
    track, found = nodes.track, []
    firsts = _first_nodes(memory, nodes)
    if not firsts:
        return memory, ()
    csi, means, rng = memory.csi.copy(), nodes.means[: firsts[0]], np.random.default_rng(0)
    for first, end in zip(firsts, [*firsts[1:], len(track)], strict=True):
        tuner = Tuner(cleanup, nodes.extractor, Fingerprints.of(means, nodes.centre, rng))
        if not tuner.has_phases:
            break
        part, own = track.part(slice(first, end))
        retune, today = tuner.retune(rows[own]), nodes.means[first:end]
        if retune.certain:
            turned = Nodes.on(
                part, nodes.extractor, cleanup, cleanup.turned_back(rows[own], retune.turns), rng
            )
            aligned = turned.means + turned.centre - nodes.centre
            if _is_known_ground(aligned, tuner.fingerprints, rng):
                csi[own] *= retune.turns.conj()[:, None]
                found.append(retune.turns)
                today = aligned
        means = np.concatenate([means, today])
    return replace(memory, csi=csi) if found else memory, distinct(tuple(found))


def _first_nodes(memory: Memory, nodes: Nodes) -> list[int]:
    """Where a recording starts, a pause ends, or the channel changes for good."""
    track = nodes.track
    breaks = (np.diff(memory.segment) != 0) | (np.diff(memory.t) > PAUSE)
    cuts = [era.start for era in eras(nodes.alike_unsmoothed, track)]
    firsts = np.union1d(track.node_of_row[1:][breaks & (np.diff(track.run[track.node_of_row]) != 0)], cuts)
    length = np.diff(firsts, append=len(track)) * (firsts >= LEAST_NODES)
    longest = np.argsort(-length, kind="stable")[:MAX_DAYS]
    return sorted(firsts[longest[length[longest] >= LEAST_NODES]].tolist())


def _is_known_ground(means: np.ndarray, known: Fingerprints, rng: np.random.Generator) -> bool:
    """Whether enough of the nodes' centred `means` fit a known place. Some phases always make a few fit."""

    def misfit(nodes: np.ndarray, fingerprints: Fingerprints) -> float:
        return float(np.quantile(1 - fingerprints.likeness(nodes).max(axis=1), OVERLAP))

    nodes, half = means + known.centre, len(means) // 2
    size = np.linalg.norm(nodes, axis=1) + 1e-30
    along = 1 - np.abs(np.einsum("nf,nf->n", nodes[1:], nodes[:-1].conj())) / (size[1:] * size[:-1])
    limit = NEXT_NODE * np.median(along)
    if not np.iscomplexobj(means):  # In fading the next node is so unlike that it is too low a bar.
        limit = min(
            limit, OWN_VISITS * misfit(nodes[half:], Fingerprints.of(means[:half], known.centre, rng))
        )
    return bool(misfit(nodes, known) < limit)
