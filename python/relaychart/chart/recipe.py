"""The default recipe: from a memory of keyframes to an encoder."""

import numpy as np

from relaychart.chart.encoder import Encoder, similarity
from relaychart.chart.graph import Track, meetings
from relaychart.chart.layout import Pins, geodesic_start, pinned_start, relax
from relaychart.chart.memory import Memory
from relaychart.chart.report import Report, consistency
from relaychart.chart.sightline import sightings
from relaychart.chart.strongest_path import strongest_path
from relaychart.chart.survey import Survey, in_metres

REACH = 6  # Keyframe steps within which the encoder averages atoms.


def solve(memory: Memory, dims: int, rng: np.random.Generator, survey: Survey | None = None) -> tuple[Encoder, Report]:
    """Lay the keyframes out in `dims` dimensions: in metres with a `survey`, else in seconds of walking."""
    cleanup, facts, atoms = memory.cleanup, memory.keyframes.facts, memory.keyframes.atoms()
    track, alike = Track.of(facts), similarity(atoms, atoms, cleanup.columns)
    met = meetings(track, alike)
    coherent = atoms[:, cleanup.columns[0]].reshape(len(atoms), -1, cleanup.shape[1])
    seen = sightings(strongest_path(coherent, np.angle(facts["slope"])), track, rng)
    if seen:
        pins = Pins(np.pad(seen.points, ((0, 0), (0, dims - 2))), seen.weight)
        points = pinned_start(track, pins)
    else:
        points = geodesic_start(track, met, dims)
        pins = Pins(points, np.zeros(len(track)))
    points = relax(points, track, met, pins)
    encoder = Encoder(cleanup, atoms, points, REACH * track.step)
    if survey:
        points, speed = in_metres(survey, encoder, track, met, pins)
        encoder = Encoder(cleanup, atoms, points, REACH * track.step * speed)
    start = "sightings" if seen else "geodesics"
    return encoder, Report.of(memory, consistency(points, alike, track), start, "m" if survey else "s")
