"""When each sounding leaves, so that several walkers and the array's beacon share the air.

Where the walkers have the array's time, a period has 16 slots: walker i sends in slot i, and the array in
slot 8. Where they run free, walker i makes its period longer by i bursts, so no two collide for long.
"""

from fractions import Fraction
from typing import NamedTuple

from relaychart.dsp.bursts import padding
from relaychart.dsp.radio_time import check_sample_rate
from relaychart.errors import UserError
from relaychart.sounding.burst import WALKERS, Sounding

CLOCKS = ("free", "shared", "round-trip")
SLOTS = 2 * WALKERS


class Schedule(NamedTuple):
    period: Fraction  # samples; exact, even on a clock that counts from 1970
    slot: int = 0

    @classmethod
    def of(cls, clock: str, sounding: Sounding, sample_rate: float, rate: float) -> "Schedule":
        """For the sender of `sounding`, at `rate` a second."""
        period = Fraction(sample_rate) / Fraction(rate)
        if clock == "free":
            return cls(period + sounding.identity * len(sounding))
        if clock == "round-trip":  # A walker can't know how a beacon's time was rounded, so none is.
            period = Fraction(SLOTS * round(period / SLOTS))
        return cls(period, sounding.identity)

    def start(self, number: int) -> int:
        return round((number + Fraction(self.slot, SLOTS)) * self.period)

    def nearest(self, sample: int) -> int:
        """The number of the sounding that leaves nearest to `sample`."""
        return round(sample / self.period - Fraction(self.slot, SLOTS))

    def first_after(self, sample: int) -> int:
        number = self.nearest(sample)
        return number + (self.start(number) <= sample)

    def lateness(self, sample: int) -> int:
        """Samples from the nearest sounding's start to `sample`."""
        return sample - self.start(self.nearest(sample))


def check_clock(clock: str) -> None:
    if clock not in CLOCKS:
        raise UserError(f"clock must be one of {', '.join(CLOCKS)}, not {clock!r}")


def check_transmitter(transmitter: int) -> int:
    if not 0 <= transmitter < WALKERS:
        raise UserError(f"a transmitter's number is from 0 to {WALKERS - 1}, not {transmitter}")
    return transmitter


def check_schedule(clock: str, sounding: Sounding, sample_rate: float, rate: float) -> None:
    """Refuse a rate at which the sender of `sounding` doesn't fit its period, or its slot."""
    check_clock(clock)
    check_sample_rate(sample_rate)
    length = len(sounding) + (0 if clock == "free" else sum(padding(sample_rate)))
    in_a_slot = clock == "round-trip" or (clock == "shared" and sounding.identity)
    highest = sample_rate / length / (SLOTS if in_a_slot else 1)
    if not 0 < rate <= highest:
        raise UserError(
            f"at {sample_rate:g} samples a second, the rate must be above 0 and at most "
            f"{highest:g} soundings a second, not {rate:g}"
        )
