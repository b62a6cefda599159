"""A bounded memory of a walk of any length: the dictionary, with the times that link its atoms.

Consecutive samples are averaged into keyframes, the most alike first. That removes noise, folds a halt into
one keyframe, and spends the memory where the channel changes fastest.
"""

import heapq
import math
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import minimum_filter1d, uniform_filter1d

from relaychart.chart.cleanup import Cleaned, energy
from relaychart.chart.dictionary import Dictionary
from relaychart.chart.encoder import similarity
from relaychart.chart.filters import running_percentile

CAPACITY = 2048
GAP = 20.0  # A pause of this many typical steps is a gap in the recording.
MAX_NOISE = 0.7  # Beyond this, unlike neighbours are taken to be different places rather than noisy ones.
MIN_SAMPLES = 5000  # Until the memory stands for this many, it drops no revisit.
OVERLAP = 16  # Keyframes of a dropped revisit that stay at each end, to tie new ground to the old.

# How a keyframe follows the one before it.
APART, AFTER_GAP, WALKED = 0, 1, 2

FACTS = np.dtype(
    [
        ("count", "f8"),  # samples averaged
        ("time", "f8"),  # their mean time, in seconds
        ("span", "f8"),  # the seconds that they cover
        ("noise", "f8"),  # noise energy of one of them
        ("slope", "c16"),  # mean phasor of the phase slope that clean-up took out
        ("link", "i8"),
    ]
)


