"""The relay paper's channel, burst by burst, with the impairments of a real receiver on request."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from relaychart.errors import UserError
from relaychart.relay.constellation import BPSK, Constellation
from relaychart.relay.maps import mapped
from relaychart.relay.model import Channel, check_burst
from relaychart.sim.distortion import complex_noise, impair
from relaychart.sim.impairments import Impairments


@dataclass(frozen=True)
class Conditions:
    snr_db: float = 8.0  # source A's power over the total complex noise power
    gain: float = 1.0  # |h|
    drift_deg: float = 4.5  # of the phase of h, from one burst to the next
    impairments: Impairments = field(default_factory=Impairments)
    cfo_a: float = 0.0  # cycles a symbol, within each burst
    cfo_b: float = 0.0

    def __post_init__(self) -> None:
        if not -50 <= self.snr_db <= 100:
            raise UserError(f"the SNR must be between -50 and 100 dB, not {self.snr_db}")
        if not 0 <= self.gain <= 100:
            raise UserError(f"the relative gain must be between 0 and 100, not {self.gain}")
        if not np.isfinite(self.drift_deg):
            raise UserError(f"the drift must be finite, not {self.drift_deg}")
        for cfo in (self.cfo_a, self.cfo_b):
            if not abs(cfo) <= 0.5:
                raise UserError(f"a CFO is in cycles a symbol (Hz over Bd), from -0.5 to 0.5, not {cfo}")


class SimulatedBurst(NamedTuple):
    symbols: np.ndarray  # pilots, then payload
    pairs: np.ndarray  # that the payload sent
    channel: Channel
    cfo: tuple[float, float]
    constellation: Constellation

    def bits(self, of: str = "xor") -> np.ndarray:
        """The payload's true bits under one of the `maps`."""
        return self.constellation.bits_of(mapped(self.constellation, of)[self.pairs])


def superpose(
    a: np.ndarray,
    b: np.ndarray,
    channel: Channel,
    rng: np.random.Generator,
    constellation: Constellation = BPSK,
) -> np.ndarray:
    """Equation (1): the complex64 symbols that the relay receives when the sources send these numbers."""
    clean = channel.gain_a * constellation.points[a] + channel.gain_b * constellation.points[b]
    return (clean + complex_noise(len(a), channel.noise, rng)).astype(np.complex64, copy=False)


class RelayChannel:
    """The bits and noise depend on the seed alone, so methods and impairments are compared on equal terms."""

    def __init__(
        self,
        pilots_a: ArrayLike,
        pilots_b: ArrayLike,
        payload_len: int,
        conditions: Conditions,
        seed: int = 0,
        modulation: str = "bpsk",
    ) -> None:
        self.constellation = Constellation.named(modulation)
        self._pilots = check_burst(pilots_a, pilots_b, payload_len, self.constellation)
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
        payload = self._bits.integers(0, self.constellation.size, (2, self._payload_len), np.uint8)
        a, b = np.concatenate([self._pilots, payload], axis=1)
        channel = channel.turning(now.cfo_a, now.cfo_b, len(a))
        symbols = impair(
            superpose(a, b, channel, self._noise, self.constellation), now.impairments, self._faults
        )
        return SimulatedBurst(
            symbols, self.constellation.pair(*payload), channel, (now.cfo_a, now.cfo_b), self.constellation
        )
