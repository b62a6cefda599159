"""The relay's demapper as a block."""

import threading
import time
from itertools import pairwise
from typing import Any

import numpy as np
import pmt
from numpy.typing import ArrayLike

from relaychart.blocks import keys
from relaychart.blocks.base import Block
from relaychart.blocks.framing import Frame, Framer
from relaychart.blocks.messages import BadMessage, Pmt, field, from_pdu, from_pmt
from relaychart.blocks.timebase import Timebase
from relaychart.errors import UserError
from relaychart.files.outputs import StrPath
from relaychart.relay.learner import Learner
from relaychart.relay.methods import Learned
from relaychart.relay.model import Channel
from relaychart.relay.paper import PROCEDURES, Schedule
from relaychart.relay.receiver import Receiver
from relaychart.relay.regions import snapshot
from relaychart.relay.saved_state import SavedState

SAVE_SECONDS = 30.0
VIEW_SECONDS = 0.1


class relay_demapper(Block):
    """Complex symbols in, one float LLR of the XOR bit a payload symbol out; positive means 1.

    A `pilot_burst` tag marks a burst's first pilot, and `payload_len` symbols follow the last one. Every
    burst gives `payload_len` LLRs, zero where nothing is known, and a `report` message. docs/blocks.md
    lists the messages.
    """

    def __init__(
        self,
        pilots_a: ArrayLike,
        pilots_b: ArrayLike,
        payload_len: int,
        method: str = "ann",
        learning: bool = True,
        state_path: StrPath | None = None,
        existing: str = "refuse",
        period: int = Schedule.period,
        long_epochs: int = Schedule.long_epochs,
        short_epochs: int = Schedule.short_epochs,
        long_rate: float = Schedule.long_rate,
        short_rate: float = Schedule.short_rate,
        symbol_rate: float = 0.0,
        seed: int = 0,
    ) -> None:
        schedule = Schedule(period, long_epochs, short_epochs, long_rate, short_rate)
        receiver = Receiver(pilots_a, pilots_b, payload_len, method, schedule, seed)
        super().__init__("relay_demapper", [np.complex64], [np.float32])
        self.receiver, self._symbol_rate = receiver, symbol_rate
        self._lock = threading.RLock()  # callbacks come from other threads
        self.set_learning(learning)
        self._state = SavedState(self._learner(), state_path, existing) if state_path else None
        if method in PROCEDURES:
            # Their training is slow, and a block can only be stopped between chunks.
            self.set_max_noutput_items(2048)
        self.offer("report")
        self.offer("view")
        self.listen("confirmed", self._confirm)
        self.listen("control", self._control)

    def set_learning(self, learning: bool) -> None:
        """Freezes the network, or lets it learn again. The channel is still estimated for each burst."""
        self.receiver.learning = bool(learning)

    def reset(self) -> None:
        """Forgets all that was learned."""
        with self._lock:
            self.receiver.method.reset()

    def save(self, path: StrPath) -> None:
        with self._lock:
            if self._state and self._state.is_at(path):
                self._state.save()
            else:
                self._learner().save(path)

    def load(self, path: StrPath) -> None:
        with self._lock:
            self._learner().load(path)

    def on_start(self) -> None:
        self.framer = Framer()
        self._timebase = Timebase(self._symbol_rate)
        self._saved_at, self._viewed_at = time.monotonic(), -np.inf

    def process(self, symbols: np.ndarray) -> None:
        starts, times = dict(self.tags(keys.PILOT_BURST)), dict(self.tags(keys.RX_TIME))
        rates = {} if self._symbol_rate else dict(self.tags(keys.RX_RATE))
        for first, last in pairwise(sorted({0, *starts, *times, *rates, len(symbols)})):
            if self._timebase.update(self.offset + first, times.get(first), rates.get(first)):
                self._demap(self.framer.cut())
            if first in starts:
                label = starts[first], self._timebase.seconds(self.offset + first)
                self._demap(self.framer.begin(self.receiver.pilot_len + self.receiver.payload_len, label))
            self._demap(self.framer.push(symbols[first:last]))
        if time.monotonic() > self._saved_at + SAVE_SECONDS:
            self._save_progress()

    def on_gap(self) -> None:
        self.framer.cut()
        self._timebase.forget()

    def finish(self) -> None:
        self._demap(self.framer.cut())

    def on_stop(self) -> None:
        self._save_progress()

    def _demap(self, frames: list[Frame]) -> None:
        for symbols, (tag, seconds) in frames:
            with self._lock:
                llr, report = self.receiver.demap(symbols, self._true_channel(tag))
                if (
                    not report["damaged"]
                    and self.subscribed("view")
                    and time.monotonic() > self._viewed_at + VIEW_SECONDS
                ):
                    self.publish(
                        "view", report | snapshot(self.receiver.method, symbols[self.receiver.pilot_len :])
                    )
                    self._viewed_at = time.monotonic()
            self.emit(llr, tags=[(0, keys.PAYLOAD, report["burst"])])
            self.publish("report", report if seconds is None else report | {"time": seconds})

    def _true_channel(self, tag: Pmt) -> Channel | None:
        if not self.receiver.method.needs_true_channel or field(tag, "noise") is None:
            return None
        return Channel(**from_pmt(tag))

    def _confirm(self, message: Pmt) -> None:
        meta, bits = from_pdu(message)
        burst, start = _whole_number(meta, "burst"), _whole_number(meta, "start", default=0)
        try:
            with self._lock:
                self.receiver.confirm(burst, bits, start)
        except UserError as error:
            raise BadMessage(str(error)) from error

    def _control(self, message: Pmt) -> None:
        match str(pmt.cdr(message) if pmt.is_pair(message) else message):
            case "freeze":
                self.set_learning(False)
            case "learn":
                self.set_learning(True)
            case "reset":
                self.reset()
            case _:
                raise BadMessage("the commands are freeze, learn and reset")

    def _learner(self) -> Learner:
        if not isinstance(self.receiver.method, Learned):
            raise UserError('only method="ann" has a learned state to save or load')
        return self.receiver.method.learner

    def _save_progress(self) -> None:
        if self._state:
            with self._lock:
                self._state.update()
        self._saved_at = time.monotonic()


def _whole_number(meta: Pmt, key: str, default: int | None = None) -> int:
    value: Any = field(meta, key)
    number = default if value is None else from_pmt(value)
    if not isinstance(number, int):
        raise BadMessage(f"confirmed bits need a whole number under '{key}' in their metadata")
    return number
