"""Error counts, with their confidence interval, and the quality of soft output."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from relaychart.relay.constellation import bpsk
from relaychart.relay.probability import softplus


@dataclass
class Tally:
    bursts: int = 0
    bits: int = 0
    errors: int = 0
    squared_errors: int = 0  # summed over the bursts
    cross_entropy: float = 0.0  # nats

    def add(self, llr: np.ndarray, bits: np.ndarray) -> None:
        """Counts one burst."""
        errors = int(np.count_nonzero((llr > 0) != bits))
        self.bursts += 1
        self.bits += len(bits)
        self.errors += errors
        self.squared_errors += errors**2
        self.cross_entropy += float(softplus(llr * bpsk(bits)).sum())

    @property
    def error_rate(self) -> float:
        return self.errors / self.bits

    @property
    def mutual_information(self) -> float:
        """Bits a symbol, for a decoder that takes the LLRs at their word."""
        return 1 - self.cross_entropy / self.bits / float(np.log(2))

    def interval(self) -> tuple[float, float]:
        return clustered_interval(self.bursts, self.bits, self.errors, self.squared_errors)


def clustered_interval(groups: int, trials: int, errors: float, squared_errors: float) -> tuple[float, float]:
    """The 95 % Clopper-Pearson interval of an error rate, from the groups' summed errors and their squares.

    Errors cluster, as in the bursts that were estimated or learned badly, so the counts are first divided
    by how much more the groups vary than independent errors would.
    """
    mean = errors / groups
    independent = mean * (1 - errors / trials)
    spread = max(1.0, (squared_errors / groups - mean**2) / independent) if independent else 1.0
    wrong, right = errors / spread, (trials - errors) / spread
    low = betaincinv(wrong, right + 1, 0.025) if wrong else 0.0
    return float(low), float(betaincinv(wrong + 1, right, 0.975) if right else 1.0)
