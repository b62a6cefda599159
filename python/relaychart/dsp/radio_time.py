"""A radio's clock, in UHD's terms and in samples."""

import math
from fractions import Fraction

from relaychart.errors import UserError

DeviceTime = tuple[int, float]  # whole and fractional seconds, as UHD keeps them


def check_sample_rate(sample_rate: float) -> None:
    if not 0 < sample_rate < math.inf:
        raise UserError(f"the sample rate must be a positive number, not {sample_rate:g}")


def to_device_time(sample: int, sample_rate: float, fraction: float = 0.0) -> DeviceTime:
    """The time of `sample + fraction`, exact even on a clock that counts from 1970."""
    whole, part = divmod((sample + Fraction(fraction)) / Fraction(sample_rate), 1)
    return whole, float(part)


def from_device_time(time: DeviceTime, sample_rate: float) -> tuple[int, float]:
    """The nearest sample, and the fraction of a sample by which `time` is later."""
    samples = (time[0] + Fraction(time[1])) * Fraction(sample_rate)
    return round(samples), float(samples - round(samples))
