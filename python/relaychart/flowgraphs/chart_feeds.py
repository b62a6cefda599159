"""Where a chart's CSI comes from: a walk, soundings through simulated air, or soundings through USRPs."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from gnuradio import gr

from relaychart.blocks.csi_estimator import csi_estimator
from relaychart.blocks.sounding_source import sounding_source
from relaychart.blocks.walk_channel import walk_channel
from relaychart.blocks.walk_source import walk_source
from relaychart.chart import Geometry
from relaychart.chart.sounding import SYMBOLS, Sounding
from relaychart.errors import UserError
from relaychart.files.outputs import StrPath
from relaychart.files.site import SiteFile
from relaychart.link.profile import Hardware
from relaychart.radio import usrp
from relaychart.sim.site import Recording, Site, Testbed
from relaychart.sim.site.survey import described
from relaychart.sim.walk import load_walk

_FIRST_SOUNDING = 1  # of the schedule; the simulated receiver is already listening by then
_LEAD_SECONDS = 1.0  # from opening a USRP to its first timed burst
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
    shared_clock: bool = True  # whether that transmitter's bursts are timed by the receiver's clock
    seed: int = 0


class Feed:
    """Blocks that end in a stream of CSI vectors with rx_time tags."""

    array: Array
    rate: float  # vectors a second
    live = False  # whether it goes on when it isn't read
    length: int | None = None  # vectors, at most
    estimator: csi_estimator | None = None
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

    def _estimate(self, graph: gr.top_block, radio: Any, shared_clock: bool) -> csi_estimator:
        array, schedule_rate = self.array, self.rate if shared_clock else 0.0
        self.estimator = csi_estimator(array.antennas, array.subcarriers, array.sample_rate, schedule_rate)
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
        # The estimator averages the symbols, and drops the noise outside their band.
        snr_db = scene.snr_db - 10 * math.log10(SYMBOLS / Sounding(array.subcarriers).band_share)
        sender = sounding_source(
            array.subcarriers,
            array.sample_rate,
            self.rate,
            len(self._walk),
            True,
            _FIRST_SOUNDING / self.rate,
        )
        air = walk_channel(
            self._walk,
            array.rows,
            array.columns,
            array.sample_rate,
            snr_db,
            scene.offset_hz,
            scene.seed,
            scene.shared_clock,
        )
        # A few bursts at a time: for a large array, a full buffer of them would delay a stop.
        sender.set_min_output_buffer(0, 8 * len(Sounding(array.subcarriers)))
        graph.connect(sender, air)
        return self._estimate(graph, air, scene.shared_clock)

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


@dataclass(frozen=True)
class Usrp:
    """One end of a sounded link. With `shared_clock`, both ends have the same 10 MHz and PPS, or GPS."""

    hardware: Hardware
    frequency: float  # Hz
    rate: float = 7.0  # soundings a second
    shared_clock: bool = False

    def __post_init__(self) -> None:
        sources = {self.hardware.clock_source, self.hardware.time_source}
        if self.shared_clock and sources & {"", "internal"}:
            raise UserError("a shared clock needs --clock-source and --time-source: external or gpsdo")
        if self.shared_clock and self.rate % 1:
            # The two ends agree on where seconds begin, but not on how many have passed.
            raise UserError(f"a shared clock needs a whole number of soundings a second, not {self.rate:g}")


class UsrpFeed(Feed):
    """Soundings from a synchronised USRP with a channel for each antenna."""

    live = True

    def __init__(self, array: Array, radio: Usrp) -> None:
        self.array, self._radio, self.rate = array, radio, radio.rate

    def attach(self, graph: gr.top_block) -> Any:
        array, radio = self.array, self._radio
        source = usrp.open_receiver(radio.hardware, radio.frequency, array.sample_rate, array.antennas)
        if radio.shared_clock and array.antennas == 1:  # several channels have been aligned already
            _start_clock_at_pps(source)
        return self._estimate(graph, source, radio.shared_clock)


class SounderGraph(gr.top_block):
    """The walker's side of `UsrpFeed`: one USRP that sends soundings until it is stopped."""

    def __init__(self, array: Array, radio: Usrp) -> None:
        super().__init__("sounder")
        timed = radio.shared_clock
        self.source = sounding_source(array.subcarriers, array.sample_rate, radio.rate, timed=timed)
        sink = usrp.open_transmitter(radio.hardware, radio.frequency, array.sample_rate, bursts=timed)
        if timed:
            _start_clock_at_pps(sink)
            self.source.set_start_time(sink.get_time_now().get_real_secs() + _LEAD_SECONDS)
        self.connect(self.source, sink)


def _start_clock_at_pps(radio: Any) -> None:
    from gnuradio import uhd  # not every GNU Radio has it, and only a real radio needs it

    try:
        radio.set_time_unknown_pps(uhd.time_spec(0.0))
    except RuntimeError as error:
        raise UserError(f"the USRP gets no PPS: {' '.join(str(error).split())}") from error
