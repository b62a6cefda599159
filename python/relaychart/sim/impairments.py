"""What real receivers and bands do to symbols. Amplitudes are relative to source A's.

The command line makes its options from these fields, so this module doesn't import numpy.
"""

import cmath
from dataclasses import dataclass, field
from typing import Any

from relaychart.errors import UserError


def _amount(meaning: str) -> Any:
    return field(default=0.0, metadata={"help": meaning})


@dataclass(frozen=True)
class Impairments:
    """Each is off at 0. They act in this order, on symbols that already hold the noise."""

    interferer: float = _amount("amplitude of an interfering tone")
    impulses: float = _amount("share of the symbols hit by noise 10 dB above source A")
    compression: float = _amount("c in x / (1 + |c x|^4)^(1/4); 1 is severe")
    iq_gain_db: float = _amount("gain of Q over I, in dB")
    iq_phase_deg: float = _amount("skew of Q towards I, in degrees")
    dc_offset: complex = _amount("constant added to each symbol, such as 0.3+0.2j")
    clipping: float = _amount("level at which I and Q are clipped")

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not (cmath.isfinite(value) and abs(value) <= 100):
                raise UserError(f"{name} must be finite and at most 100, not {value}")
            if name in ("interferer", "impulses", "compression", "clipping") and value < 0:
                raise UserError(f"{name} can't be negative, as {value} is")
        if self.impulses > 1:
            raise UserError(f"impulses is a share of the symbols, from 0 to 1, not {self.impulses}")
