"""One simulated radio: its clock, its converters and its faults, behind UHD's notion of time."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from relaychart.dsp.radio_time import DeviceTime, from_device_time, to_device_time
from relaychart.sim.distortion import complex_noise

PACKET = 363  # samples, as over gigabit Ethernet
_AMPLIFIER_DELAY = 30e-6  # seconds from a burst's start until anything is radiated
_STUCK_IN_FILTERS = 19  # samples that a B200 still holds when it mutes


def radiated(samples: np.ndarray, sample_rate: float) -> tuple[int, np.ndarray]:
    """What leaves the antenna of a timed burst, and how many samples into the burst that begins."""
    head = round(_AMPLIFIER_DELAY * sample_rate)
    return head, samples[head:-_STUCK_IN_FILTERS]


@dataclass(frozen=True)
class Flaws:
    """How one radio differs from an ideal one."""

    carrier_ppm: float
    clock_ppm: float
    power_on: float  # seconds of air time
    first_sample: int  # what its clock reads then
    grid: float  # its samples fall this fraction of a sample after those of its clock
    tx_latency: float  # samples in filters and converters, which time stamps don't show
    rx_latency: float
    rx_gain_db: float
    lo_leakage: complex  # added to what it sends
    dc_offset: complex  # added to what it receives

    @classmethod
    def draw(cls, ppm: float, rng: np.random.Generator) -> "Flaws":
        return cls(
            carrier_ppm=rng.uniform(-ppm, ppm),
            clock_ppm=rng.uniform(-ppm, ppm),
            power_on=rng.uniform(0, 0.1),
            first_sample=int(rng.integers(10**6, 10**9)),
            grid=rng.uniform(-0.5, 0.5),
            tx_latency=rng.uniform(10, 100),
            rx_latency=rng.uniform(10, 100),
            rx_gain_db=rng.uniform(-3, 3),
            lo_leakage=10 ** (-45 / 20) * np.exp(2j * np.pi * rng.random()),
            dc_offset=10 ** (-40 / 20) * np.exp(2j * np.pi * rng.random()),
        )


@dataclass(frozen=True)
class Chunk:
    """Received samples. `time` is that of the first, given at the start and after an overflow."""

    samples: np.ndarray
    time: DeviceTime | None


def clip(samples: np.ndarray) -> np.ndarray:
    """Limit I and Q to a converter's full scale, in place."""
    parts = samples.view(np.float32)
    np.clip(parts, -1, 1, out=parts)
    return samples


class Radio:
    """Positions count this radio's samples since it was switched on."""

    def __init__(self, flaws: Flaws, sample_rate: float, rng: np.random.Generator) -> None:
        self.flaws = flaws
        self.sample_rate = sample_rate
        self.true_rate = sample_rate * (1 + 1e-6 * flaws.clock_ppm)
        self.rng = rng
        self.position = 0  # of the next sample to receive
        self.busy_until = 0  # end of the last burst that it accepted
        self.arriving: list[tuple[int, np.ndarray]] = []
        self.sending: list[tuple[int, np.ndarray]] = []
        self._lost_until = 0
        self._needs_time = True

    def position_at(self, air_time: float) -> float:
        return (air_time - self.flaws.power_on) * self.true_rate

    def air_time_at(self, position: float) -> float:
        return self.flaws.power_on + position / self.true_rate

    def position_of(self, time: DeviceTime) -> int:
        """Round a burst's time to this radio's own grid."""
        sample, fraction = from_device_time(time, self.sample_rate)
        return sample + round(fraction - self.flaws.grid) - self.flaws.first_sample

    def overflow(self, samples: int) -> None:
        """Lose the next samples, as when the host doesn't read in time."""
        self._lost_until = max(self._lost_until, self.position + samples)
        self._needs_time = True

    def receive(
        self, air_time: float, noise: float, front_end: Callable[[np.ndarray, int], np.ndarray]
    ) -> Chunk | None:
        """What it has received up to `air_time`, with `noise` power a sample; None if that is nothing.

        `front_end(samples, position)` comes between the antenna and the gain.
        """
        start, end = max(self.position, self._lost_until), math.floor(self.position_at(air_time))
        self.position = max(self.position, end)
        self.arriving = [(at, burst) for at, burst in self.arriving if at + len(burst) > start]
        self.sending = [(at, burst) for at, burst in self.sending if at + len(burst) > start]
        if end <= start:
            return None
        samples = complex_noise(end - start, noise, self.rng)
        for at, burst in self.arriving:
            part = burst[max(start - at, 0) : max(end - at, 0)]
            samples[max(at - start, 0) :][: len(part)] += part
        samples = front_end(samples, start) * np.float32(10 ** (self.flaws.rx_gain_db / 20))
        samples += np.complex64(self.flaws.dc_offset)
        for at, burst in self.sending:  # half duplex: while it sends, it hears only itself
            part = burst[max(start - at, 0) : max(end - at, 0)]
            samples[max(at - start, 0) :][: len(part)] = part
        time = None
        if self._needs_time:
            time = to_device_time(self.flaws.first_sample + start, self.sample_rate, self.flaws.grid)
            self._needs_time = False
        return Chunk(clip(samples), time)
