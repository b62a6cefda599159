"""The offline fit: one pass over the rows in time order, then either recipe."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from relaychart.chart.cleanup import Cleanup
from relaychart.chart.encoder import Encoder, similarity
from relaychart.chart.graph import Track
from relaychart.chart.memory import BATCH, Memory
from relaychart.chart.metrics import affine_map
from relaychart.chart.report import Report, consistency
from relaychart.chart.survey import Survey
from relaychart.chart.survey_checks import check_width, mistyped
from relaychart.chart.timeline import Timeline
from relaychart.errors import UserError
from relaychart.files.survey import check_metres

Reader = Callable[[np.ndarray], np.ndarray]  # Row numbers to CSI [n, antennas, subcarriers].

MIN_ROWS = 8
PROBE_RUNS, PROBE_RUN = 24, 16  # How many runs of how many rows the clean-up is chosen by.
MAX_SURVEYED = 4096
MAX_PAPER_VALUES = 2**26  # The paper trains on rows held in memory; more than this are thinned evenly.


def probe(read: Reader, line: Timeline) -> np.ndarray:
    """Short runs of consecutive rows from all over the recording, to choose the clean-up by."""
    starts = np.linspace(0, max(len(line.order) - PROBE_RUN, 0), PROBE_RUNS).astype(int)
    return read(line.order[np.unique((starts[:, None] + np.arange(PROBE_RUN)).clip(max=len(line.order) - 1))])


def remember(
    read: Reader, line: Timeline, cleanup: Cleanup, rows: int, progress: Callable[[int], object]
) -> Memory:
    """The memory of all `rows` rows; those missing from the timeline count as unusable."""
    untimed = rows - len(line.order)
    memory = replace(Memory.empty(cleanup), rows=untimed, unusable_rows=untimed)
    for start in range(0, len(line.order), BATCH):
        order, t, segment = (each[start : start + BATCH] for each in line)
        memory = memory.after(cleanup.apply(read(order)), t, segment)
        progress(len(order))
    if rows - memory.unusable_rows < MIN_ROWS:
        raise UserError(
            f"a chart needs {MIN_ROWS} usable rows, but {memory.unusable_rows} of these {rows} are all zero, "
            "hold NaN or infinity, or have no time"
        )
    return memory


def surveyed(
    read: Reader, line: Timeline, known: np.ndarray, cleanup: Cleanup, rows: int, dims: int
) -> Survey:
    """The usable rows that have a position in `known` [rows, dims]."""
    known = np.asarray(known, float)
    if known.shape != (rows, dims):
        raise UserError(
            f"known must have the shape ({rows}, {dims}), NaN where not surveyed, not {known.shape}"
        )
    check_metres("known", known)
    at = np.flatnonzero(np.isfinite(known[line.order]).all(axis=1))
    at = at[:: 1 + len(at) // MAX_SURVEYED]
    samples = cleanup.apply(read(line.order[at]))
    numbers, t, segment = (each[at[samples.usable]] for each in line)
    positions = known[numbers]
    if len(positions) < 3 or not np.ptp(positions, axis=0).any():
        raise UserError(
            f"known needs 3 or more usable rows, not all at one position; it has {len(positions)}"
        )
    return Survey(samples.rows[samples.usable], t, positions, segment, numbers)


def fit_paper(
    read: Reader, line: Timeline, memory: Memory, dims: int, rng: np.random.Generator, survey: Survey | None
) -> tuple[Encoder, Report]:
    """The paper's recipe. The `memory` serves only to judge the result."""
    from relaychart.chart import paper  # Encoding and loading shouldn't wait for torch to import.

    cleanup, keyframes = memory.cleanup, memory.keyframes.atoms()
    order, t, segment = (each[:: 1 + len(each) * keyframes.shape[1] // MAX_PAPER_VALUES] for each in line)
    if (step := np.median(np.diff(t)[np.diff(segment) == 0])) > paper.CLOSE_SECONDS:
        raise UserError(
            f"the paper's recipe takes rows within {paper.CLOSE_SECONDS:.0f} s to be close, but these are "
            f"{step:g} s apart: are the times in seconds?"
        )
    rows, usable, _ = cleanup.apply(read(order))
    atoms, points, trained = paper.fit(rows[usable], t[usable], segment[usable], cleanup.columns, dims, rng)
    encoder = Encoder(cleanup, atoms, points.astype(float), None)
    left_out: tuple[int, ...] = ()
    if survey:
        charted = encoder.locate_cleaned(survey.rows)[0]
        wrong = mistyped(survey, charted, np.zeros(len(charted), bool), 0.0)
        charted, (survey, left_out) = charted[~wrong], survey.without(wrong)
        check_width(survey.positions)
        encoder = replace(encoder, points=affine_map(charted, survey.positions)(encoder.points))
    charted, match = encoder.locate_cleaned(keyframes)
    quality = consistency(
        charted, similarity(keyframes, keyframes, cleanup.columns), Track.of(memory.keyframes.facts)
    )
    report = Report.of(memory, quality, "isomap", "m" if survey else "", left_out=left_out)
    # Trained atoms match some places far better than others, so only a match below them all is a mismatch.
    untrained = (
        f"no two rows are over {paper.CLOSE_SECONDS:.0f} s apart, so the paper's recipe had no triplets"
    )
    warnings = report.warnings + (() if trained else (untrained,))
    return encoder, replace(report, usual_match=report.usual_match * float(match.min()), warnings=warnings)
