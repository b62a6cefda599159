"""Where a chart's CSI comes from: a walk, soundings through simulated air, or soundings through USRPs."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from gnuradio import gr

from relaychart.blocks.csi_estimator import csi_estimator
from relaychart.blocks.sounding_source import sounding_source
from relaychart.blocks.walk_channel import walk_channel
from relaychart.blocks.walk_source import walk_source
from relaychart.chart.sounding import SYMBOLS, Sounding
from relaychart.files.outputs import StrPath
from relaychart.link.profile import Hardware
from relaychart.radio import usrp
from relaychart.sim.walk import load_walk

_START = 1.0  # seconds on the simulated radio's clock at the first sounding


@dataclass(frozen=True)
class Array:
    """The receiving array and the band that it measures. The defaults are the charting paper's."""

    rows: int = 8
    columns: int = 8
    subcarriers: int = 16
    bandwidth: float = 20e6

    @property
    def antennas(self) -> int:
        return self.rows * self.columns

    @property
    def sample_rate(self) -> float:
        """At which soundings cover the band."""
        return self.bandwidth * Sounding(self.subcarriers).fft_size / self.subcarriers


@dataclass(frozen=True)
class Scene:
    """A simulated walk. `snr_db` is the CSI's, whether it is computed directly or from soundings."""

    walk: StrPath = "square"
    samples: int | None = None  # the first so many positions; more than the walk has turn it round
    snr_db: float = 20.0
    jitter_ns: float = 0.0  # of direct CSI; soundings have timing errors of their own
    offset_hz: float = 5e3  # of the sounding transmitter's carrier
    seed: int = 0


class Feed:
    """Blocks that end in a stream of CSI vectors with rx_time tags."""

    array: Array
    rate: float  # vectors a second
    live = False  # whether it goes on when it isn't read
    length: int | None = None  # vectors, at most
    estimator: csi_estimator | None = None

    def attach(self, graph: gr.top_block) -> Any:
        """Connect the blocks in `graph`, and return the last."""
        raise NotImplementedError

    def positions(self, t: np.ndarray) -> np.ndarray | None:
        """Where the transmitter truly was at the vectors' times `t`, if that is known."""
        return None

    def _estimate(self, graph: gr.top_block, radio: Any) -> csi_estimator:
        self.estimator = csi_estimator(self.array.antennas, self.array.subcarriers, self.array.sample_rate)
        for antenna in range(self.array.antennas):
            graph.connect((radio, antenna), (self.estimator, antenna))
        return self.estimator


class WalkFeed(Feed):
    """CSI computed from the walk's rays."""

    def __init__(self, array: Array, scene: Scene) -> None:
        walk = load_walk(scene.walk)
        self.array, self._scene, self.rate = array, scene, walk.rate
        self._walk = walk.there_and_back(np.arange(max(2, scene.samples or len(walk))))
        self.length = len(self._walk)

    def attach(self, graph: gr.top_block) -> Any:
        array, scene = self.array, self._scene
        return walk_source(
            self._walk,
            array.rows,
            array.columns,
            array.subcarriers,
            array.bandwidth,
            scene.snr_db,
            scene.jitter_ns,
            scene.seed,
        )

    def positions(self, t: np.ndarray) -> np.ndarray:
        return np.stack([np.interp(t, self._walk.t, axis) for axis in self._walk.pos.T], axis=1)


class SoundedWalkFeed(WalkFeed):
    """One sounding from each position of the walk, through the simulated air and the estimator."""

    def attach(self, graph: gr.top_block) -> Any:
        array, scene = self.array, self._scene
        # The estimator averages the symbols, and drops the noise outside their band.
        snr_db = scene.snr_db - 10 * math.log10(SYMBOLS / Sounding(array.subcarriers).band_share)
        sender = sounding_source(
            array.subcarriers, array.sample_rate, self.rate, len(self._walk), True, _START
        )
        air = walk_channel(
            self._walk, array.rows, array.columns, array.sample_rate, snr_db, scene.offset_hz, scene.seed
        )
        graph.connect(sender, air)
        return self._estimate(graph, air)

    def positions(self, t: np.ndarray) -> np.ndarray:
        return self._walk.pos[np.round((t - _START) * self.rate).astype(int)]


class UsrpFeed(Feed):
    """Soundings from a synchronised USRP with a channel for each antenna, tuned to `frequency` Hz."""

    live = True

    def __init__(self, array: Array, hardware: Hardware, frequency: float, rate: float = 7.0) -> None:
        self.array, self._hardware, self._frequency, self.rate = array, hardware, frequency, rate

    def attach(self, graph: gr.top_block) -> Any:
        radio = usrp.open_receiver(
            self._hardware, self._frequency, self.array.sample_rate, self.array.antennas
        )
        return self._estimate(graph, radio)


class SounderGraph(gr.top_block):
    """The walker's side of `UsrpFeed`: one USRP that sends `rate` soundings a second until it is stopped."""

    def __init__(self, array: Array, hardware: Hardware, frequency: float, rate: float = 7.0) -> None:
        super().__init__("sounder")
        self.source = sounding_source(array.subcarriers, array.sample_rate, rate)
        self.connect(self.source, usrp.open_transmitter(hardware, frequency, array.sample_rate, bursts=False))
