"""A free-running oscillator whose frequency takes a random walk, as when its temperature changes.

    reading(t) = t + ∫ y dt,    y(0) = ppm,    y(t + T) - y(t) ~ N(0, wander² T)

Its Allan deviation at one second is wander / √3.
"""

import numpy as np

_STEP = 0.01  # seconds between draws of the frequency
_DRAWS = 4096  # at a time


class Oscillator:
    """`ppm` is its error at the start, and `wander` how far that walks in a second. Times are seconds."""

    def __init__(self, ppm: float, wander: float, rng: np.random.Generator) -> None:
        self._rng, self._step_sigma = np.random.default_rng(rng.integers(2**63)), 1e-6 * wander * _STEP**0.5
        self._errors, self._gains = [1e-6 * ppm], [0.0]  # y in each step, and its integral before it

    def error(self, time: float) -> float:
        """The frequency's, as a ratio."""
        return self._errors[self._step_of(time)]

    def reading(self, time: float) -> float:
        step = self._step_of(time)
        return time + self._gains[step] + self._errors[step] * (time - step * _STEP)

    def true_time(self, reading: float) -> float:
        time = reading
        for _ in range(3):  # Each shrinks the error by the factor y.
            time += reading - self.reading(time)
        return time

    def _step_of(self, time: float) -> int:
        step = max(int(time / _STEP), 0)
        while step >= len(self._errors):
            errors = self._errors[-1] + self._rng.normal(0, self._step_sigma, _DRAWS).cumsum()
            self._gains += (self._gains[-1] + _STEP * np.r_[self._errors[-1], errors[:-1]].cumsum()).tolist()
            self._errors += errors.tolist()
        return step
