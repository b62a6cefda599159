"""Simulated CSI along a ray-traced walk."""

import numpy as np

from relaychart.blocks import keys
from relaychart.blocks.base import Block
from relaychart.blocks.messages import to_time
from relaychart.files.outputs import StrPath
from relaychart.sim.walk import Walk, load_walk, measure

_MOST_AT_ONCE = 64  # so that a change of SNR shows soon


class walk_source(Block):
    """One vector of rows * columns * subcarriers for each position of `walk`, each with an rx_time tag.

    An optional second output has the true (x, y) in metres. With `repeat`, the walker turns round
    at each end and the clock runs on. The other parameters are those of `sim.walk.measure`.
    """

    def __init__(
        self,
        walk: StrPath | Walk = "square",
        rows: int = 8,
        columns: int = 8,
        subcarriers: int = 16,
        bandwidth: float = 20e6,
        snr_db: float = 20.0,
        jitter_ns: float = 0.0,
        seed: int = 0,
        repeat: bool = False,
    ) -> None:
        self.walk = walk if isinstance(walk, Walk) else load_walk(walk)
        self._array = (rows, columns, subcarriers, bandwidth)
        self._jitter_ns, self._seed, self._repeat = jitter_ns, seed, repeat
        self.set_snr_db(snr_db)
        outputs = [(np.complex64, (rows * columns * subcarriers,)), (np.float32, (2,))]
        super().__init__("walk_source", out_sig=outputs)

    def set_snr_db(self, snr_db: float) -> None:
        measure(self.walk[:0], *self._array, snr_db, self._jitter_ns)  # refuses bad settings now, not later
        self._snr_db = snr_db

    def on_start(self) -> None:
        self._rng = np.random.default_rng(self._seed)

    def generate(self, wanted: int) -> bool:
        stop = self.emitted + min(wanted, _MOST_AT_ONCE)
        part = self.walk.there_and_back(
            np.arange(self.emitted, stop if self._repeat else min(stop, len(self.walk)))
        )
        csi = measure(part, *self._array, self._snr_db, self._jitter_ns, self._rng)
        tags = [(row, keys.RX_TIME, to_time(time)) for row, time in enumerate(part.t.tolist())]
        self.emit(csi.reshape(len(part), -1), part.pos, tags=tags)
        return self._repeat or self.emitted < len(self.walk)
