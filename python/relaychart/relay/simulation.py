"""The relay paper's channel, burst by burst, with the impairments of a real receiver on request."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from relaychart.errors import UserError
from relaychart.relay.model import Channel, check_burst, superpose
from relaychart.sim.distortion import impair
from relaychart.sim.impairments import Impairments


@dataclass(frozen=True)
class Conditions:
    snr_db: float = 8.0  # source A's power over the total complex noise power
    gain: float = 1.0  # |h|
    drift_deg: float = 4.5  # of the phase of h, from one burst to the next
    impairments: Impairments = field(default_factory=Impairments)

    def __post_init__(self) -> None:
        if not -50 <= self.snr_db <= 100:
            raise UserError(f"the SNR must be between -50 and 100 dB, not {self.snr_db}")
        if not 0 <= self.gain <= 100:
            raise UserError(f"the relative gain must be between 0 and 100, not {self.gain}")
        if not np.isfinite(self.drift_deg):
            raise UserError(f"the drift must be finite, not {self.drift_deg}")


class SimulatedBurst(NamedTuple):
    symbols: np.ndarray  # pilots, then payload
    xor_bits: np.ndarray  # of the payload
    channel: Channel


class RelayChannel:
    """The bits and noise depend on the seed alone, so methods and impairments are compared on equal terms."""

    def __init__(
        self,
        pilots_a: ArrayLike,
        pilots_b: ArrayLike,
        payload_len: int,
        conditions: Conditions,
        seed: int = 0,
    ) -> None:
        self._pilots = check_burst(pilots_a, pilots_b, payload_len)
        self._payload_len = int(payload_len)
        self.conditions = conditions
        self.phase_deg = 0.0
        self._bits, self._noise, self._faults = map(
            np.random.default_rng, np.random.SeedSequence(seed).spawn(3)
        )

    def burst(self) -> SimulatedBurst:
        now = self.conditions
        channel = Channel.of_paper(now.gain * np.exp(1j * np.deg2rad(self.phase_deg)), now.snr_db)
        self.phase_deg = (self.phase_deg + now.drift_deg) % 360
        payload = self._bits.integers(0, 2, (2, self._payload_len), np.uint8)
        bits_a, bits_b = map(np.concatenate, zip(self._pilots, payload, strict=True))
        symbols = impair(superpose(bits_a, bits_b, channel, self._noise), now.impairments, self._faults)
        return SimulatedBurst(symbols, payload[0] ^ payload[1], channel)
