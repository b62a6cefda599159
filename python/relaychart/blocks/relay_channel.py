"""The simulated two-source channel as a block."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from relaychart.blocks import keys
from relaychart.blocks.base import Block
from relaychart.errors import UserError
from relaychart.relay import maps
from relaychart.relay.simulation import Conditions, RelayChannel
from relaychart.sim.impairments import Impairments

CHUNK_SYMBOLS = 16_384  # small enough that a slider acts at once


class relay_channel(Block):
    """Bursts of x = sA + h·sB + w on the first output, and each payload's true XOR bits on the second.

    The third has the bits under the rotated map, or for BPSK the XOR again. The `pilot_burst` tag on a
    burst's first pilot holds its true channel. The CFOs are in cycles a symbol. `bursts=0` never ends.
    """

    def __init__(
        self,
        pilots_a: ArrayLike,
        pilots_b: ArrayLike,
        payload_len: int,
        snr_db: float = Conditions.snr_db,
        gain: float = Conditions.gain,
        drift_deg: float = Conditions.drift_deg,
        interferer: float = 0.0,
        impulses: float = 0.0,
        compression: float = 0.0,
        iq_gain_db: float = 0.0,
        iq_phase_deg: float = 0.0,
        dc_offset: complex = 0.0,
        clipping: float = 0.0,
        bursts: int = 0,
        seed: int = 0,
        modulation: str = "bpsk",
        cfo_a: float = 0.0,
        cfo_b: float = 0.0,
    ) -> None:
        impairments = Impairments(
            interferer, impulses, compression, iq_gain_db, iq_phase_deg, dc_offset, clipping
        )
        conditions = Conditions(snr_db, gain, drift_deg, impairments, cfo_a, cfo_b)
        channel = RelayChannel(pilots_a, pilots_b, payload_len, conditions, seed, modulation)
        if bursts < 0:
            raise UserError(f"the number of bursts can't be negative, as {bursts} is")
        super().__init__("relay_channel", [], [np.complex64, np.uint8, np.uint8])
        self._channel, self._bursts = channel, bursts
        self.set_max_noutput_items(CHUNK_SYMBOLS)
        self.set_min_output_buffer(0, 3 * CHUNK_SYMBOLS)
        # The bits wait here until their LLRs come, so a smaller buffer than a burst would deadlock.
        for port in (1, 2):
            self.set_min_output_buffer(port, channel.constellation.bits * max(1 << 21, 4 * int(payload_len)))

    def set_conditions(self, snr_db: float, gain: float, drift_deg: float) -> None:
        """Takes effect from the next burst."""
        self._channel.conditions = replace(
            self._channel.conditions, snr_db=snr_db, gain=gain, drift_deg=drift_deg
        )

    def set_cfos(self, cfo_a: float, cfo_b: float) -> None:
        """Takes effect from the next burst."""
        self._channel.conditions = replace(self._channel.conditions, cfo_a=cfo_a, cfo_b=cfo_b)

    def set_impairments(self, *amounts: Any, **named: Any) -> None:
        """Takes the arguments of `Impairments`, and effect from the next burst. Those left out are off."""
        self._channel.conditions = replace(
            self._channel.conditions, impairments=Impairments(*amounts, **named)
        )

    def on_start(self) -> None:
        self._made = 0

    def generate(self, wanted: int) -> bool:
        enough = self.emitted + wanted
        while self.emitted < enough:
            burst = self._channel.burst()
            truth = burst.channel.at(0)._asdict() | dict(zip(("cfo_a", "cfo_b"), burst.cfo, strict=True))
            other_map = maps.choices(burst.constellation, "adaptive")[-1]
            self.emit(burst.symbols, burst.bits(), burst.bits(other_map), tags=[(0, keys.PILOT_BURST, truth)])
            self._made += 1
            if self._made == self._bursts:
                return False
        return True
