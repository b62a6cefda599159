"""The demappers that take the noise to be a circular Gaussian. They differ in the gains that they get."""

import numpy as np

from relaychart.relay.demappers.interface import Burst, Demapper


class Gaussian(Demapper):
    """The maximum a posteriori (MAP) detector, on gains that EM has tracked."""

    def log_likelihoods(self, burst: Burst) -> np.ndarray:
        return burst.gaussian_log_likelihoods


class LeastSquares(Gaussian):
    gains = "pilots"


class Genie(Gaussian):
    """The paper's true metric."""

    gains = "true"


class Distance(Gaussian):
    """The paper's approximation: only the nearest point of each class counts."""

    gains = "best"
    max_log = True
