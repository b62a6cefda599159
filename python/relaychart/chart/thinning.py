"""Keeps the memory of a walk of any length within its capacity, by forgetting what adds least."""

from dataclasses import dataclass, field

import numpy as np

from relaychart.chart.csi.cleanup import Cleanup
from relaychart.chart.csi.detection import adapted, probe
from relaychart.chart.memory import Memory, capacity
from relaychart.chart.nodes import Nodes
from relaychart.chart.trajectory.track import NODES

OVERSAMPLED = 0.98  # The coherence, noise aside, of a row's two neighbours above which it adds nothing.
STRETCH = 16  # Nodes. Revisits are dropped by whole stretches, so that what stays is still a walk.
SAMPLED_ROWS = 4096  # By which revisits are recognised.


@dataclass
class Collector:
    """Takes rows as they come. What it holds depends only on them, not on how they were cut into chunks."""

    given: Cleanup
    parts: list[Memory] = field(default_factory=list)
    unusable_rows: int = 0  # Of those that were forgotten.

    def add(self, rows: Memory) -> None:
        limit = 2 * capacity(self.given.shape[0] * self.given.shape[1])
        while len(rows):
            room = max(limit - sum(map(len, self.parts)), 0)
            self.parts, rows = [*self.parts, rows[:room]], rows[room:]
            if len(self.parts) > 64:
                self.parts = [Memory.joined(self.parts)]
            if len(rows):
                memory, _, unusable = self.collected()
                self.parts, self.unusable_rows = [memory], unusable

    def collected(self) -> tuple[Memory, Cleanup, int]:
        """The usable rows that are worth keeping, how to clean them, and how many so far were unusable."""
        self.parts = [memory := Memory.joined(self.parts)]
        cleanup = adapted(self.given, memory.csi[probe(len(memory))])
        rows, norm, _ = cleanup.apply(memory.csi)
        usable = norm > 0
        keep, room = np.flatnonzero(usable), capacity(rows.shape[1])
        segments = np.unique(memory.segment[keep])
        if len(segments) > NODES:  # Each needs a node of its own.
            keep = keep[np.isin(memory.segment[keep], segments[:: 1 + len(segments) // NODES])]
        if len(keep) > room:
            keep = _thinned(memory, cleanup, rows, keep, room)
        return (
            memory if len(keep) == len(memory) else memory[keep],
            cleanup,
            self.unusable_rows + int(np.sum(~usable)),
        )


def _thinned(memory: Memory, cleanup: Cleanup, rows: np.ndarray, keep: np.ndarray, room: int) -> np.ndarray:
    """At most `room` of the rows `keep`. Surveyed rows stay, unless there are very many."""
    surveyed = np.isfinite(memory.known[:, 0])
    surveyed &= surveyed.sum() < room / 4
    # First halts and oversampling, then ground that is already covered, and at last every other row.
    keep = keep[~_oversampled(rows if len(keep) == len(rows) else rows[keep], cleanup) | surveyed[keep]]
    if len(keep) > room:
        keep = keep[~_revisits(memory, cleanup, rows, keep, len(keep) - room) | surveyed[keep]]
    if len(keep) > room:
        free = keep[~surveyed[keep]]
        count = room - (len(keep) - len(free))
        keep = np.union1d(keep[surveyed[keep]], free[np.arange(count) * len(free) // count])
    return keep


def _oversampled(rows: np.ndarray, cleanup: Cleanup) -> np.ndarray:
    """[n] True for every other row where the channel hardly changes."""
    next_one, next_but_one = (cleanup.coherence(rows, lag) for lag in (1, 2))
    # Movement lowers the coherence as the square of the lag, and noise alike at any lag.
    noise_free = ((4 * np.sqrt(next_one[1:] * next_one[:-1]) - next_but_one) / 3).clip(min=0.5)
    return np.pad(next_but_one > OVERSAMPLED * noise_free, 1) & (np.arange(len(rows)) % 2 == 1)


def _revisits(
    memory: Memory, cleanup: Cleanup, rows: np.ndarray, keep: np.ndarray, wanted: int
) -> np.ndarray:
    """[len(keep)] True for up to about `wanted` rows, in the stretches that earlier ones cover best."""
    every = 1 + len(keep) // SAMPLED_ROWS
    some = keep[::every]
    nodes = Nodes.of(cleanup, rows[some], memory.t[some], memory.segment[some], np.random.default_rng(0))
    # A node is covered if an earlier visit resembles it as much as its own next node does.
    covered = np.tril(nodes.alike, -STRETCH).max(axis=1) >= np.r_[np.diagonal(nodes.alike, 1), 1]
    stretch_of_node = np.arange(len(covered)) // STRETCH
    share = np.bincount(stretch_of_node, covered) / np.bincount(stretch_of_node)
    stretch = stretch_of_node[nodes.track.node_of_row].repeat(every)[: len(keep)]
    best_first = np.argsort(-share, kind="stable")
    best_first = best_first[share[best_first] > 0.5]
    sizes = np.bincount(stretch)[best_first]
    return np.isin(stretch, best_first[sizes.cumsum() - sizes < wanted])
