"""The default recipe: from a memory of keyframes to an encoder."""

import numpy as np

from relaychart.chart.cleanup import Cleanup
from relaychart.chart.encoder import Encoder, similarity
from relaychart.chart.eras import eras
from relaychart.chart.graph import Pins, Track, meetings
from relaychart.chart.layout import geodesic_start, pinned_start
from relaychart.chart.memory import Memory
from relaychart.chart.report import Report, consistency
from relaychart.chart.sightline import sightings
from relaychart.chart.strongest_path import echo_lag, strongest_path
from relaychart.chart.subcarriers import Order
from relaychart.chart.survey import Survey, surveyed_keyframes, surveyed_start
from relaychart.chart.survey_checks import check_coverage, mistyped
from relaychart.chart.triplets import FROM_GEODESICS, FROM_SIGHTINGS, FROM_SURVEY, train

NODES = 1024  # The layout is quadratic in its keyframes, so it has fewer than the dictionary.
CLEARLY_BETTER = 0.1  # In label-free quality.
MAX_SIGHTING_GROUPS = 8  # The largest so many are tried.
LAG_DOUBT = 0.05  # By how much `echo_lag` can favour a wrong reading where there are hardly any echoes.
REACH = 6  # Keyframe steps within which the encoder averages atoms.


def solve(
    memory: Memory, dims: int, rng: np.random.Generator, survey: Survey | None = None
) -> tuple[Encoder, Report]:
    """Lay the keyframes out in `dims` dimensions: in metres with a `survey`, else in seconds of walking."""
    cleanup = memory.cleanup
    nodes, among = memory.keyframes.coarsened(cleanup.columns, NODES)
    facts, atoms = nodes.facts, nodes.atoms()
    track, alike = Track.of(facts), similarity(atoms, atoms, cleanup.columns)
    points, sighted, speed = np.zeros((len(track), dims)), np.zeros(len(track)), 1.0
    parts = eras(alike, track)
    for era in parts:
        part = track.part(era)
        pins = _sighted(atoms[era], facts[era], part, cleanup, dims, rng)
        points[era], pins = _lay_out(part, alike[era, era], pins, rng)
        sighted[era] = pins.weight
        # Sightings put every era around the same array. Without them, only the walk joins it to the last.
        if era.start and not (pins.weight.any() and sighted[: era.start].any()):
            points[era] += points[era.start - 1] - points[era.start]
    left_out: tuple[int, ...] = ()
    if survey:
        at = surveyed_keyframes(survey, similarity(survey.rows, atoms, cleanup.columns), facts)
        typed = survey.numbers is not None
        if typed:
            wrong = mistyped(survey, points[at], sighted[at] > 0.5, track.step)
            at, (survey, left_out) = at[~wrong], survey.without(wrong)
        pins, speed = surveyed_start(points, sighted, track, at, survey.positions)
        if typed:
            check_coverage(survey.positions, points[at], speed * pins.points, track.step)
        points = speed * train(pins.points, track, meetings(track, alike), pins, FROM_SURVEY, rng)
    quality = consistency(points, alike, track)
    start = "sightings" if sighted.any() else "geodesics"
    report = Report.of(memory, quality, start, "m" if survey else "s", len(parts), left_out)
    points = np.column_stack([np.interp(among, np.arange(len(points)), axis) for axis in points.T])
    return Encoder(cleanup, memory.keyframes.atoms(), points, REACH * track.step * speed), report


def _lay_out(
    track: Track, alike: np.ndarray, pins: Pins, rng: np.random.Generator
) -> tuple[np.ndarray, Pins]:
    """Points from the sightings, or from geodesics where those are clearly better, and the pins used.

    A receiver that times each packet by its own arrival leaves no range, yet what remains of the delay can
    pass for a steady walk by chance.
    """
    met, sighted, needed = meetings(track, alike), None, -np.inf
    if pins.weight.any():
        sighted = train(pinned_start(track, met, pins), track, met, pins, FROM_SIGHTINGS, rng)
        needed = consistency(sighted, alike, track) + CLEARLY_BETTER
        if needed >= 1:
            return sighted, pins
    unpinned = Pins(pins.points, np.zeros(len(track)))
    points = train(
        geodesic_start(track, met, pins.points.shape[1]), track, met, unpinned, FROM_GEODESICS, rng
    )
    if sighted is None or consistency(points, alike, track) > needed:
        return points, unpinned
    return sighted, pins


def _sighted(
    atoms: np.ndarray, facts: np.ndarray, track: Track, cleanup: Cleanup, dims: int, rng: np.random.Generator
) -> Pins:
    """Pins from range and bearing, at the antenna group and in the reading that make the steadiest walk.

    All have the weight 0 if range and bearing tell nothing.
    """
    csi, seed = cleanup.as_csi(atoms, np.angle(facts["slope"])), rng.integers(2**63)
    best = Pins(np.zeros((len(track), 2)), np.zeros(len(track)))
    for group in np.unique(cleanup.groups)[:MAX_SIGHTING_GROUPS]:
        for reading in _readings(csi[:, cleanup.groups == group]):
            path = strongest_path(reading)
            seen = sightings(path, track, cleanup.align_timing, np.random.default_rng(seed))
            if seen and seen.weight.sum() > best.weight.sum():
                best = seen
    return best._replace(points=np.pad(best.points, ((0, 0), (0, dims - 2))))


def _readings(csi: np.ndarray) -> list[np.ndarray]:
    """`csi` [n, antennas, subcarriers], and what it may have been before a mistake in the user's export.

    Swapped axes exchange delay and bearing, and conjugation or descending subcarriers turn delay round.
    Undoing one of those is worth a try unless the echoes speak against it.
    """
    if min(csi.shape[1:]) < 2:
        return []
    given, swapped = (Order.of(csi, swap).sort(csi) for swap in (False, True))
    lag, swapped_lag = echo_lag(given), echo_lag(swapped)
    lags = [(given, lag), (given.conj(), -lag), (swapped, swapped_lag), (swapped.conj(), -swapped_lag)]
    return [reading for reading, own in lags if own > lag - LAG_DOUBT]
