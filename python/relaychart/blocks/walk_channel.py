"""The air between a transmitter on a ray-traced walk and a receiving array."""

import math

import numpy as np

from relaychart.blocks import keys
from relaychart.blocks.base import Block
from relaychart.blocks.framing import Framer
from relaychart.blocks.messages import to_time_tag
from relaychart.dsp.radio_time import from_device_time, to_device_time
from relaychart.errors import UserError
from relaychart.files.outputs import StrPath
from relaychart.sim.air_radio import radiated
from relaychart.sim.walk import Walk, load_walk
from relaychart.sim.walk_air import MARGIN, WalkAir


class walk_channel(Block):
    """Timed bursts in; out, one stream an antenna, as from a multi-channel USRP.

    The silence between bursts is skipped, and an rx_time tag marks each jump. The walker sets off with
    the first burst and turns round at each end. `snr_db` is a sample's, and `offset_hz` the carrier's.
    Without a `shared_clock`, each burst arrives a random fraction of a sample off its time. The transmitter's
    clock runs `ppm` fast, as that of a GPSDO with no fix may by 0.01. `tone` is an interferer's amplitude,
    over the rms of a burst. As from a USRP, the head and the tail of each burst are not sent.
    """

    def __init__(
        self,
        walk: StrPath | Walk = "square",
        rows: int = 1,
        columns: int = 4,
        sample_rate: float = 10e6,
        snr_db: float = 14.0,
        offset_hz: float = 5e3,
        seed: int = 0,
        shared_clock: bool = True,
        ppm: float = 0.0,
        tone: float = 0.0,
    ) -> None:
        self.walk = walk if isinstance(walk, Walk) else load_walk(walk)
        if not abs(ppm) <= 100:
            raise UserError(f"ppm must be from -100 to 100, not {ppm:g}")
        self._sample_rate, self._clock_error = sample_rate, 1e-6 * ppm
        self._air = WalkAir(
            self.walk,
            rows,
            columns,
            sample_rate,
            snr_db,
            offset_hz,
            np.random.default_rng(seed),
            shared_clock,
            tone,
        )
        super().__init__("walk_channel", [np.complex64], [np.complex64] * (rows * columns))

    def on_start(self) -> None:
        self._first: int | None = None  # the first burst's start, in samples of the radio's clock
        self._framer = Framer()

    def on_gap(self) -> None:
        self._framer.cut()

    def process(self, samples: np.ndarray) -> None:
        for _, (burst, sent_at) in self._framer.timed_bursts(self, samples):
            start, _ = from_device_time(sent_at, self._sample_rate)
            self._first = start if self._first is None else self._first
            step = round((start - self._first) / self._sample_rate * self.walk.rate)
            late = -self._clock_error * (start - self._first)
            head, sent = radiated(burst, self._sample_rate)
            heard = self._air.propagate(sent, step, late % 1)
            start += head + math.floor(late)
            skipped = max(MARGIN - start, 0)  # the radio's clock has no time before zero
            time = to_device_time(start - MARGIN + skipped, self._sample_rate)
            self.emit(*heard[:, skipped:], tags=[(0, keys.RX_TIME, to_time_tag(time))])
        if self._first is None and self._framer.skipped:
            raise UserError("walk_channel takes timed bursts: set `timed` in the sounding source")
