"""A radio's clock, in UHD's terms and in samples."""

from fractions import Fraction

DeviceTime = tuple[int, float]  # whole and fractional seconds, as UHD keeps them


def to_device_time(sample: int, sample_rate: float, fraction: float = 0.0) -> DeviceTime:
    """The time of `sample + fraction`, exact even on a clock that counts from 1970."""
    whole, part = divmod((sample + Fraction(fraction)) / Fraction(sample_rate), 1)
    return whole, float(part)


def from_device_time(time: DeviceTime, sample_rate: float) -> tuple[int, float]:
    """The nearest sample, and the fraction of a sample by which `time` is later."""
    samples = (time[0] + Fraction(time[1])) * Fraction(sample_rate)
    return round(samples), float(samples - round(samples))
