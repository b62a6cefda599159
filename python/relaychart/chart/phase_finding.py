"""The antennas' phases from a walk, with no marked spot: over known ground, or under a `Geometry`."""

import numpy as np

from relaychart.chart.geometry import Geometry
from relaychart.chart.mismatch import best_tuning
from relaychart.chart.model import Chart
from relaychart.chart.nodes import LEAST_ROWS
from relaychart.chart.resuming import uncalibrated
from relaychart.chart.retune import LEAST_STRETCHES
from relaychart.chart.trajectory.hearing import hearings
from relaychart.chart.trajectory.room import USUAL_HEIGHT
from relaychart.chart.trajectory.track import Track
from relaychart.dsp.phasors import from_turns
from relaychart.errors import UserError


def find_phases(chart: Chart, csi: np.ndarray, t: np.ndarray | None = None) -> np.ndarray:
    """[antennas] radians for `chart.calibrated`, from today's `csi` [N, antennas, subcarriers].

    A walk over ground that the chart knows is enough. If the chart has a geometry, so is a longer one
    anywhere else, given its times `t` [N].
    """
    retune = best_tuning(chart, csi)
    if retune and retune.places >= 2 * LEAST_STRETCHES:
        return np.angle(retune.turns) * (retune.certain or bool(chart.encoder.tunings))
    if chart.geometry is None or t is None:
        raise UserError(
            "this CSI doesn't show the antennas' phases: walk over more of the ground that the chart knows, "
            "or use a marked spot. A chart from version 0.1.0 or the paper's recipe always needs the spot"
        )
    cleanup, known = chart.encoder.cleanup, chart.geometry
    geometry = Geometry(known.xyz, known.frequencies, known.facing_by_group(cleanup.groups), known.height)
    csi = chart.reduction.apply(csi[:]) if csi.shape[2] != chart.subcarriers and chart.reduction else csi
    today = Chart.fit(csi, t, groups=cleanup.groups, geometry=geometry, mask=cleanup.mask)
    applied = 0 if cleanup.turns is None else np.angle(cleanup.turns)
    return np.angle(np.exp(1j * (geometric_phases(today) - geometric_phases(chart) - applied)))


def geometric_phases(chart: Chart) -> np.ndarray:
    """[antennas] radians by which each differed from the first of its group, when the chart was learned.

        direct path at antenna a = gain * exp(j phase[a]) * exp(-2πj |x - antenna| / wavelength)

    With the places x from the chart, which needs a geometry, the phases are the principal vector of the rest.
    """
    assert chart.geometry and chart.memory
    geometry, memory, chart = chart.geometry, chart.memory, uncalibrated(chart)
    cleanup = chart.encoder.cleanup
    track = Track.of(memory.t, memory.segment, LEAST_ROWS, np.ones(len(memory)))
    heard = hearings(cleanup, cleanup.apply(memory.csi), memory.level, track, geometry)[0]
    places = track.means(chart.encode(memory.csi))[:, :2]
    places = np.c_[places, np.full(len(places), USUAL_HEIGHT if geometry.height is None else geometry.height)]
    phases = np.zeros(chart.antennas)
    for path, antennas in zip(heard.paths, heard.antennas, strict=False):
        own = antennas[: path.signature.shape[1]]
        distance = np.linalg.norm(places[:, None] - geometry.xyz[own], axis=2)
        rest = path.signature * from_turns(distance / geometry.wavelength % 1) * path.purity[:, None] ** 2
        principal = np.linalg.svd(rest, full_matrices=False)[2][0]
        phases[own] = np.angle(principal * principal[0].conj())
    return phases
