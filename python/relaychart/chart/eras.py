"""Lasting changes: a retuned radio, a moved array, rebuilt surroundings.

After one, a place no longer looks as it did. Laid out as one walk, the old and the new would push each other
aside, so each era is laid out alone, and the dictionary keeps both.
"""

import numpy as np

from relaychart.chart.graph import Track

RECOGNISED = 0.85  # Share of a time neighbour's similarity at which a place counts as seen before.
RECENT = 24  # Keyframes too close in time to count as an earlier visit.
MIN_ERA = 96  # Keyframes; anything shorter may be a walk through a shadow.
MIN_REVISITS = 0.2


def eras(alike: np.ndarray, track: Track) -> list[slice]:
    """The keyframes cut wherever the channel changed at once and nothing was recognised afterwards.

    A walk onto new ground is not recognised either, so the walk before a cut must have been going over old
    ground, or have ended with a restart.
    """
    n = len(track)
    if n < 2 * MIN_ERA:
        return [slice(0, n)]
    level = RECOGNISED * np.median(np.diagonal(alike, 1))
    known_by = np.logical_or.accumulate(alike > level, axis=0)  # (i, j): j is like one of the first i + 1
    cut = np.arange(MIN_ERA, n - MIN_ERA + 1)
    recognised = np.triu(known_by, 1).sum(axis=1)[cut - 1] / (n - cut)
    revisits = np.r_[np.zeros(RECENT), np.diagonal(known_by, RECENT)].cumsum()[cut - 1] / cut
    restarted = track.segment[cut] != track.segment[cut - 1]
    abrupt = alike[cut - 2, cut + 1] < level
    possible = cut[(recognised < 0.05) & abrupt & (restarted | (revisits > MIN_REVISITS))]
    if not len(possible):
        return [slice(0, n)]
    # The earliest, since a shadow soon after the change would pass the test too.
    nearby = possible[possible < possible[0] + 4]
    at = int(nearby[alike[nearby - 1, nearby].argmin()])
    later = eras(alike[at:, at:], track.part(slice(at, n)))
    return [slice(0, at)] + [slice(at + each.start, at + each.stop) for each in later]
