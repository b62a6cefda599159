"""A chart learned on the fly: a feed of CSI into csi_sink, whose models go to chart_encoder."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from gnuradio import blocks, gr

from relaychart.blocks import keys
from relaychart.blocks.base import Block
from relaychart.blocks.chart_encoder import chart_encoder
from relaychart.blocks.csi_sink import csi_sink
from relaychart.blocks.messages import from_time
from relaychart.chart import Chart
from relaychart.chart.calibration import load_phases
from relaychart.chart.metrics import MIN_SCORED
from relaychart.chart.online import Learner
from relaychart.displays.scene import Placed
from relaychart.errors import UserError
from relaychart.files.outputs import StrPath
from relaychart.flowgraphs.chart_feeds import Array, Feed, Scene, SoundedWalkFeed, WalkFeed
from relaychart.flowgraphs.running import run_to_end

_MOST_AHEAD = 32  # vectors
_KEPT_VECTORS = 10_000
_KEPT_VALUES = 1 << 24


class ChartRun(NamedTuple):
    """The last chart of a run, and points for its vectors (for an even sample of a long run).

    At a simulated site they are those of a later walk. Outdoors they are held-out vectors, placed by a twin
    of the chart that never saw them.
    """

    chart: Chart
    points: np.ndarray  # [N, dims]
    positions: np.ndarray | None  # [N, 2] metres; None from a real radio
    t: np.ndarray  # [N] seconds
    radius: np.ndarray  # [N]
    in_metres: bool = False  # In the frame of `positions`.

    @property
    def placed(self) -> Placed:
        return Placed(self.points, self.positions, self.t, self.in_metres, self.radius)


class _Examiner(Block):
    """Keeps every nth vector with its time, where n doubles whenever it has too many.

    With a `twin`, it keeps only vectors that the feed holds out, and the twin learns from the others.
    """

    def __init__(self, feed: Feed, twin: Learner | None) -> None:
        self._feed, self._shape, self.twin = feed, (feed.array.antennas, feed.array.subcarriers), twin
        values = math.prod(self._shape)
        super().__init__("examiner", [(np.complex64, (values,))])
        self.kept: list[tuple[float, np.ndarray]] = []
        self._room, self._step, self._offered = max(2, min(_KEPT_VECTORS, _KEPT_VALUES // values)), 1, 0

    def process(self, vectors: np.ndarray) -> None:
        tags = list(self.tags(keys.RX_TIME))
        csi = vectors[[index for index, _ in tags]].reshape(-1, *self._shape)
        t = np.array([from_time(time) for _, time in tags])
        if self.twin:
            held_out = self._feed.held_out(t)
            self.twin.add(csi[~held_out], t[~held_out])
            csi, t = csi[held_out], t[held_out]
        for time, vector in zip(t, csi, strict=True):
            if self._offered % self._step == 0:
                self.kept.append((time, vector.copy()))
            self._offered += 1
            if len(self.kept) > self._room:
                self.kept, self._step = self.kept[::2], 2 * self._step


class ChartGraph(gr.top_block):
    """The parameters after `feed` are those of `csi_sink`."""

    def __init__(
        self,
        feed: Feed,
        model_path: StrPath | None = None,
        existing: str = "refuse",
        dims: int = 2,
        calibration_path: StrPath | None = None,
        record_path: StrPath | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__("chart")
        self.feed, self._shape = feed, (feed.array.antennas, feed.array.subcarriers)
        self._phases = load_phases(calibration_path) if calibration_path else None
        shared: dict[str, Any] = {"rate": feed.rate, "dims": dims, "calibration_path": calibration_path}
        self.sink = csi_sink(
            *self._shape,
            model_path=model_path,
            existing=existing,
            when_busy="drop" if feed.live else "wait",
            record_path=record_path,
            seed=seed,
            groups=None if feed.groups is None else feed.groups.tolist(),
            geometry=feed.geometry,
            **shared,
        )
        self.encoder = chart_encoder(*self._shape, model_path=None, **shared)
        self._latest = blocks.probe_signal_vf(dims)
        self._examiner = _Examiner(
            feed, Learner(*self._shape, dims=dims, seed=seed) if isinstance(feed, WalkFeed) else None
        )
        csi = feed.attach(self)  # last, so that no radio opens for a run that would be refused
        if not feed.live:  # at full speed, the encoder would otherwise finish before the first model is ready
            csi.set_min_output_buffer(0, _MOST_AHEAD)
        self.connect(csi, self.sink)
        self.connect(csi, self.encoder, self._latest)
        self.connect(csi, self._examiner)
        self.msg_connect(self.sink, "model", self.encoder, "model")

    def latest_point(self) -> np.ndarray:
        """The encoder's newest output, [dims]."""
        return np.array(self._latest.level())

    def result(self, track: bool = False) -> ChartRun:
        """Once the flowgraph has ended. With `track`, the points are tracked."""
        chart, estimator = self.sink.chart, self.feed.estimator
        kept, twin = self._examiner.kept, self._examiner.twin
        placer = twin.update() if twin else chart
        if chart is None or placer is None or len(kept) < MIN_SCORED:
            rejected = (
                f", and {estimator.rejected:,} soundings were too weak or of another format"
                if estimator
                else ""
            )
            raise UserError(f"too little CSI for a chart: {self.sink.received:,} vectors came{rejected}")
        if self._phases is not None and not twin:
            placer = placer.calibrated(self._phases)
        in_metres = placer.report.units == "m"
        if later := self.feed.later_walk():
            points, radius, _ = placer.estimate(later.csi, later.t if track else None)
            return ChartRun(chart, points, later.pos, later.t, radius, in_metres)
        t, csi = map(np.array, zip(*kept, strict=True))
        points, radius, _ = placer.estimate(csi, t if track else None)
        return ChartRun(chart, points, self.feed.positions(t), t, radius, in_metres)


def simulate_chart(
    array: Array | None = None,
    scene: Scene | None = None,
    sounding: bool = False,
    model_path: StrPath | None = None,
    progress: Callable[[int], object] = lambda vectors: None,
) -> ChartRun:
    """Play a walk through the flowgraph at full speed. `progress` gets the number of vectors so far."""
    scene = scene or Scene()
    feed = (SoundedWalkFeed if sounding else WalkFeed)(array or Array(), scene)
    graph = ChartGraph(feed, model_path, seed=scene.seed)
    run_to_end(graph, lambda: progress(graph.sink.received))
    return graph.result()
