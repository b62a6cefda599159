"""What a simulated array hears while a walker answers its beacon."""

import numpy as np

from relaychart.blocks import keys
from relaychart.blocks.base import Block
from relaychart.blocks.messages import to_time_tag
from relaychart.errors import UserError
from relaychart.files.outputs import StrPath
from relaychart.sim.walk import Walk, load_walk
from relaychart.sounding.burst import Sounding
from relaychart.sounding.simulation import RoundTrip, Unkindness


class round_trip_source(Block):
    """One stream an antenna, as from `walk_channel`, for `count` beacons or for ever if that is 0.

    A round trip is a loop, which GNU Radio can't connect, so both radios, the beacon and the walker are in
    here. Beacons leave at the walk's rate. `Unkindness` explains `ppm`, `wander` and `loss`.
    """

    def __init__(
        self,
        walk: StrPath | Walk = "square",
        rows: int = 1,
        columns: int = 4,
        subcarriers: int = 64,
        sample_rate: float = 10e6,
        snr_db: float = 14.0,
        ppm: float = Unkindness.ppm,
        wander: float = Unkindness.wander,
        loss: float = Unkindness.loss,
        tone: float = 0.0,
        count: int = 0,
        seed: int = 0,
    ) -> None:
        if count < 0:
            raise UserError(f"count can't be negative, and is {count}")
        self.walk = walk if isinstance(walk, Walk) else load_walk(walk)
        self._simulate = lambda: RoundTrip(
            self.walk,
            (rows, columns),
            Sounding(subcarriers),
            sample_rate,
            snr_db,
            tone,
            Unkindness(ppm, wander, loss),
            np.random.default_rng(seed),
        ).heard_by_the_array(count or None)
        self._chunks = self._simulate()  # Wrong settings are refused now.
        super().__init__("round_trip_source", out_sig=[np.complex64] * (rows * columns))

    def on_start(self) -> None:
        self._chunks = self._simulate()

    def generate(self, wanted: int) -> bool:
        if chunk := next(self._chunks, None):
            assert chunk.time
            self.emit(*chunk.samples, tags=[(0, keys.RX_TIME, to_time_tag(chunk.time))])
        return chunk is not None
