"""Maps a stream of CSI to points on a chart."""

import logging
from pathlib import Path

import numpy as np

from relaychart.blocks import keys
from relaychart.blocks.base import CHUNK_BYTES, Block
from relaychart.blocks.messages import BadMessage, Pmt, from_time
from relaychart.blocks.model_message import from_message
from relaychart.blocks.vector_clock import VectorClock
from relaychart.chart import Chart
from relaychart.chart.calibration import antenna_turns, load_phases
from relaychart.chart.csi.cleanup import Cleanup
from relaychart.chart.model import check_dims
from relaychart.errors import UserError
from relaychart.files.outputs import StrPath

JUDGED_VECTORS = 128  # The match is judged over at least this many vectors at a time.
WAITING_CHUNK = 32  # vectors
_log = logging.getLogger(__name__)


class chart_encoder(Block):
    """One point of `dims` floats for each vector of antennas * subcarriers; NaN until there is a model.

    The model comes from `model_path`, as soon as that file exists, and from messages on `model`. rx_time tags
    are passed on. `points` carries a dict for each chunk: `time`, `points` and `match`, flat arrays, and
    `mismatch`, True while the CSI doesn't fit the model. `rate` gives times between tags.
    """

    def __init__(
        self,
        antennas: int,
        subcarriers: int,
        model_path: StrPath | None = "walk.chart",
        dims: int = 2,
        rate: float = 7.0,
        calibration_path: StrPath | None = None,
    ) -> None:
        check_dims(dims)
        Cleanup.for_shape(antennas, subcarriers)
        self._shape, self._dims, self._clock = (antennas, subcarriers), dims, VectorClock(rate)
        self._phases = load_phases(calibration_path) if calibration_path else None
        if self._phases is not None:
            antenna_turns(self._phases, antennas)
        self._path = Path(model_path) if model_path else None
        self.chart: Chart | None = None
        self._look_for_file()
        super().__init__(
            "chart_encoder", [(np.complex64, (antennas * subcarriers,))], [(np.float32, (dims,))]
        )
        if self.chart:  # Larger chunks are faster, but would let the stream run ahead of a first model.
            chunk = 4 * max(1, CHUNK_BYTES // (8 * antennas * subcarriers))
            self.set_min_output_buffer(0, 4 * chunk)
            self.set_max_noutput_items(chunk)
        # The buffer upstream holds two chunks. Large ones are faster, but that buffer is all that keeps a
        # file from outrunning the sink's first model.
        usual = self.max_noutput_items()
        self.set_max_noutput_items(4 * usual if self.chart else min(usual, WAITING_CHUNK))
        self.models = self.unusable = 0  # Models taken by message; vectors with no usable measurement.
        self.mismatch: str | None = None
        self._matches: list[np.ndarray] = []
        self._judged = 0
        self._warned = False
        self.listen("model", self._take_model)
        self.offer("points")

    def on_start(self) -> None:
        self._clock.restart()

    def process(self, vectors: np.ndarray) -> None:
        self._look_for_file()
        if self.chart:
            points, match = self.chart.locate(vectors.reshape(-1, *self._shape))
            self._judge(self.chart, match)
        else:
            points, match = (
                np.full((len(vectors), self._dims), np.nan),
                np.full(len(vectors), np.nan, np.float32),
            )
        points, tags = points.astype(np.float32), self.tags(keys.RX_TIME)
        self.emit(points, tags=[(index, keys.RX_TIME, value) for index, value in tags])
        if self.subscribed("points"):
            t, _ = self._clock.advance(len(vectors), [(index, from_time(value)) for index, value in tags])
            self.publish(
                "points", {"time": t, "points": points, "match": match, "mismatch": bool(self.mismatch)}
            )

    def on_stop(self) -> None:
        if self.offset and not self.chart:
            source = f"{self._path} doesn't exist and none came" if self._path else "none came"
            _log.warning("chart_encoder never had a model, so every point was NaN: %s by message", source)

    def _look_for_file(self) -> None:
        if not self.chart and self._path and self._path.exists():
            self._use(Chart.load(self._path), str(self._path))

    def _take_model(self, message: Pmt) -> None:
        # Handlers run in the block's own thread, between calls of `process`, so no lock is needed.
        try:
            self._use(from_message(message), "the model in the message")
        except UserError as error:
            raise BadMessage(str(error)) from error
        self.models += 1

    def _use(self, chart: Chart, name: str) -> None:
        chart.check_shape(*self._shape, name)
        if chart.dims != self._dims:
            raise UserError(f"{name} has {chart.dims} dimensions, but this encoder was made for {self._dims}")
        self.chart = chart if self._phases is None else chart.calibrated(self._phases)

    def _judge(self, chart: Chart, match: np.ndarray) -> None:
        self.unusable += int(np.count_nonzero(np.isnan(match)))
        self._matches.append(match)
        self._judged += len(match)
        if self._judged >= JUDGED_VECTORS:
            self.mismatch = chart.mismatch(np.concatenate(self._matches))
            self._matches, self._judged = [], 0
            # Beside a sink that is still learning, new ground is routine, and the sink reports real changes.
            if self.mismatch and not self._warned and not self.models:
                self._warned = True
                _log.warning("chart_encoder: %s", self.mismatch)
