"""Bursts in, LLRs and a report out: the demapper without GNU Radio."""

import time
from collections import OrderedDict
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from relaychart.errors import UserError
from relaychart.relay.methods import Burst, Learned, make_method
from relaychart.relay.model import Channel, check_burst
from relaychart.relay.paper import Schedule

MIN_PILOTS_A_CLASS = 2
OUTLIER_RATIO = 100.0  # a symbol this many times the usual pilot is a fault, not noise
LEVEL_RANGE = (1e-15, 1e15)  # where float32 can square a symbol
CONFIRMABLE_SYMBOLS = 2**20  # how long confirmed bits may take to come back


class Receiver:
    """Demaps bursts of `len(pilots_a)` pilots and `payload_len` payload symbols with one of `METHODS`."""

    def __init__(
        self,
        pilots_a: ArrayLike,
        pilots_b: ArrayLike,
        payload_len: int,
        method: str = "ann",
        schedule: Schedule | None = None,
        seed: int = 0,
    ) -> None:
        self.method = make_method(method, schedule or Schedule(), np.random.default_rng(seed))
        self._bits_a, self._bits_b = check_burst(pilots_a, pilots_b, payload_len)
        if not _separate(self._bits_a, self._bits_b):
            raise UserError(
                f"these pilots can't tell the two sources apart: A's and B's bits must agree in at least "
                f"{MIN_PILOTS_A_CLASS} places and differ in at least {MIN_PILOTS_A_CLASS}"
            )
        self.pilot_len, self.payload_len = len(self._bits_a), int(payload_len)
        self.learning = True
        self.bursts = self.damaged_bursts = 0
        self._recent: OrderedDict[int, tuple[np.ndarray, Channel]] = OrderedDict()

    def demap(
        self, symbols: np.ndarray, true_channel: Channel | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """`payload_len` LLRs for one burst, which may be cut short, and its report.

        A missing, silent or non-finite symbol gets an LLR of 0, and a burst with one is not trained on.
        """
        symbols = np.asarray(symbols, np.complex64)
        if symbols.ndim != 1 or len(symbols) > self.pilot_len + self.payload_len:
            raise UserError(
                f"a burst is up to {self.pilot_len + self.payload_len} symbols, not {symbols.shape}"
            )
        known = _known(symbols, self.pilot_len)
        pilots, payload = known[: self.pilot_len].nonzero()[0], known[self.pilot_len :].nonzero()[0]
        burst = Burst(
            symbols[pilots],
            self._bits_a[pilots],
            self._bits_b[pilots],
            symbols[self.pilot_len :][payload],
            true_channel,
        )
        usable = _separate(burst.bits_a, burst.bits_b) and self.method.estimate(burst)
        whole = usable and len(pilots) + len(payload) == self.pilot_len + self.payload_len
        report: dict[str, Any] = {"burst": self.bursts, "damaged": not whole}
        llr = np.zeros(self.payload_len, np.float32)
        if usable:
            report |= self._train(burst) if whole and self.learning else {"training_time": 0.0}
            # The pilots are demapped too, to count their errors.
            demapped = self.method.demap(np.concatenate([burst.pilots, burst.payload]))
            llr[payload] = demapped[len(pilots) :]
            report |= self._describe(burst, demapped[: len(pilots)])
        self.bursts += 1
        self.damaged_bursts += not whole
        return llr, report

    def confirm(self, burst: int, xor_bits: np.ndarray, start: int = 0) -> bool:
        """Takes the true XOR bits of a burst's payload, from symbol `start` on, as further labels.

        Returns False where they are of no use: the method doesn't learn from them, or the burst was
        damaged or is too old.
        """
        if not (0 <= start < start + len(xor_bits) <= self.payload_len and np.isin(xor_bits, (0, 1)).all()):
            raise UserError(
                f"confirmed bits must be 0 or 1, one a byte, within the {self.payload_len} of a payload"
            )
        if not (self.learning and isinstance(self.method, Learned) and burst in self._recent):
            return False
        payload, channel = self._recent[burst]
        self.method.learner.remember_xor(payload[start : start + len(xor_bits)], channel, xor_bits)
        return True

    def _train(self, burst: Burst) -> dict[str, Any]:
        if isinstance(self.method, Learned):
            self._recent[self.bursts] = burst.payload, self.method.channel
            if len(self._recent) > max(4, CONFIRMABLE_SYMBOLS // (self.pilot_len + self.payload_len)):
                self._recent.popitem(last=False)
        began = time.perf_counter()
        return self.method.train(burst) | {"training_time": time.perf_counter() - began}

    def _describe(self, burst: Burst, pilot_llr: np.ndarray) -> dict[str, Any]:
        gain_a, gain_b, noise = self.method.channel
        power_a = max(abs(gain_a) ** 2, 1e-10 * noise)
        return {
            "snr_db": float(10 * np.log10(power_a / noise)),
            "gain": float(abs(gain_b) / power_a**0.5),
            "phase_deg": float(np.angle(gain_b * gain_a.conjugate(), deg=True)),
            "pilot_errors": int(np.count_nonzero((pilot_llr > 0) != (burst.bits_a ^ burst.bits_b))),
        } | ({"network": self.method.learner.used_network} if isinstance(self.method, Learned) else {})


def _separate(bits_a: np.ndarray, bits_b: np.ndarray) -> bool:
    differing = int(np.count_nonzero(bits_a ^ bits_b))
    return min(differing, len(bits_a) - differing) >= MIN_PILOTS_A_CLASS


def _known(symbols: np.ndarray, pilot_len: int) -> np.ndarray:
    """Which symbols are measurements."""
    size = np.abs(symbols)
    pilots = np.sort(size[:pilot_len][np.isfinite(size[:pilot_len])])
    usual = pilots[3 * len(pilots) // 4] if len(pilots) else 0
    if not LEVEL_RANGE[0] < usual < LEVEL_RANGE[1]:
        return np.zeros(len(symbols), bool)
    known = size < OUTLIER_RATIO * usual
    # Sources can cancel exactly, without noise. If no pilot did, a zero is a radio's silence.
    return known & (size > 0) if pilots[0] > 0 else known
