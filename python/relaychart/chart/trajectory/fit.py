"""One robust fit of the whole trajectory to every kind of evidence.

The cost has many minima, so the evidence comes in by stages, each of which starts the next:

1. Time and loop closures give a layout, held at the line-of-sight fixes if there are any.
2. Each array is located from that layout. Its angles, delays, phase steps and power then straighten it.
3. With a `Geometry`, the walk is moved into the room, and the arrays are held near their known places.
4. Surveyed points are checked against the result, and then join the fit.
5. The radio map of that walk takes the place of the loop closures.
"""

from typing import NamedTuple

import numpy as np

from relaychart.chart.trajectory import self_survey
from relaychart.chart.trajectory.evidence import Evidence
from relaychart.chart.trajectory.layout import layout
from relaychart.chart.trajectory.motion import stride
from relaychart.chart.trajectory.room import Room
from relaychart.chart.trajectory.solver import Factor, State, minimise
from relaychart.chart.trajectory.survey import Similarity, Survey, bent_through, survey_factor
from relaychart.chart.trajectory.survey_checks import check_coverage, mistyped
from relaychart.chart.trajectory.uncertainty import Uncertainty, uncertainty
from relaychart.errors import UserError

STEPS = 8  # Of the solver in one round. Between rounds, each measurement's noise is estimated again.
ROUNDS = 2  # Of each stage.
MAP_ROUNDS, MAP_STEPS = 10, 2  # The map moves with the walk, so it is fitted again more often.


class Trajectory(NamedTuple):
    points: np.ndarray  # [nodes, dims] in metres with a room or a survey, else in seconds of walking
    step: float  # The usual distance from node to node, in that unit.
    evidence: tuple[str, ...]  # The names of the factors that had any weight.
    left_out: np.ndarray  # Surveyed rows that were too far from the walk to be true.
    doubts: tuple[str, ...]  # What the geometry left open.
    uncertainty: Uncertainty


def fit_trajectory(
    evidence: Evidence,
    dims: int,
    room: Room | None,
    survey: Survey | None,
    check: bool,
    rng: np.random.Generator,
) -> Trajectory:
    """With `check`, a survey or geometry that leaves the walk open is refused, and typos are left out."""
    track, left_out = evidence.heard.track, np.zeros(0, int)
    doubts: tuple[str, ...] = ()
    state = _laid_out(evidence, dims)
    # Fixes locate their array once and for all. A layout without any does it better once it is straighter.
    for rounds in [2 * ROUNDS] if evidence.fixes else [1] * ROUNDS:
        state = self_survey.located(evidence, state)
        priors = self_survey.priors(evidence, state)
        state = _refined(evidence, state, priors, rounds)
    frame = Similarity(
        np.zeros(dims), np.eye(dims), track.seconds / stride(state["points"], track), np.zeros(dims)
    )
    if room:
        state = room.entered(state, rng)
        priors = room.priors(state)
        state = _refined(evidence, state, priors)
        doubts = () if survey else room.doubts(state, refuse=check)
        frame = frame._replace(scale=1.0, origin=np.r_[room.origin, room.height][:dims])
    if survey:
        if check:
            survey, left_out = _without_typos(survey, evidence, state)
        charted = track.at(survey.rows).value(state)
        if not room:
            frame = Similarity.robust_fit(charted, survey.positions)
            if not frame.scale > 0:
                raise UserError(
                    "the surveyed rows all hold the same channel, so they can't give the chart a scale"
                )
        places = frame.undo(survey.positions)
        state = state | {"points": bent_through(survey.rows, places, track, state)}
        if check and not room:
            check_coverage(
                survey.positions, charted, frame.apply(state["points"]), stride(state["points"], track)
            )
        priors = [*priors, survey_factor(survey.rows, places, track, state)]
        state = _refined(evidence, state, priors)
    if evidence.features is not None:
        state = _mapped(evidence, state, priors)
    factors = evidence.of_the_walk() + evidence.of_the_arrays(state) + priors[-1:] * bool(survey)
    used, points = tuple(each.name for each in factors if each.counts), frame.apply(state["points"])
    doubt = _uncertainty(evidence, state, priors, room, rng).scaled(frame.scale)
    return Trajectory(points, stride(points, track), used, left_out, doubts, doubt)


def _laid_out(evidence: Evidence, dims: int) -> State:
    track, fixes = evidence.heard.track, evidence.fixes
    anchors = np.full((len(track), dims), np.nan) if fixes is None else fixes.points @ np.eye(2, dims)
    points = layout(track, evidence.closures, anchors)
    state = {"points": points if fixes else points / stride(points, track), "log_stride": np.zeros((1, 1))}
    if fixes:
        return state
    return minimise([*evidence.of_the_walk(), self_survey.unit_of_length(state)], state, STEPS // 2)


def _refined(evidence: Evidence, state: State, others: list[Factor], rounds: int = ROUNDS) -> State:
    for _ in range(rounds):
        state = minimise(evidence.of_the_walk() + evidence.of_the_arrays(state) + others, state, STEPS)
    return state


def _mapped(evidence: Evidence, state: State, others: list[Factor]) -> State:
    for _ in range(MAP_ROUNDS):
        state = minimise(
            evidence.of_the_walk(state) + evidence.of_the_arrays(state) + others, state, MAP_STEPS
        )
    return state


def _uncertainty(
    evidence: Evidence, state: State, priors: list[Factor], room: Room | None, rng: np.random.Generator
) -> Uncertainty:
    """The radio map holds each node where it is, so here the loop closures stand in for what it tells.

    One array with no range tells nothing for sure: from some other place, its angles fit another shape too.
    """
    sure = room or evidence.fixes or evidence.heard.count > 1
    return uncertainty(
        evidence.of_the_walk() + (evidence.of_the_arrays(state) if sure else []) + priors, state, rng
    )


def _without_typos(survey: Survey, evidence: Evidence, state: State) -> tuple[Survey, np.ndarray]:
    track = evidence.heard.track
    in_sight = evidence.in_sight(state).any(axis=1)[track.node_of_row[survey.rows]] & bool(evidence.fixes)
    wrong = mistyped(survey, track.at(survey.rows).value(state), in_sight, stride(state["points"], track))
    return survey.where(~wrong), survey.rows[wrong]
