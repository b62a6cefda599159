"""The default recipe: features, one fit of the trajectory, and an encoder trained on it."""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from relaychart.chart.accuracy import Accuracy
from relaychart.chart.csi.cleanup import Cleaned, Cleanup
from relaychart.chart.csi.features import antenna_groups
from relaychart.chart.days import in_first_phases
from relaychart.chart.encoder import Encoder
from relaychart.chart.fitting import MIN_SURVEYED
from relaychart.chart.geometry import Geometry
from relaychart.chart.memory import Memory
from relaychart.chart.nodes import Nodes
from relaychart.chart.report import Findings, consistency, verdict
from relaychart.chart.teaching import Lesson, taught
from relaychart.chart.trajectory.closures import loop_closures, without_look_alikes
from relaychart.chart.trajectory.crossings import NO_CROSSINGS, find_crossings
from relaychart.chart.trajectory.eras import eras
from relaychart.chart.trajectory.evidence import Evidence
from relaychart.chart.trajectory.fit import Trajectory, fit_trajectory
from relaychart.chart.trajectory.hearing import hearings
from relaychart.chart.trajectory.room import Room
from relaychart.chart.trajectory.survey import Survey
from relaychart.chart.trajectory.uncertainty import Uncertainty

LEAST_AGREEMENT = 0.1
FREE_PHASES = "the card turns each antenna from packet to packet, so the chart has no angles of arrival"
NO_FRAME = "without angles the geometry is not used: survey three points or more for a chart in metres"


class Solution(NamedTuple):
    encoder: Encoder
    accuracy: Accuracy
    findings: Findings
    memory: Memory  # In the first day's phases, and without mistyped points.


def solve(
    memory: Memory, cleanup: Cleanup, geometry: Geometry | None, check: bool, rng: np.random.Generator
) -> Solution:
    """A chart of the usable rows in `memory`: in metres with a geometry or a survey, else in seconds."""
    warnings = (FREE_PHASES,) * cleanup.free_phases + (NO_FRAME,) * bool(geometry and cleanup.free_phases)
    if cleanup.free_phases:  # Delays and powers alone would put the walk in a false frame.
        geometry = None
    cleaned = cleanup.apply(memory.csi)
    nodes = Nodes.of(cleanup, cleaned.rows, memory.t, memory.segment, rng)
    memory, tunings = in_first_phases(memory, cleanup, cleaned.rows, nodes)
    if tunings:
        cleaned = cleanup.apply(memory.csi)
        nodes = Nodes.of(cleanup, cleaned.rows, memory.t, memory.segment, rng)
    track, parts = nodes.track, _eras(nodes, memory)
    fits = [_fit_era(era, nodes, memory, cleanup, cleaned, geometry, check, rng) for era in parts]
    in_metres = geometry is not None or bool(np.isfinite(memory.known).any())
    points, step = _joined(fits, in_metres), fits[0].step
    left_out = np.concatenate([fit.left_out for fit in fits])
    memory = replace(memory, known=memory.known.copy())
    memory.known[left_out] = np.nan
    places = track.at(np.arange(len(memory))).value({"points": points})
    places = np.where(np.isfinite(memory.known), memory.known, places)
    # The fit takes all its evidence to be sound. Where only a share of it agrees, it is that much less sure.
    surveyed = float(np.mean(track.sums(np.isfinite(memory.known[:, 0])) > 0))
    agreement = max(consistency(points, nodes.alike_unsmoothed, track), surveyed)
    doubt = Uncertainty(*np.concatenate([fit.uncertainty for fit in fits], axis=1))
    doubt = doubt.scaled(1 / max(agreement, LEAST_AGREEMENT))
    lesson = Lesson(
        cleanup, cleaned.rows, nodes, places, points, step, doubt.place if in_metres else doubt.shape
    )
    encoder, accuracy, errors, usual_match = taught(lesson.without_needless_guesses(memory, rng), rng)
    findings = Findings(
        verdict=verdict(points, errors, doubt, agreement),
        usual_match=usual_match,
        evidence=tuple(dict.fromkeys(name for fit in fits for name in fit.evidence)),
        units="m" if in_metres else "s",
        eras=len(parts),
        retunes=len(tunings),
        left_out=tuple(number for number in memory.number[left_out].tolist() if number >= 0),
        doubts=(*warnings, *dict.fromkeys(doubt for fit in fits for doubt in fit.doubts)),
    )
    return Solution(replace(encoder, tunings=tunings), accuracy, findings, memory)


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
    evidence = Evidence.gathered(heard, closures, crossings, None if coherent else nodes.compact[era], rng)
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
