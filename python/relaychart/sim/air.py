"""The air that three simulated radios share. Its clock moves only when `advance` is called."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import permutations
from typing import Any

import numpy as np

from relaychart.dsp.phasors import from_turns, wrapped
from relaychart.dsp.radio_time import DeviceTime
from relaychart.errors import UserError
from relaychart.sim.air_fading import Fading
from relaychart.sim.air_path import carrier, resample
from relaychart.sim.air_radio import PACKET, Chunk, Flaws, Radio, clip, radiated
from relaychart.sim.distortion import complex_noise, impair
from relaychart.sim.impairments import Impairments

RADIOS = ("a", "b", "relay")
STEP = 0.01  # seconds a call of `advance`
_TONE_CYCLES = 0.031  # a sample, from the carrier: well inside the signal's band
_LONGEST_SPREAD = 32  # samples

# (sender, receiver, the burst's samples, seconds of air time at which it leaves) to the samples that arrive
Channel = Callable[[str, str, np.ndarray, float], np.ndarray]


@dataclass(frozen=True)
class Conditions:
    """Everything about the air and the radios that a node doesn't know."""

    snr_db: float = 10.0  # a symbol, of the weaker source at the relay and of the relay at both ends
    imbalance_db: float = 6.0  # A over B at the relay before steering
    ppm: float = 2.5  # each carrier and each sample clock is off by up to this much
    host_latency: float = 0.03  # seconds from a sample's arrival to the earliest burst that can answer it
    loss: float = 0.0  # share of the bursts that a receiver misses, drawn for each receiver
    late: float = 0.0  # share of the bursts that reach their radio late
    overflows: float = 0.0  # a second, at each radio
    underflow: float = 0.0  # share of the bursts that run dry part-way
    level_db: float = -26.0  # dBFS of a signal of `snr_db`, or of the noise if that is stronger
    linewidth: float = 1.0  # Hz of phase noise, for each oscillator
    echo_db: float = -12.0
    echo_delay: float = 0.4e-6  # seconds
    flaws: dict[str, dict[str, Any]] = field(default_factory=dict)  # fixes fields of a radio's `Flaws`
    # Multipath. See `air_fading`.
    doppler: float = 0.0  # Hz
    delay_spread: float = 0.0  # seconds rms
    k_factor: float = 0.0  # 0 is Rayleigh fading
    channel: Channel | None = None  # the user's own, on top of that
    compression: float = 0.0  # each amplifier's rms at full power, over its saturation
    # At each receiver. Amplitudes are over the rms of a signal of `snr_db`, and each is off at 0.
    tone: float = 0.0
    pulses: float = 0.0  # of noise
    pulse_length: float = 0.5e-3  # seconds
    pulse_period: float = 10e-3
    iq_gain_db: float = 0.0  # Q over I
    iq_phase_deg: float = 0.0
    clipping: float = 0.0  # of I and of Q

    def __post_init__(self) -> None:
        limits: dict[str, tuple[float, float]] = dict.fromkeys(
            ("loss", "late", "underflow", "host_latency"), (0, 1)
        )
        limits |= {"snr_db": (-100, 100), "imbalance_db": (-100, 100), "ppm": (0, 100), "overflows": (0, 100)}
        limits |= dict.fromkeys(("k_factor", "compression", "tone", "pulses", "clipping"), (0, 100))
        limits |= dict.fromkeys(("delay_spread", "pulse_length"), (0, 1))
        limits |= {"doppler": (0, 2000), "pulse_period": (1e-6, 100), "iq_gain_db": (-20, 20)}
        limits["iq_phase_deg"] = (-90, 90)
        for name, (low, high) in limits.items():
            if not low <= getattr(self, name) <= high:
                raise UserError(f"{name} must be from {low} to {high}, not {getattr(self, name):g}")


