"""Simulated CSI along a ray-traced outdoor walk, or a walk through an indoor site."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np

from relaychart.blocks import keys
from relaychart.blocks.base import Block
from relaychart.blocks.messages import to_time
from relaychart.errors import UserError
from relaychart.files.outputs import StrPath
from relaychart.sim.site import SITES, Recording, Site, Testbed
from relaychart.sim.walk import Walk, check_array, check_noise, load_walk, measure

_MOST_AT_ONCE = 64  # so that a change of SNR shows soon
_OUTDOORS = {"rows": 8, "columns": 8, "subcarriers": 16, "bandwidth": 20e6}


class walk_source(Block):
    """One vector of antennas * subcarriers for each position of `walk`, each with an rx_time tag.

    An optional second output has the true (x, y) in metres. Outdoors there is one array, by default of 8 x 8
    antennas with 16 subcarriers over 20 MHz, and with `repeat` the walker turns round at each end. A site of
    `sim.site.SITES` has several arrays with defaults of its own, `seed` draws its building, and with `repeat`
    one new walk follows another, from the one with that `number`. The other parameters are those of
    `sim.walk.measure`.
    """

    def __init__(
        self,
        walk: StrPath | Walk | Site = "square",
        rows: int | None = None,
        columns: int | None = None,
        subcarriers: int | None = None,
        bandwidth: float | None = None,
        snr_db: float = 20.0,
        jitter_ns: float = 0.0,
        seed: int = 0,
        repeat: bool = False,
        number: int = 0,
    ) -> None:
        walk = SITES.get(walk, walk) if isinstance(walk, str) else walk
        given = dict(zip(_OUTDOORS, (rows, columns, subcarriers, bandwidth), strict=True))
        self._array: dict[str, Any] = {
            name: getattr(walk, name, _OUTDOORS[name]) if value is None else value
            for name, value in given.items()
        }
        check_array(**self._array)
        self._jitter_ns, self._seed, self._repeat, self._number = jitter_ns, seed, repeat, number
        if number and not isinstance(walk, Site):
            raise UserError("only a site has more than one walk, so the number must be 0")
        if isinstance(walk, Site) and jitter_ns:
            raise UserError("a site's receivers have their own timing jitter, so none can be added")
        self.walk: Walk | Site = (
            replace(walk, **self._array)
            if isinstance(walk, Site)
            else walk
            if isinstance(walk, Walk)
            else load_walk(walk)
        )
        self.set_snr_db(snr_db)
        arrays = len(walk.mounts) if isinstance(walk, Site) else 1
        values = arrays * self._array["rows"] * self._array["columns"] * self._array["subcarriers"]
        super().__init__("walk_source", out_sig=[(np.complex64, (values,)), (np.float32, (2,))])

    def set_snr_db(self, snr_db: float) -> None:
        check_noise(snr_db, self._jitter_ns)
        self._snr_db = snr_db

    def on_start(self) -> None:
        self._pieces = self._indoors(self.walk) if isinstance(self.walk, Site) else self._outdoors(self.walk)

    def generate(self, wanted: int) -> bool:
        if piece := next(self._pieces, None):
            tags = [(row, keys.RX_TIME, to_time(time)) for row, time in enumerate(piece.t.tolist())]
            self.emit(piece.csi.reshape(len(piece.t), -1), piece.pos, tags=tags)
        return piece is not None

    def _outdoors(self, walk: Walk) -> Iterator[Recording]:
        rng = np.random.default_rng(self._seed)
        for start in count(0, _MOST_AT_ONCE) if self._repeat else range(0, len(walk), _MOST_AT_ONCE):
            stop = start + _MOST_AT_ONCE
            part = walk.there_and_back(np.arange(start, stop if self._repeat else min(stop, len(walk))))
            csi = measure(part, **self._array, snr_db=self._snr_db, jitter_ns=self._jitter_ns, rng=rng)
            yield Recording(csi, part.t, part.pos)

    def _indoors(self, site: Site) -> Iterator[Recording]:
        testbed = Testbed(site, self._seed)
        for number in count(self._number) if self._repeat else [self._number]:
            for clean, rng in testbed.play(number):
                yield testbed.received(clean, rng, self._snr_db)
