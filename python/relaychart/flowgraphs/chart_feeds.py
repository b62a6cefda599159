"""Where a chart's CSI comes from: a walk, an indoor site, or soundings through simulated air."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from gnuradio import gr

from relaychart.blocks.csi_estimator import csi_estimator
from relaychart.blocks.round_trip_source import round_trip_source
from relaychart.blocks.sounding_nodes import array_beacon
from relaychart.blocks.sounding_source import sounding_source
from relaychart.blocks.walk_channel import walk_channel
from relaychart.blocks.walk_source import walk_source
from relaychart.chart import Geometry
from relaychart.files.outputs import StrPath
from relaychart.files.site import SiteFile
from relaychart.sim.site import Recording, Site, Testbed
from relaychart.sim.site.survey import described
from relaychart.sim.walk import load_walk
from relaychart.sounding.burst import SYMBOLS, Sounding
from relaychart.sounding.schedule import check_clock
from relaychart.sounding.simulation import Unkindness

_FIRST_SOUNDING = 1  # of the schedule; the simulated receiver is already listening by then
_LATER_ROWS = 3000
_HELD_OUT_EVERY = 5  # positions of a simulated walk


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
    jitter_ns: float = 0.0  # of direct CSI
    offset_hz: float = 5e3  # of the sounding transmitter's carrier
    clock: str = "shared"  # what times that transmitter's bursts: or "free", or "round-trip"
    seed: int = 0
    tone: float = 0.0  # an interferer's amplitude, over the rms of a sounding
    ppm: float | None = None  # of a shared clock, 0; for a round trip, see `Unkindness`, like the next two
    wander: float = Unkindness.wander
    loss: float = Unkindness.loss


class Feed:
    """Blocks that end in a stream of CSI vectors with rx_time tags."""

    array: Array
    rate: float  # vectors a second
    live = False  # whether it goes on when it isn't read
    length: int | None = None  # vectors, at most
    estimator: csi_estimator | None = None
    beacon: array_beacon | None = None
    groups: np.ndarray | None = None  # as for `Chart.fit`, like the next
    geometry: Geometry | None = None
    site: SiteFile | None = None

    def locate_in(self, site: SiteFile) -> None:
        """Tell the chart where the antennas are."""
        self.site, self.groups, self.geometry = (
            site,
            site.groups,
            Geometry.of_site(site, self.array.subcarriers),
        )

    def attach(self, graph: gr.top_block) -> Any:
        """Connect the blocks in `graph`, and return the last."""
        raise NotImplementedError

    def positions(self, t: np.ndarray) -> np.ndarray | None:
        """Where the transmitter truly was at the vectors' times `t`, if that is known."""
        return None

    def held_out(self, t: np.ndarray) -> np.ndarray:
        """Which of the vectors at the times `t` a chart must not learn from, if it is to be scored."""
        return np.zeros(len(t), bool)

    def later_walk(self) -> Recording | None:
        """Another walk over the same ground, to score a chart on, if there can be one."""
        return None

    def _estimate(self, graph: gr.top_block, radio: Any, clock: str) -> csi_estimator:
        check_clock(clock)
        array, schedule_rate = self.array, 0.0 if clock == "free" else self.rate
        self.estimator = csi_estimator(
            array.antennas, array.subcarriers, array.sample_rate, schedule_rate, clock == "round-trip"
        )
        for antenna in range(self.array.antennas):
            graph.connect((radio, antenna), (self.estimator, antenna))
        return self.estimator


class WalkFeed(Feed):
    """CSI computed from the walk's rays."""

    def __init__(self, array: Array, scene: Scene) -> None:
        walk = load_walk(scene.walk)
        self.array, self._scene, self.rate = array, scene, walk.rate
        steps = np.arange(max(2, scene.samples or len(walk)))
        self._walk, self._places = walk.there_and_back(steps), walk.places(steps)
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
        return self._walk.pos[self._steps(t)]

    def held_out(self, t: np.ndarray) -> np.ndarray:
        return self._places[self._steps(t)] % _HELD_OUT_EVERY == _HELD_OUT_EVERY // 2

    def _steps(self, t: np.ndarray) -> np.ndarray:
        return np.interp(t, self._walk.t, np.arange(len(self._walk))).round().astype(int)


class SoundedWalkFeed(WalkFeed):
    """One sounding from each position of the walk, through the simulated air and the estimator."""

    def attach(self, graph: gr.top_block) -> Any:
        array, scene = self.array, self._scene
        air = {
            "walk": self._walk,
            "rows": array.rows,
            "columns": array.columns,
            "sample_rate": array.sample_rate,
            # The estimator averages the symbols, and drops the noise outside their band.
            "snr_db": scene.snr_db - 10 * math.log10(SYMBOLS / Sounding(array.subcarriers).band_share),
            "tone": scene.tone,
            "seed": scene.seed,
        }
        radio = self._round_trip(air) if scene.clock == "round-trip" else self._one_way(graph, air)
        return self._estimate(graph, radio, scene.clock)

    def _round_trip(self, air: dict[str, Any]) -> round_trip_source:
        scene = self._scene
        return round_trip_source(
            subcarriers=self.array.subcarriers,
            ppm=Unkindness.ppm if scene.ppm is None else scene.ppm,
            wander=scene.wander,
            loss=scene.loss,
            count=len(self._walk),
            **air,
        )

    def _one_way(self, graph: gr.top_block, air: dict[str, Any]) -> walk_channel:
        array, scene = self.array, self._scene
        sender = sounding_source(
            array.subcarriers,
            array.sample_rate,
            self.rate,
            len(self._walk),
            True,
            _FIRST_SOUNDING / self.rate,
        )
        channel = walk_channel(
            offset_hz=scene.offset_hz, shared_clock=scene.clock == "shared", ppm=scene.ppm or 0.0, **air
        )
        # A few bursts at a time: for a large array, a full buffer of them would delay a stop.
        sender.set_min_output_buffer(0, 8 * len(Sounding(array.subcarriers)))
        graph.connect(sender, channel)
        return channel

    def _steps(self, t: np.ndarray) -> np.ndarray:
        return np.round(t * self.rate).astype(int) - _FIRST_SOUNDING


class SiteFeed(Feed):
    """CSI of an indoor site, with its arrays' places if the receiver is `told_geometry`."""

    def __init__(self, site: Site, scene: Scene, told_geometry: bool = False) -> None:
        self.length, self.rate, self.groups, self._scene = (
            scene.samples or site.length,
            site.rate,
            site.groups,
            scene,
        )
        self._testbed = Testbed(replace(site, length=self.length), scene.seed)
        self.array = Array(len(site.mounts) * site.rows, site.columns, site.subcarriers, site.bandwidth)
        if told_geometry:
            self.locate_in(described(site, self._testbed.xyz))

    def attach(self, graph: gr.top_block) -> Any:
        scene = self._scene
        return walk_source(
            self._testbed.site, snr_db=scene.snr_db, jitter_ns=scene.jitter_ns, seed=scene.seed
        )

    def later_walk(self) -> Recording:
        return self._testbed.record(1, _LATER_ROWS, self._scene.snr_db)