class Air:
    """Radios "a", "b" and "relay", each of which hears both others.

    `amplitude` is the rms of a burst at full power and `oversampling` its samples a symbol, which together
    turn an SNR into gains. The same seed and the same bursts give the same samples.
    """

    def __init__(
        self,
        conditions: Conditions,
        sample_rate: float,
        frequency: float,
        amplitude: float,
        oversampling: int,
        rng: np.random.Generator,
    ) -> None:
        if conditions.delay_spread * sample_rate > _LONGEST_SPREAD:
            raise UserError(
                f"delay_spread is in seconds, such as 2e-6, and at this rate at most "
                f"{_LONGEST_SPREAD / sample_rate:g}, not {conditions.delay_spread:g}"
            )
        self.conditions = conditions
        self.steps = 0
        self.sample_rate, self.frequency = sample_rate, frequency
        self._amplitude, self._oversampling = amplitude, oversampling
        self._rng = rng
        self.radios = {}
        for name in RADIOS:
            flaws = replace(Flaws.draw(conditions.ppm, rng), **conditions.flaws.get(name, {}))
            self.radios[name] = Radio(flaws, sample_rate, np.random.default_rng(rng.integers(2**63)))
        delays = {frozenset(pair): rng.uniform(0, 5e-6) for pair in permutations(RADIOS, 2)}
        self._paths = {
            pair: (delays[frozenset(pair)], np.exp(2j * np.pi * rng.random()))
            for pair in permutations(RADIOS, 2)
        }
        self._burst_seed = int(rng.integers(2**63))
        self._fading = {pair: Fading(int(rng.integers(2**63))) for pair in delays}
        self._accepted: dict[str, list[tuple[int, np.ndarray, np.random.Generator]]] = {n: [] for n in RADIOS}

    @property
    def time(self) -> float:
        """Seconds since the start."""
        return self.steps * STEP

    def transmit(
        self, name: str, time: DeviceTime, samples: np.ndarray, step: int | None = None
    ) -> list[str]:
        """Hand a radio a timed burst. Returns UHD's events: "time_error", "underflow" and "burst_ack".

        The burst is the host's answer to the samples of `step`, by default the latest. If it is late, each
        packet that is late is dropped with an event of its own, and the rest are sent. The radio keeps what
        it was given, however far ahead, and whether or not its host still runs.
        """
        radio = self.radios[name]
        start = radio.position_of(time)
        handed_over = (self.steps if step is None else step) * STEP + self.conditions.host_latency
        earliest = max(radio.position_at(max(handed_over, self.time)), radio.busy_until)
        # Each burst has its own generator, so that its fate doesn't depend on when a thread brought it.
        rng = np.random.default_rng([self._burst_seed, RADIOS.index(name), abs(start)])
        late, underflow, share_sent = rng.random(3)
        if late < self.conditions.late:  # by up to twice its length
            earliest = max(earliest, start + 1 + 2 * len(samples) * late / self.conditions.late)
        dropped = math.ceil(np.clip(earliest - start, 0, len(samples)) / PACKET)
        events, start, samples = (
            ["time_error"] * dropped,
            start + dropped * PACKET,
            samples[dropped * PACKET :],
        )
        if not len(samples):
            return events
        runs_dry = underflow < self.conditions.underflow
        if runs_dry:
            samples = samples[: 1 + int(share_sent * len(samples))]
        radio.busy_until = start + len(samples)
        head, samples = radiated(samples, self.sample_rate)
        amplifier = Impairments(compression=self.conditions.compression)
        samples = clip(samples + np.complex64(radio.flaws.lo_leakage))
        if amplifier.compression:
            samples = impair(samples / self._amplitude, amplifier, rng) * np.float32(self._amplitude)
        if len(samples):
            self._accepted[name].append((start + head, samples, rng))
        return [*events, "underflow" if runs_dry else "burst_ack"]

    def advance(self) -> dict[str, Chunk]:
        """Move on by STEP, and return what each radio that is on received."""
        # Bursts wait until here so that the order in which threads handed them over can't matter.
        for name, bursts in self._accepted.items():
            for burst in bursts:
                self._radiate(name, *burst)
            bursts.clear()
        self.steps += 1
        noise = self._oversampling * 10 ** ((self.conditions.level_db - max(self.conditions.snr_db, 0)) / 10)
        chunks = {}
        for name, radio in self.radios.items():
            if self._rng.random() < self.conditions.overflows * STEP:
                radio.overflow(math.ceil(self._rng.uniform(0.001, 0.02) * self.sample_rate))
            if chunk := radio.receive(self.time, noise, partial(self._front_end, radio)):
                chunks[name] = chunk
        return chunks

    def _radiate(self, sender: str, start: int, samples: np.ndarray, rng: np.random.Generator) -> None:
        conditions, source = self.conditions, self.radios[sender]
        leaves = start + source.flaws.tx_latency
        source.sending.append((round(leaves + source.flaws.rx_latency), samples))
        for receiver, radio in self.radios.items():
            if receiver == sender or rng.random() < conditions.loss:
                continue
            delay, echo_phase = self._paths[sender, receiver]
            arrives = radio.position_at(source.air_time_at(leaves) + delay) + radio.flaws.rx_latency
            stretch = radio.true_rate / source.true_rate - 1
            echo = 10 ** (conditions.echo_db / 20) * echo_phase
            faded = self._through_channel(sender, receiver, samples, source.air_time_at(leaves))
            first, burst = resample(faded, arrives, stretch, echo, conditions.echo_delay * self.sample_rate)
            offset = self.carrier_offset(sender, receiver) / self.sample_rate
            burst *= carrier(len(burst), offset, 2 * conditions.linewidth / self.sample_rate, rng)
            burst *= np.float32(10 ** (self._level_db(sender, receiver) / 20) / self._amplitude)
            radio.arriving.append((first, burst))

    def _through_channel(self, sender: str, receiver: str, samples: np.ndarray, time: float) -> np.ndarray:
        given = self.conditions
        if given.doppler or given.delay_spread:
            fading = self._fading[frozenset((sender, receiver))]
            samples = fading.apply(
                samples, time, self.sample_rate, given.doppler, given.delay_spread, given.k_factor
            )
        if given.channel:
            samples = np.asarray(given.channel(sender, receiver, samples.copy(), time), np.complex64)
            if samples.ndim != 1 or not len(samples) or not np.isfinite(samples).all():
                raise UserError(
                    f"the channel from {sender} to {receiver} must return a row of finite samples"
                )
        return samples

    def _front_end(self, radio: Radio, samples: np.ndarray, start: int) -> np.ndarray:
        """Interference and the receiver's distortion, on `radio`'s samples from position `start`."""
        given = self.conditions
        distortion = Impairments(
            iq_gain_db=given.iq_gain_db, iq_phase_deg=given.iq_phase_deg, clipping=given.clipping
        )
        if not (given.tone or given.pulses or distortion != Impairments()):
            return samples
        rms = np.float32(10 ** ((given.level_db + min(given.snr_db, 0)) / 20))
        samples, positions = samples / rms, start + np.arange(len(samples))
        if given.tone:
            samples += np.float32(given.tone) * from_turns(wrapped(_TONE_CYCLES * positions))
        if given.pulses:
            # As with the SNR, the amplitude is that after the matched filter.
            hit = positions / self.sample_rate % given.pulse_period < given.pulse_length
            samples[hit] += complex_noise(int(hit.sum()), self._oversampling * given.pulses**2, radio.rng)
        return impair(samples, distortion, radio.rng) * rms

    def carrier_offset(self, sender: str, receiver: str) -> float:
        """In Hz, as the receiver sees it."""
        ppm = self.radios[sender].flaws.carrier_ppm - self.radios[receiver].flaws.carrier_ppm
        return 1e-6 * ppm * self.frequency

    def _level_db(self, sender: str, receiver: str) -> float:
        imbalance = self.conditions.imbalance_db
        stronger = receiver == "relay" and sender == ("a" if imbalance > 0 else "b")
        return self.conditions.level_db + min(self.conditions.snr_db, 0) + stronger * abs(imbalance)
