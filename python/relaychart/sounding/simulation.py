"""Round trips between a simulated array and a walker, in a plain loop that skips the silence."""

import heapq
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from relaychart.dsp.bursts import TimedBurst, padded
from relaychart.dsp.radio_time import from_device_time, to_device_time
from relaychart.errors import UserError
from relaychart.files.profile import Profile
from relaychart.sim.air_radio import Chunk, Flaws, clip, radiated
from relaychart.sim.oscillator import Oscillator
from relaychart.sim.walk import Walk
from relaychart.sim.walk_air import MARGIN, WalkAir
from relaychart.sounding.burst import BEACON, Sounding
from relaychart.sounding.schedule import Schedule
from relaychart.sounding.senders import Responder

_CARRIER = 2.45e9  # Hz
_LEAK_GAIN = 20.0  # A radio hears itself at twice its converter's full scale.


@dataclass(frozen=True)
class Unkindness:
    ppm: float = 2.5  # Each oscillator starts off by up to this much.
    wander: float = 0.01  # ppm by which it walks in a second; see `Oscillator`
    loss: float = 0.05  # the share of the beacons that the walker misses

    def __post_init__(self) -> None:
        for name, highest in (("ppm", 40), ("wander", 1), ("loss", 1)):
            if not 0 <= getattr(self, name) <= highest:
                raise UserError(f"{name} must be from 0 to {highest}, not {getattr(self, name):g}")


class _Radio:
    """Its samples fall at `flaws.first_sample + flaws.grid + n`, and one oscillator drives all of it."""

    def __init__(self, flaws: Flaws, wander: float, sample_rate: float, rng: np.random.Generator) -> None:
        self._flaws, self._sample_rate = flaws, sample_rate
        self.oscillator = Oscillator(flaws.clock_ppm, wander, rng)

    def send(self, burst: TimedBurst) -> tuple[float, np.ndarray]:
        """The true time at which something leaves the antenna, and what."""
        head, samples = radiated(burst.samples, self._sample_rate)
        position = from_device_time(burst.time, self._sample_rate)[0] - self._flaws.first_sample
        return self.oscillator.true_time(
            (position + head + self._flaws.tx_latency) / self._sample_rate
        ), samples

    def receive(self, air: WalkAir, step: int, sender: "_Radio", time: float, samples: np.ndarray) -> Chunk:
        position = self.oscillator.reading(time) * self._sample_rate + self._flaws.rx_latency
        offset_hz = _CARRIER * (sender.oscillator.error(time) - self.oscillator.error(time))
        heard = air.propagate(samples, step, position % 1, offset_hz)
        first = self._flaws.first_sample + math.floor(position) - MARGIN
        return Chunk(
            clip(heard),
            to_device_time(first, self._sample_rate, self._flaws.grid),
        )


class RoundTrip:
    """The walker is the `Responder` that runs on a USRP, and takes one step of its walk in each period.

    Answer n comes n periods after the array's time zero, from step n - 1. Its beacon was heard a step
    earlier, through other fading. `snr_db` and `tone` are as for `WalkAir`, at both ends.
    """

    def __init__(
        self,
        walk: Walk,
        array: tuple[int, int],
        sounding: Sounding,
        sample_rate: float,
        snr_db: float,
        tone: float,
        unkindness: Unkindness,
        rng: np.random.Generator,
    ) -> None:
        self.walker = Responder(sounding, sample_rate, walk.rate, Profile.lead)
        self._beacon = replace(sounding, identity=BEACON)
        self._schedule = Schedule.of("round-trip", self._beacon, sample_rate, walk.rate)
        self._sample_rate, self._rate, self._loss, self._rng = sample_rate, walk.rate, unkindness.loss, rng
        ppm, wander = unkindness.ppm, unkindness.wander
        self._at_array = _Radio(replace(Flaws.draw(ppm, rng), first_sample=0), wander, sample_rate, rng)
        self._at_walker = _Radio(Flaws.draw(ppm, rng), wander, sample_rate, rng)
        self._up, self._down = (
            WalkAir(walk, *shape, sample_rate, snr_db, 0.0, rng, tone=tone) for shape in (array, (1, 1))
        )
        self._array_leak, self._walker_leak = (
            WalkAir(_standing_beside(walk), *shape, sample_rate, snr_db, 0.0, rng, tone=tone, gain=_LEAK_GAIN)
            for shape in (array, (1, 1))
        )
        self._answers: list[tuple[float, int, np.ndarray]] = []  # a heap, by true time and then by order
        self._order = itertools.count()

    def heard_by_the_array(self, beacons: int | None) -> Iterator[Chunk]:
        """Its own beacons and the walker's answers, as [antennas, n]; for ever if `beacons` is None."""
        for number in itertools.islice(itertools.count(), beacons):
            beacon = padded(self._beacon.burst, self._schedule.start(number), self._sample_rate)
            time, samples = self._at_array.send(beacon)
            yield self._at_array.receive(self._array_leak, 0, self._at_array, time, samples)
            if self._rng.random() >= self._loss:
                self._to_walker(self._down, max(number - 1, 0), self._at_array, time, samples)
            while self._answers and self._answers[0][0] < time + 1 / self._rate:
                time_sent, _, answer = heapq.heappop(self._answers)
                if self.walker.loop_latency is None:  # Later on, it ignores what it hears of itself.
                    self._to_walker(self._walker_leak, 0, self._at_walker, time_sent, answer)
                yield self._at_array.receive(self._up, number, self._at_walker, time_sent, answer)

    def _to_walker(self, air: WalkAir, step: int, sender: _Radio, time: float, samples: np.ndarray) -> None:
        chunk = self._at_walker.receive(air, step, sender, time, samples)
        silence = np.zeros(len(self._beacon), np.complex64)  # which brings the burst out of the receiver
        for burst in self.walker.feed(np.r_[chunk.samples[0], silence], chunk.time):
            time_sent, answer = self._at_walker.send(burst)
            heapq.heappush(self._answers, (time_sent, next(self._order), answer))


def _standing_beside(walk: Walk) -> Walk:
    """One ray with no delay."""
    still = np.zeros((2, 1))
    return replace(walk[:2], gain=still + 1, delay=still, zenith=still, azimuth=still)
