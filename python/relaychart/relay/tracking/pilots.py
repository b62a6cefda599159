"""What the pilots alone say: both gains by least squares, for given CFOs or for the best of a grid."""

from typing import NamedTuple

import numpy as np

from relaychart.relay.constellation import Constellation
from relaychart.relay.gaussian import MIN_NOISE_SHARE
from relaychart.relay.model import carriers
from relaychart.relay.tracking.carriers import Carriers
from relaychart.relay.tracking.samples import Samples

# Pilots carry no signal unless they explain this many noise powers; noise alone explains two.
MIN_EVIDENCE = 10.0
NO_CFO = np.zeros((2, 1))


class PilotFit(NamedTuple):
    carriers: Carriers  # The best first.
    share: float  # Of the pilots' energy, that the best explains.
    matches: bool  # Whether that is more than chance.


def tell_apart(sent: np.ndarray, constellation: Constellation) -> bool:
    """Whether pilots that send these pairs determine both gains.

    The worst-measured mix of the gains must get as much energy as parts two neighbouring points. For BPSK,
    the sources' bits must then agree in two places, and differ in two.
    """
    a, b = constellation.points[constellation.pairs[:, sent]].astype(complex)
    own_a, own_b, shared = np.vdot(a, a).real, np.vdot(b, b).real, abs(np.vdot(a, b))
    least = (own_a + own_b) / 2 - np.hypot((own_a - own_b) / 2, shared)
    return bool(least > 0.99 * np.abs(constellation.points[1:] - constellation.points[0]).min() ** 2)


def least_squares(samples: Samples, cfos: np.ndarray = NO_CFO, keep: int = 1) -> PilotFit:
    """The `keep` best fits, with each of A's `cfos` [2, candidates] beside each of B's."""
    (at, sent), constellation = samples.pilots, samples.constellation
    x, symbols = samples.x[at].astype(complex), constellation.points[constellation.pairs[:, sent]]
    a, b = (symbols[:, None] * carriers(cfos, samples.time[at])).astype(complex)
    own_a, own_b = np.vdot(a[0], a[0]).real, np.vdot(b[0], b[0]).real
    shared, matched_a, matched_b = a.conj() @ b.T, (a.conj() @ x)[:, None], b.conj() @ x
    determinant = np.maximum(own_a * own_b - np.abs(shared) ** 2, MIN_NOISE_SHARE * own_a * own_b)
    gain_a = (own_b * matched_a - shared * matched_b) / determinant
    gain_b = (own_a * matched_b - shared.conj() * matched_a) / determinant
    explained, total = (gain_a.conj() * matched_a + gain_b.conj() * matched_b).real, np.vdot(x, x).real

    best = np.unravel_index(np.argsort(-explained, axis=None)[:keep], explained.shape)
    noise = np.maximum(total - explained[best], MIN_NOISE_SHARE * total) / max(len(x) - 2, 1)
    pairs = constellation.size**2
    fits = Carriers(
        np.array([gain_a[best], gain_b[best]]).T,
        np.array([cfos[0, best[0]], cfos[1, best[1]]]).T,
        noise,
        np.full((len(noise), pairs, 1), 1 / pairs, np.float32),
    )
    # Of c independent trials on noise, the best gains about log c noise powers.
    needed = min(MIN_EVIDENCE, len(x) / 3) + np.log1p(np.ptp(cfos, axis=1) * len(x)).sum()
    return PilotFit(fits, explained.max() / total, bool(explained.max() > needed * noise[0]))