@dataclass(frozen=True, eq=False)
class Keyframes:
    """Mean CSI `rows` [n, values] with their `facts` [n], in time order."""

    rows: np.ndarray
    facts: np.ndarray
    resolution: float = 0.0  # The merging cost up to which keyframes have been merged so far.

    def __len__(self) -> int:
        return len(self.facts)

    @classmethod
    def empty(cls, values: int) -> "Keyframes":
        return cls(np.zeros((0, values), np.complex64), np.zeros(0, FACTS))

    def atoms(self) -> np.ndarray:
        return self.rows / np.sqrt(energy(self.rows))[:, None]

    def select(self, keep: np.ndarray) -> "Keyframes":
        """Those where `keep` is True. The walk is cut wherever one is left out."""
        facts = self.facts.copy()
        facts["link"][1:][~keep[:-1]] = APART
        return Keyframes(self.rows[keep], facts[keep], self.resolution)

    def extended(
        self,
        samples: Cleaned,
        t: np.ndarray,
        step: np.ndarray,
        columns: list[slice],
        capacity: int = CAPACITY,
    ) -> "Keyframes":
        """This memory after further usable `samples` at times `t`.

        `step` is the time since the sample before, NaN where a new segment begins.
        """
        fresh = _from_samples(samples, t, step, columns)
        rows, facts = np.vstack([self.rows, fresh.rows]), np.concatenate([self.facts, fresh.facts])
        memory = _merged(Keyframes(rows, facts, self.resolution), columns, len(facts))
        if len(memory) > len(self) and self.facts["count"].sum() >= MIN_SAMPLES:
            memory = memory.select(~_revisits(memory, len(self), columns))
        return memory.coarsened(columns, capacity)[0]

    def coarsened(self, columns: list[slice], capacity: int) -> tuple["Keyframes", np.ndarray]:
        """At most `capacity` keyframes, and [n] the fractional index among them of each present one."""
        if len(self) <= capacity:
            return self, np.arange(len(self), dtype=float)
        coarse = _merged(Keyframes(self.rows.copy(), self.facts.copy(), self.resolution), columns, capacity)
        place, coarse_place = self._places(), coarse._places()
        if len(coarse) > capacity:  # Nothing is left to merge: the walk is in too many pieces.
            keep = np.diff(np.arange(len(coarse) + 1) * capacity // len(coarse)) > 0
            coarse, coarse_place = coarse.select(keep), coarse_place[keep]
        return coarse, np.interp(place, coarse_place, np.arange(len(coarse)))

    def _places(self) -> np.ndarray:
        """[n] a coordinate along the walk that merging preserves, with a vast step at each break."""
        count = self.facts["count"]
        return count.cumsum() - count / 2 + 1e3 * count.sum() * np.cumsum(self.facts["link"] != WALKED)


def _alike(first: np.ndarray, second: np.ndarray, columns: list[slice]) -> np.ndarray:
    """[n] modulus of the correlation of two sets of rows, row by row."""
    products = [first[:, None, part].conj() @ second[:, part, None] for part in columns]
    return np.abs(products).sum(axis=0)[:, 0, 0]


def _from_samples(samples: Cleaned, t: np.ndarray, step: np.ndarray, columns: list[slice]) -> Keyframes:
    """One keyframe a sample, without the samples that are unlike both of their alike neighbours."""
    rows, facts = samples.rows, np.zeros(len(t), FACTS)
    moving = step[step > 0]
    typical = np.median(moving) if len(moving) else 0.0
    walked = step <= GAP * typical
    facts["count"], facts["time"], facts["slope"] = 1, t, np.exp(1j * samples.slope)
    facts["span"] = np.where(walked, step.clip(min=0), typical)
    facts["link"] = np.where(walked, WALKED, np.where(np.isnan(step), APART, AFTER_GAP))
    if len(t) < 3:
        return Keyframes(rows, facts)
    next_one, next_but_one = (_alike(rows[lag:], rows[:-lag], columns) for lag in (1, 2))
    # Movement adds to 1 - correlation as the square of the lag; what is left at lag 0 is noise.
    noise = running_percentile(1 - (4 * next_one[1:] - next_but_one) / 3, 15)
    facts["noise"] = (
        np.pad(noise, 1, "edge").clip(max=min(1.2 * np.quantile(noise, 0.25), MAX_NOISE)).clip(1e-6)
    )
    stray = np.pad(np.maximum(next_one[1:], next_one[:-1]) < 0.4 * next_but_one, 1) & walked
    return Keyframes(rows[~stray], facts[~stray])


def _merged(memory: Keyframes, columns: list[slice], capacity: int) -> Keyframes:
    """Merge neighbours in time by Ward's rule, down to the memory's resolution and to `capacity`.

    The cost of a merge grows with the squared error that it adds beyond noise, and steeply with its size:
    left alone, Ward's rule spends the whole memory on a few places with fast fading. Works in place.
    """
    rows, facts, resolution = memory.rows, memory.facts, memory.resolution
    size = len(facts)
    count, time, span, noise, slope, link = (facts[name].tolist() for name in FACTS.names or ())
    power = energy(rows).tolist()
    before, after = list(range(-1, size - 1)), list(range(1, size + 1))
    alive = np.ones(size, bool)
    queue: list[tuple[float, int, int, float, list[complex]]] = []

    margin = 1.02 + 3 / math.sqrt(rows.shape[1])  # How far noise alone can take a cost above its mean.

    def consider(i: int, j: int) -> None:
        if i >= 0 and j < len(alive) and link[j] == WALKED:
            products = [complex(np.vdot(rows[j, part], rows[i, part])) for part in columns]
            both = count[i] + count[j]
            ward = count[i] * count[j] / both * (power[i] + power[j] - 2 * sum(map(abs, products)))
            excess = ward - margin * (noise[i] + noise[j]) / 2
            cost = math.sqrt(excess) * both**3 if excess > 0 else -1 / both
            heapq.heappush(queue, (cost, i, j, both, products))

    for i in range(size - 1):
        consider(i, i + 1)
    while queue and (size > capacity or queue[0][0] <= resolution):
        cost, i, j, both, products = heapq.heappop(queue)
        if not (alive[i] and alive[j] and count[i] + count[j] == both):
            continue  # One of the two has been merged since.
        share = count[j] / both
        rows[i] *= 1 - share
        for part, product in zip(columns, products, strict=True):
            rows[i, part] += rows[j, part] * (share * product / abs(product) if product else share)
        power[i] = float(np.vdot(rows[i], rows[i]).real)
        for mean in (time, noise, slope):
            mean[i] += share * (mean[j] - mean[i])
        count[i], span[i], after[i], alive[j] = both, span[i] + span[j], after[j], False
        if after[i] < len(alive):
            before[after[i]] = i
        size, resolution = size - 1, max(resolution, cost)
        consider(before[i], i)
        consider(i, after[i])
    for name, values in zip(FACTS.names or (), (count, time, span, noise, slope, link), strict=True):
        facts[name] = values
    return Keyframes(rows[alive], facts[alive], resolution)


def _revisits(memory: Keyframes, old: int, columns: list[slice]) -> np.ndarray:
    """[n] True for long stretches, past the first `old` keyframes, that the old ones already cover."""
    atoms = memory.atoms()
    step = running_percentile(_alike(atoms[old - 1 : -1], atoms[old:], columns), 5)
    if len(columns) == 1:
        best = Dictionary(atoms[:old]).top_k(atoms[old:], 1)[1][:, 0]
    else:
        best = similarity(atoms[old:], atoms[:old], columns).max(axis=1)
    mostly = uniform_filter1d((best >= step).astype(float), 2 * OVERLAP, mode="mirror") > 0.5
    covered = np.r_[np.zeros(old, bool), minimum_filter1d(mostly, 2 * OVERLAP, mode="nearest")]
    # The newest stays, for the next samples to follow on from. It goes later if none of them stay.
    apart = memory.facts["link"] == APART
    lone = apart & np.r_[(apart | covered)[1:], False]
    return np.r_[(covered | lone)[:-1], False] if covered.any() else covered
