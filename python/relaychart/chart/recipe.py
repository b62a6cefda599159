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
from relaychart.chart.strongest_path import strongest_path
from relaychart.chart.survey import Survey, surveyed_keyframes, surveyed_start
from relaychart.chart.triplets import FROM_GEODESICS, FROM_SIGHTINGS, FROM_SURVEY, train

NODES = 1024  # The layout is quadratic in its keyframes, so it has fewer than the dictionary.
CLEARLY_BETTER = 0.1  # In label-free quality.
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
    if survey:
        at, positions = surveyed_keyframes(survey, similarity(survey.rows, atoms, cleanup.columns), facts)
        pins, speed = surveyed_start(points, sighted, track, at, positions)
        points = speed * train(pins.points, track, meetings(track, alike), pins, FROM_SURVEY, rng)
    quality = consistency(points, alike, track)
    report = Report.of(
        memory, quality, "sightings" if sighted.any() else "geodesics", "m" if survey else "s", len(parts)
    )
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
    """Pins from range and bearing at the first antenna group; all of weight 0 if those tell nothing."""
    csi = atoms[:, cleanup.columns[0]].reshape(len(atoms), -1, cleanup.shape[1])
    seen = None
    if min(csi.shape[1:]) > 1:
        seen = sightings(strongest_path(csi, np.angle(facts["slope"])), track, cleanup.align_timing, rng)
    if seen is None:
        return Pins(np.zeros((len(track), dims)), np.zeros(len(track)))
    return seen._replace(points=np.pad(seen.points, ((0, 0), (0, dims - 2))))
