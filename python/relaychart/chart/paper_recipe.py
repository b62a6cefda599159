"""`Chart.fit(recipe="paper")`: the paper's training on a whole recording, with a survey and a report."""

from dataclasses import replace

import numpy as np

from relaychart.chart import paper
from relaychart.chart.csi.cleanup import Cleanup
from relaychart.chart.csi.timeline import Timeline
from relaychart.chart.encoder import Encoder, similarity
from relaychart.chart.fitting import Reader
from relaychart.chart.memory import Memory
from relaychart.chart.metrics import affine_map
from relaychart.chart.report import Findings, Report, consistency, verdict_on_neighbours
from relaychart.chart.trajectory.survey import Survey
from relaychart.chart.trajectory.survey_checks import check_width, mistyped
from relaychart.chart.trajectory.track import Track
from relaychart.errors import UserError

MAX_VALUES = 2**26  # The paper trains on rows held in memory; more than this are thinned evenly.
UNTRAINED = f"no two rows are over {paper.CLOSE_SECONDS:.0f} s apart, so the paper's recipe had no triplets"


def solve(
    read: Reader,
    line: Timeline,
    memory: Memory,
    adapted: Cleanup,
    rows: int,
    unusable_rows: int,
    rng: np.random.Generator,
) -> tuple[Encoder, Report]:
    cleanup = Cleanup(adapted.mask, adapted.groups, impulse_response=adapted.impulse_response)
    order, t, segment = (each[:: 1 + len(each) * memory.csi[0].size // MAX_VALUES] for each in line)
    if (step := np.median(np.diff(t)[np.diff(segment) == 0])) > paper.CLOSE_SECONDS:
        raise UserError(
            f"the paper's recipe takes rows within {paper.CLOSE_SECONDS:.0f} s to be close, but these are "
            f"{step:g} s apart: are the times in seconds?"
        )
    cleaned, norm, _ = cleanup.apply(read(order))
    usable = norm > 0
    dims = memory.known.shape[1]
    atoms, points, trained = paper.fit(
        cleaned[usable], t[usable], segment[usable], cleanup.columns, dims, rng
    )
    encoder, left_out = Encoder(cleanup, atoms, points.astype(float), None), np.zeros(0, int)
    survey = Survey.of(memory.known, memory.t, memory.segment)
    if len(survey.rows):
        encoder, left_out = _in_metres(encoder, survey, memory)
    track = Track.of(memory.t, memory.segment, 1, np.ones(len(memory)))
    sample = cleanup.apply(memory.csi[track.middle_rows]).rows
    charted, match, *_ = encoder.locate_cleaned(sample)
    agreement = consistency(charted, similarity(sample, sample, cleanup.columns), track)
    found = Findings(
        verdict=verdict_on_neighbours(len(track), agreement),
        # Trained atoms match some places far better than others, so a mismatch is below nearly all.
        usual_match=float(np.nanquantile(match, 0.05)),
        evidence=(),
        units="m" if len(survey.rows) else "",
        left_out=tuple(memory.number[left_out].tolist()),
        doubts=(UNTRAINED,) * (not trained),
    )
    return encoder, replace(Report.of(found, cleanup, rows, unusable_rows), start="isomap")


def _in_metres(encoder: Encoder, survey: Survey, memory: Memory) -> tuple[Encoder, np.ndarray]:
    """The encoder under the affine map that fits the survey, and the surveyed rows that were left out."""
    charted = encoder.locate(memory.csi[survey.rows]).points
    wrong = mistyped(survey, charted, np.zeros(len(charted), bool), 0.0)
    check_width(survey.positions[~wrong])
    place = affine_map(charted[~wrong], survey.positions[~wrong])
    return replace(encoder, points=place(encoder.points)), survey.rows[wrong]
