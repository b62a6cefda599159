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
from relaychart.blocks.burst_cutter import BurstCutter
from relaychart.blocks.framing import Frame
from relaychart.blocks.messages import BadMessage, Pmt, field, from_pdu, from_pmt
from relaychart.blocks.tag_advice import TagAdvice
from relaychart.blocks.timebase import Timebase
from relaychart.errors import UserError
from relaychart.files.outputs import StrPath
from relaychart.relay.demappers import Demapper
from relaychart.relay.demappers.schedule import PROCEDURES, Schedule
from relaychart.relay.model import Channel
from relaychart.relay.receiver import Receiver
from relaychart.relay.regions import snapshot
from relaychart.relay.saved_state import SavedState

SAVE_SECONDS = 30.0
VIEW_SECONDS = 0.1
MAX_TAG_OFFSET = 2**22


class relay_demapper(Block):
    """Complex symbols in, a float LLR for each bit of each payload symbol's XOR out; positive means 1.

    A burst's first pilot comes `tag_offset` symbols after a `tag_key` tag, and `payload_len` symbols follow
    the last one. Every burst gives all its LLRs, zero where nothing is known, and a `report` message.
    `method` is a name, a `Demapper`, or "module:Class". docs/blocks.md lists the messages.
    """

    def __init__(
        self,
        pilots_a: ArrayLike,
        pilots_b: ArrayLike,
        payload_len: int,
        method: str | Demapper = "ann",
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
        modulation: str = "bpsk",
        network_map: str = "xor",
        tag_key: str = keys.PILOT_BURST,
        tag_offset: int = 0,
    ) -> None:
        schedule = Schedule(period, long_epochs, short_epochs, long_rate, short_rate)
        receiver = Receiver(pilots_a, pilots_b, payload_len, method, schedule, seed, modulation, network_map)
        if not (abs(tag_offset) <= MAX_TAG_OFFSET and tag_offset == int(tag_offset)):
            raise UserError(
                f"tag_offset is a whole number of symbols within ±{MAX_TAG_OFFSET:,}, not {tag_offset}"
            )
        super().__init__("relay_demapper", [np.complex64], [np.float32])
        self.receiver, self._symbol_rate = receiver, symbol_rate
        self._tag_key, self._tag_offset = tag_key, int(tag_offset)
        self._adaptive = network_map == "adaptive"
        self._lock = threading.RLock()  # callbacks come from other threads
        self.set_learning(learning)
        self._state = SavedState(receiver.runner, state_path, existing) if state_path else None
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
            self.receiver.runner.reset()

    def save(self, path: StrPath) -> None:
        with self._lock:
            if self._state and self._state.is_at(path):
                self._state.save()
            else:
                self.receiver.runner.save(path)

    def load(self, path: StrPath) -> None:
        with self._lock:
            self.receiver.runner.load(path)

    def on_start(self) -> None:
        pilots, payload = self.receiver.pilot_len, self.receiver.payload_len
        self.framer = BurstCutter(pilots + payload, pilots, self._tag_offset, self.receiver.pilot_share)
        self._advice = TagAdvice(self.receiver, self._tag_key, self._tag_offset)
        self._timebase = Timebase(self._symbol_rate)
        self._saved_at, self._viewed_at = time.monotonic(), -np.inf

    def process(self, symbols: np.ndarray) -> None:
        if self._advice.wants_keys:
            self._advice.saw_stream(len(symbols), self.tag_keys())
        starts, times = dict(self.tags(self._tag_key)), dict(self.tags(keys.RX_TIME))
        rates = {} if self._symbol_rate else dict(self.tags(keys.RX_RATE))
        for first, last in pairwise(sorted({0, *starts, *times, *rates, len(symbols)})):
            if self._timebase.update(self.offset + first, times.get(first), rates.get(first)):
                self._demap(self.framer.cut())
            if first in starts:
                self.framer.mark(
                    (starts[first], self._timebase.seconds(self.offset + first + self._tag_offset))
                )
            self._demap(self.framer.push(symbols[first:last]))
        if time.monotonic() > self._saved_at + SAVE_SECONDS:
            self._save_progress()

    def on_gap(self) -> None:
        self.framer.cut()
        self._timebase.forget()

    def finish(self) -> None:
        self._demap(self.framer.cut())

    def on_stop(self) -> None:
        self._advice.stream_ended()
        self._save_progress()

    def _demap(self, frames: list[Frame]) -> None:
        for symbols, (tag, seconds) in frames:
            with self._lock:
                llr, report = self.receiver.demap(symbols, self._true_channel(tag))
                if not report["damaged"]:
                    self._show(report)
            self._advice.saw_burst(symbols)
            tags = [(0, keys.PAYLOAD, report["burst"])]
            if self._adaptive:
                tags.append((0, keys.NETWORK_MAP, report["network_map"]))
            self.emit(llr, tags=tags)
            self.publish("report", report if seconds is None else report | {"time": seconds})

    def _show(self, report: dict[str, Any]) -> None:
        if self.subscribed("view") and time.monotonic() > self._viewed_at + VIEW_SECONDS:
            assert self.receiver.last_burst
            self.publish("view", report | snapshot(self.receiver.rule, self.receiver.last_burst))
            self._viewed_at = time.monotonic()

    def _true_channel(self, tag: Pmt) -> Channel | None:
        if self.receiver.runner.demapper.gains not in ("true", "best") or field(tag, "noise") is None:
            return None
        told = from_pmt(tag)
        channel = Channel(told["gain_a"], told["gain_b"], told["noise"])
        length = self.receiver.pilot_len + self.receiver.payload_len
        return channel.turning(told.get("cfo_a", 0), told.get("cfo_b", 0), length)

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
