"""The air that three simulated radios share. Its clock moves only when `advance` is called."""

import math
from dataclasses import dataclass, field, replace
from itertools import permutations
from typing import Any

import numpy as np

from relaychart.errors import UserError
from relaychart.sim.air_path import carrier, resample
from relaychart.sim.air_radio import Chunk, DeviceTime, Flaws, Radio, clip

RADIOS = ("a", "b", "relay")
STEP = 0.01  # seconds a call of `advance`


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

    def __post_init__(self) -> None:
        limits = dict.fromkeys(("loss", "late", "underflow", "host_latency"), (0, 1))
        limits |= {"snr_db": (-100, 100), "imbalance_db": (-100, 100), "ppm": (0, 100), "overflows": (0, 100)}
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
        self._accepted: dict[str, list[tuple[int, np.ndarray, np.random.Generator]]] = {n: [] for n in RADIOS}

    @property
    def time(self) -> float:
        """Seconds since the start."""
        return self.steps * STEP

    def transmit(self, name: str, time: DeviceTime, samples: np.ndarray, step: int | None = None) -> str:
        """Hand a radio a timed burst. Returns UHD's event: "burst_ack", "time_error" or "underflow".

        The burst is the host's answer to the samples of `step`, by default the latest.
        """
        radio = self.radios[name]
        start = radio.position_of(time)
        handed_over = (self.steps if step is None else step) * STEP + self.conditions.host_latency
        earliest = max(radio.position_at(max(handed_over, self.time)), radio.busy_until)
        # Each burst has its own generator, so that its fate doesn't depend on when a thread brought it.
        rng = np.random.default_rng([self._burst_seed, RADIOS.index(name), abs(start)])
        late, underflow, share_sent = rng.random(3)
        if start < earliest or late < self.conditions.late:
            return "time_error"
        event = "burst_ack"
        if underflow < self.conditions.underflow:
            event, samples = "underflow", samples[: 1 + int(share_sent * len(samples))]
        radio.busy_until = start + len(samples)
        self._accepted[name].append((start, clip(samples + np.complex64(radio.flaws.lo_leakage)), rng))
        return event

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
            if chunk := radio.receive(self.time, noise):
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
            first, burst = resample(samples, arrives, stretch, echo, conditions.echo_delay * self.sample_rate)
            offset = self.carrier_offset(sender, receiver) / self.sample_rate
            burst *= carrier(len(burst), offset, 2 * conditions.linewidth / self.sample_rate, rng)
            burst *= np.float32(10 ** (self._level_db(sender, receiver) / 20) / self._amplitude)
            radio.arriving.append((first, burst))

    def carrier_offset(self, sender: str, receiver: str) -> float:
        """In Hz, as the receiver sees it."""
        ppm = self.radios[sender].flaws.carrier_ppm - self.radios[receiver].flaws.carrier_ppm
        return 1e-6 * ppm * self.frequency

    def _level_db(self, sender: str, receiver: str) -> float:
        imbalance = self.conditions.imbalance_db
        stronger = receiver == "relay" and sender == ("a" if imbalance > 0 else "b")
        return self.conditions.level_db + min(self.conditions.snr_db, 0) + stronger * abs(imbalance)
