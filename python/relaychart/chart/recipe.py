"""The default recipe: features, one fit of the trajectory, and an encoder trained on it."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from relaychart.chart.csi.cleanup import Cleaned, Cleanup
from relaychart.chart.csi.features import antenna_groups
from relaychart.chart.encoder import training
from relaychart.chart.encoder.hybrid import Encoder
from relaychart.chart.fitting import MIN_SURVEYED
from relaychart.chart.geometry import Geometry
from relaychart.chart.memory import Memory
from relaychart.chart.nodes import Nodes
from relaychart.chart.report import Findings, consistency
from relaychart.chart.trajectory.closures import loop_closures, without_look_alikes
from relaychart.chart.trajectory.crossings import NO_CROSSINGS, find_crossings
from relaychart.chart.trajectory.eras import eras
from relaychart.chart.trajectory.evidence import Evidence
from relaychart.chart.trajectory.fit import Trajectory, fit_trajectory
from relaychart.chart.trajectory.hearing import hearings
from relaychart.chart.trajectory.room import Room
from relaychart.chart.trajectory.survey import Survey

JUDGED_ROWS = 512


def solve(
    memory: Memory, cleanup: Cleanup, geometry: Geometry | None, check: bool, rng: np.random.Generator
) -> tuple[Encoder, Findings]:
    """A chart of the usable rows in `memory`: in metres with a geometry or a survey, else in seconds."""
    cleaned = cleanup.apply(memory.csi)
    nodes = Nodes.of(cleanup, cleaned.rows, memory.t, memory.segment, rng)
    parts = _eras(nodes, memory)
    fits = [_fit_era(era, nodes, memory, cleanup, cleaned, geometry, check, rng) for era in parts]
    in_metres = geometry is not None or bool(np.isfinite(memory.known).any())
    points = _joined(fits, in_metres)
    left_out = np.concatenate([fit.left_out for fit in fits])
    known = memory.known.copy()
    known[left_out] = np.nan
    places = nodes.track.at(np.arange(len(memory))).value({"points": points})
    places = np.where(np.isfinite(known), known, places)
    encoder = _trained(cleanup, nodes, places, points, fits[0].step, rng)
    _, match = encoder.locate_cleaned(cleaned.rows[:: 1 + len(memory) // JUDGED_ROWS])
    return encoder, Findings(
        nodes=len(points),
        quality=consistency(points, nodes.alike_unsmoothed, nodes.track),
        usual_match=float(np.median(match)),
        evidence=tuple(dict.fromkeys(name for fit in fits for name in fit.evidence)),
        units="m" if in_metres else "s",
        eras=len(parts),
        left_out=tuple(memory.number[left_out].tolist()),
        doubts=tuple(dict.fromkeys(doubt for fit in fits for doubt in fit.doubts)),
    )


def _eras(nodes: Nodes, memory: Memory) -> list[slice]:
    """Each era is fitted alone, so with a survey each needs enough of its points."""
    parts, surveyed = eras(nodes.alike_unsmoothed, nodes.track), np.isfinite(memory.known[:, 0])
    enough = all(surveyed[nodes.track.part(era)[1]].sum() >= MIN_SURVEYED for era in parts)
    return parts if enough or not surveyed.any() else [slice(0, len(nodes.track))]


def _fit_era(
    era: slice,
    nodes: Nodes,
    memory: Memory,
    cleanup: Cleanup,
    cleaned: Cleaned,
    geometry: Geometry | None,
    check: bool,
    rng: np.random.Generator,
) -> Trajectory:
    track, rows = nodes.track.part(era)
    level = memory.level + 2 * np.log(cleaned.norm)
    heard = hearings(cleanup, Cleaned(*(each[rows] for each in cleaned)), level[rows], track, geometry)
    coherent = nodes.extractor.coherent
    closures = loop_closures(nodes.alike[era, era], track, coherent)
    if coherent:
        closures = without_look_alikes(closures, track.means(level[rows]), track)
    crossings = NO_CROSSINGS
    if nodes.extractor.kind == "covariance":
        taps = replace(nodes.extractor, taps=nodes.extractor.taps[::2]).compressed_taps(
            cleanup, cleaned.rows[rows]
        )
        crossings = find_crossings(taps, antenna_groups(cleanup), closures, track)
    evidence = Evidence.gathered(heard, closures, crossings, rng)
    room = Room(evidence, geometry) if geometry else None
    survey = Survey.of(memory.known[rows], memory.t[rows], memory.segment[rows])
    fit = fit_trajectory(
        evidence, memory.known.shape[1], room, survey if len(survey.rows) else None, check, rng
    )
    return fit._replace(left_out=fit.left_out + rows.start)


def _joined(fits: list[Trajectory], in_metres: bool) -> np.ndarray:
    """Metres, or ranges from one array, put the eras in one frame. Otherwise only the walk joins them."""
    points = [fits[0].points]
    for before, fit in pairwise(fits):
        one_frame = in_metres or all("ranges" in each.evidence for each in (before, fit))
        points.append(fit.points if one_frame else fit.points + points[-1][-1] - fit.points[0])
    return np.concatenate(points)


def _trained(
    cleanup: Cleanup,
    nodes: Nodes,
    places: np.ndarray,
    points: np.ndarray,
    step: float,
    rng: np.random.Generator,
) -> Encoder:
    """Each node starts as an atom. Training works on centred features, and in steps from the middle."""
    middle = points.mean(axis=0)
    projection, atoms, points = training.train(
        nodes.features, (places - middle) / step, nodes.projection, nodes.atoms, (points - middle) / step, rng
    )
    projection = projection._replace(offset=projection.offset - nodes.centre @ projection.matrix)
    return Encoder(
        cleanup,
        atoms.astype(np.complex64),
        middle + step * points,
        training.RADIUS * step,
        projection,
        training.K,
    )
