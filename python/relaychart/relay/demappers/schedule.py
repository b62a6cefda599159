"""When, and for how long, the paper's procedures train."""

import math
from dataclasses import dataclass

from relaychart.errors import UserError

PROCEDURES = ("p1", "p2", "p3")
PILOTS = 2000  # D


@dataclass(frozen=True)
class Schedule:
    """A long, slow training on the first of every `period` bursts, and a short, fast one on the others."""

    period: int = 3  # I
    long_epochs: int = 30  # E1
    short_epochs: int = 20  # E2
    long_rate: float = 0.05  # η1
    short_rate: float = 0.07  # η2

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not 0 < value < math.inf:
                raise UserError(f"the schedule's {name} must be above 0, not {value}")

    def is_long(self, burst: int) -> bool:
        return burst % self.period == 0


def reinitialises(procedure: str, burst: int, schedule: Schedule) -> bool:
    """Section 5.2: P1 always starts afresh, P2 before each long training, and P3 only at first."""
    return {"p1": True, "p2": schedule.is_long(burst), "p3": burst == 0}[procedure]
