"""Lasting changes: a retuned radio, a moved array, rebuilt surroundings.

After one, a place no longer looks as it did. Laid out as one walk, the old and the new would push each other
aside, so each era is laid out alone, and the dictionary keeps both.
"""

import numpy as np
from scipy.ndimage import maximum_filter1d

from relaychart.chart.trajectory.track import Track

RECOGNISED = 0.95  # Share of a time neighbour's similarity at which a place counts as seen before.
RECENT = 24  # Nodes for which the walk must have been away from a place to visit it again.
MIN_ERA = 160  # Nodes; anything shorter may be a walk through a shadow.
MIN_REVISITS = 0.1


def eras(alike: np.ndarray, track: Track) -> list[slice]:
    """The nodes cut wherever the channel changed at once and nothing was recognised afterwards.

    A walk onto new ground is not recognised either, so the walk before a cut must have been going over old
    ground, or have ended with a restart.
    """
    n = len(track)
    if n < 2 * MIN_ERA:
        return [slice(0, n)]
    level = RECOGNISED * np.median(np.diagonal(alike, 1))
    known_by = np.logical_or.accumulate(alike > level, axis=0)  # (i, j): j is like one of the first i + 1
    cut = np.arange(MIN_ERA, n - MIN_ERA + 1)
    so_far = np.triu(known_by, 1).cumsum(axis=1)
    recognised = np.maximum(so_far[cut - 1, -1] / (n - cut), so_far[cut - 1, cut + MIN_ERA - 1] / MIN_ERA)
    revisits = _revisited(alike).cumsum()[cut - 1] / cut
    restarted = track.segment[cut] != track.segment[cut - 1]
    abrupt = alike[cut - 2, cut + 1] < 0.85 * level
    possible = (recognised < 0.1) & abrupt & (restarted | (revisits > MIN_REVISITS))
    if not possible.any():
        return [slice(0, n)]
    # The edge of a shadow soon before or after the change passes too, but is a less complete break.
    across = np.array([alike[at - 3 : at, at : at + 3].max() for at in cut[possible]])
    at = int(cut[possible][(across + recognised[possible] + cut[possible] / n).argmin()])
    later = eras(alike[at:, at:], track.part(slice(at, n))[0])
    return [slice(0, at)] + [slice(at + each.start, at + each.stop) for each in later]


def _revisited(alike: np.ndarray) -> np.ndarray:
    """[n] True where the walk had been before, as surely as one step ago, and had left since."""
    index, usual = np.arange(len(alike)), np.median(np.diagonal(alike, 1))
    away = (maximum_filter1d(alike, RECENT, axis=0) < usual / 2) & (index[:, None] < index)
    return (away & np.logical_or.accumulate(alike > usual, axis=0)).any(axis=0)
