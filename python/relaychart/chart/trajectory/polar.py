"""Places from one array's delays and angles of arrival, with the array calibrated from the walk itself.

    range = (delay - delay_offset) mod 1, plus whole wraps
    across = range * (phase - phase_offset) / spacing
    ahead² = range² - across² - height²

Lengths are in wraps of the delay. The right calibration is the one under which the speed is steadiest.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import differential_evolution

from relaychart.chart.trajectory.angles import spacing
from relaychart.chart.trajectory.baselines import Baseline
from relaychart.chart.trajectory.track import Edges, Track
from relaychart.dsp.phasors import wrapped

WRAPS = np.arange(2, dtype=np.float32)[:, None]  # Ranges may be up to two wraps long.
JUDGED_PAIRS = 256
STEADY_SHARE = 1 / 3  # Of the pairs, by which a calibration is judged. The rest may span a change of path.
GAUSSIAN_MEAN = 0.21  # The mean size of that share of Gaussian errors, in standard deviations.
TOLERANCE = 0.05  # The error of a speed that earns half of the credit.
STEADIER = 0.7  # A further freedom is used if it leaves no more than this share of the speed's spread.
HIGHEST = 0.3  # Wraps.


class Calibration(NamedTuple):
    delay_offset: float
    phase_offset: float
    spacing: float  # wavelengths
    height: float
    log_stride: float


class Polar(NamedTuple):
    """Methods take the fields of one or many calibrations along the first axis of an array."""

    delay: np.ndarray  # [n] turns
    baseline: Baseline
    lag: int  # Nodes over which speed is measured.

    def places(self, calibration: np.ndarray, nodes: np.ndarray | slice = np.s_[:]) -> np.ndarray:
        """[..., wraps, n] ahead + j across."""
        delay_offset, phase_offset, apart, height, _ = calibration.astype(np.float32)[..., None, None]
        late = np.float32(self.delay[nodes]) - delay_offset
        far = late - np.floor(late) + WRAPS
        across = far * wrapped(np.float32(self.baseline.phase[nodes]) - phase_offset) / apart
        return np.sqrt((far**2 - across**2 - height**2).clip(min=0)) + 1j * across

    def log_speeds(self, calibration: np.ndarray, pairs: Edges) -> np.ndarray:
        """[..., wraps, pairs] the log of each speed over the usual one."""
        moved = np.abs(self.places(calibration, pairs.second) - self.places(calibration, pairs.first))
        return (
            np.log(moved / np.float32(pairs.length) + np.float32(1e-12))
            - calibration.astype(np.float32)[4, ..., None, None]
        )

    def calibrated(
        self, track: Track, rng: np.random.Generator, judged: int = JUDGED_PAIRS
    ) -> tuple[Calibration, float]:
        """The calibration, and the spread of the log of the speed under it, from about `judged` pairs.

        A walk leaves it partly open, so an array counts as synchronised and calibrated unless other values
        make it clearly steadier.
        """
        pairs = track.pairs(self.lag).where(np.s_[:: 1 + len(track) // judged])
        # The range changes no faster than the transmitter moves, and usually not much slower.
        radial = np.median(np.abs(wrapped(self.delay[pairs.second] - self.delay[pairs.first])) / pairs.length)
        strides, apart = np.log(radial * np.array([2 / 3, 5]) + 1e-9), spacing(self.baseline)

        def errors(calibration: np.ndarray) -> np.ndarray:
            # The second wrap is the less likely, so it must fit twice as well.
            return (np.abs(self.log_speeds(calibration, pairs)) * (1 + WRAPS)).min(axis=-2)

        def search(offset: float, stretch: float, population: int) -> tuple[Calibration, float]:
            best = differential_evolution(
                lambda calibration: -np.mean(1 / (1 + (errors(calibration) / TOLERANCE) ** 2), axis=-1),
                [
                    (-offset, offset),
                    (-offset, offset),
                    (apart / stretch, apart * stretch),
                    (0, HIGHEST),
                    strides,
                ],
                popsize=population,
                maxiter=80,
                tol=1e-3,
                seed=rng,
                polish=False,
                vectorized=True,
                updating="deferred",
            )
            steadiest = np.sort(errors(best.x))[: int(STEADY_SHARE * len(pairs.first))]
            return Calibration(*best.x), float(steadiest.mean() / GAUSSIAN_MEAN)

        nominal, free = search(0, 1, 15), search(0.5, 2 if self.baseline.vector is None else 1, 30)
        return free if free[1] < STEADIER * nominal[1] else nominal
