"""A timed burst as a radio must get it: with silence around it, as the radio sends neither end."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from relaychart.dsp.radio_time import DeviceTime, to_device_time

_WARM_UP = 40e-6  # seconds: the amplifier is switched on with the burst
_FLUSH = 32  # samples: a B200 mutes with about 19 still in its filters
_FAULTS = {"late": ("time_error",), "underflows": ("underflow", "seq_error")}


class TimedBurst(NamedTuple):
    time: DeviceTime  # of the first sample
    samples: np.ndarray  # complex64


def padding(sample_rate: float) -> tuple[int, int]:
    """The zeros before a burst, and after it."""
    return math.ceil(_WARM_UP * sample_rate), _FLUSH


def padded(samples: np.ndarray, start: int, sample_rate: float) -> TimedBurst:
    """The burst in which the first of `samples` leaves at sample `start` of the radio's clock."""
    before, after = padding(sample_rate)
    before = min(before, start)  # That clock has no time before zero.
    return TimedBurst(to_device_time(start - before, sample_rate), np.pad(samples, (before, after)))


def faults(events: Iterable[str]) -> set[str]:
    """The totals that a transmitter's asynchronous `events` add to, by UHD's names for those."""
    return {total for event in events for total, names in _FAULTS.items() if event.startswith(names)}
