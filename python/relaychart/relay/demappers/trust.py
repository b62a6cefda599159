"""How far the network is trusted: its weight beside the classical model, from their contests so far."""

from collections import deque

import numpy as np

from relaychart.relay.demappers.contest import Contest
from relaychart.relay.demappers.mixture import GaussianMixture

SIGNIFICANCE = 2.5  # Standard errors.
MEMORY = 20  # Bursts over which leads, errors and losses add up.
# Distorted bursts for which the network takes more steps. Its weight is at most a half by their end, and
# nears 1 slowly, as it explains the bulk of a cluster well before it knows the tails, where the errors are.
APPRENTICESHIP = 40
MOST_WEIGHT = 0.97  # Where the network has no opinion, as on a far outlier, the classical model decides.
# A network that gives part of a cluster to the wrong pair explains the symbols as well as ever. Only labels
# tell, so it sits out while it has made this many more errors on recent pilots. One can be bad luck.
MORE_ERRORS = 1.5


class Trust:
    def __init__(self, experience: int) -> None:
        self.experience = experience  # Distorted bursts that the network has trained on.
        self._kept_up = experience  # Bursts since it was last far behind.
        self._lead = 0.0  # Over recent bursts, in standard errors.
        self._more_errors = 0.0
        self._losses: deque[float] = deque(maxlen=MEMORY)

    def weight(self, contest: Contest, mixture: GaussianMixture) -> float:
        # On a linear distortion the mixture is exact, so a network that only ties it would add noise.
        earned = 1.0 if self._leads(contest) else mixture.significant * mixture.nonlinear
        if not (earned and self.experience) or max(self._more_errors, contest.more_errors) >= MORE_ERRORS:
            return 0.0
        return float(min(contest.share, earned, MOST_WEIGHT, 1 / (1 + APPRENTICESHIP / self.experience)))

    def distorted(self, contest: Contest, mixture: GaussianMixture) -> bool:
        """Whether there is anything to learn."""
        return bool(mixture.significant or self._leads(contest))

    def must_catch_up(self, contest: Contest) -> bool:
        return self.experience <= APPRENTICESHIP or contest.lead < -SIGNIFICANCE

    def record(self, contest: Contest, distorted: bool) -> bool:
        """Takes a contest on a burst not yet trained on, and returns whether its distortion is new.

        It is if a network that had kept up is suddenly far behind.
        """
        decay = 1 - 1 / MEMORY
        self._lead = decay * self._lead + np.sqrt(1 - decay**2) * min(contest.lead, SIGNIFICANCE)
        self._more_errors = min(max(decay * self._more_errors + contest.more_errors, 0), 2 * MORE_ERRORS)
        self._losses.append(contest.loss)
        far_behind = distorted and contest.lead < -2 * SIGNIFICANCE
        new = far_behind and self._kept_up >= APPRENTICESHIP
        self._kept_up = 0 if far_behind else self._kept_up + 1
        self.experience += distorted
        return new

    @property
    def loss(self) -> float:
        """The mean over recent bursts, as one burst's few pilots say little."""
        return sum(self._losses) / len(self._losses)

    def _leads(self, contest: Contest) -> bool:
        """Significantly, in this burst or together with the recent ones, unless this one says otherwise."""
        return contest.lead > -1 and contest.lead + max(self._lead, 0) > SIGNIFICANCE
