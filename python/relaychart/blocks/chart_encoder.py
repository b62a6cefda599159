"""Maps CSI to points on a chart."""

import logging
from pathlib import Path

import numpy as np

from relaychart.blocks import keys
from relaychart.blocks.base import Block
from relaychart.blocks.csi_input import CsiInput, Vectors
from relaychart.blocks.messages import BadMessage, Pmt
from relaychart.blocks.model_message import from_message
from relaychart.chart import Chart, Estimate
from relaychart.chart.calibration import antenna_turns, load_phases
from relaychart.chart.csi.cleanup import Cleanup
from relaychart.chart.following import Follower
from relaychart.chart.model import check_dims
from relaychart.errors import UserError
from relaychart.files.outputs import StrPath

WAITING_CHUNK = 32  # vectors
_log = logging.getLogger(__name__)


class chart_encoder(Block):
    """A point of `dims` floats and its radius for each vector of antennas * subcarriers, as `Chart.estimate`.

    Vectors come as a stream or on `pdus`. The model comes from `model_path`, as soon as that file exists, and
    from messages on `model`; until then all is NaN. With `track`, each transmitter is tracked. The tags
    rx_time and transmitter are passed on. `points` carries a dict for each chunk or PDU: `time`, `points`,
    `radius`, `match` and `transmitter`, and `mismatch`, True while the CSI doesn't fit the model. `CsiInput`
    explains `rate`.
    """

    def __init__(
        self,
        antennas: int,
        subcarriers: int,
        model_path: StrPath | None = "walk.chart",
        dims: int = 2,
        rate: float = 0.0,
        calibration_path: StrPath | None = None,
        track: bool = False,
    ) -> None:
        check_dims(dims)
        Cleanup.for_shape(antennas, subcarriers)
        self._shape, self._dims = (antennas, subcarriers), dims
        self._input, self._follower = CsiInput(antennas, subcarriers, rate), Follower(track)
        self._phases = load_phases(calibration_path) if calibration_path else None
        if self._phases is not None:
            antenna_turns(self._phases, antennas)
        self._path = Path(model_path) if model_path else None
        self._look_for_file()
        vector, point = (np.complex64, (antennas * subcarriers,)), (np.float32, (dims,))
        super().__init__("chart_encoder", [vector], [point, np.float32], optional_input=True)
        # The buffer upstream holds two chunks. Large ones are faster, but that buffer is all that keeps a
        # file from outrunning the sink's first model.
        chunk = 4 * self.max_noutput_items() if self.chart else min(self.max_noutput_items(), WAITING_CHUNK)
        for port in range(2 * bool(self.chart)):
            self.set_min_output_buffer(port, 4 * chunk)
        self.set_max_noutput_items(chunk)
        self.models = 0  # Taken by message.
        self.received = self.unusable = self.off_the_map = 0  # Vectors.
        self._warned = set[str]()
        self.listen("model", self._take_model)
        self.listen("pdus", self._take_pdu)
        self.offer("points")

    @property
    def chart(self) -> Chart | None:
        return self._follower.chart

    @property
    def mismatch(self) -> str | None:
        return self._follower.mismatch

    def on_start(self) -> None:
        self._input.clock.restart()

    def process(self, vectors: np.ndarray) -> None:
        points, radius, _ = self._estimate(self._input.of_stream(self, vectors))
        tags = [
            (index, key, value) for key in (keys.RX_TIME, keys.TRANSMITTER) for index, value in self.tags(key)
        ]
        self.emit(points, radius, tags=tags)

    def on_stop(self) -> None:
        if self.received and not self.chart:
            source = f"{self._path} doesn't exist and none came" if self._path else "none came"
            _log.warning("chart_encoder never had a model, so every point was NaN: %s by message", source)

    def _take_pdu(self, message: Pmt) -> None:
        self._estimate(self._input.of_pdu(message))

    def _estimate(self, vectors: Vectors) -> Estimate:
        self._look_for_file()
        count = len(vectors.t)
        found = Estimate(np.full((count, self._dims), np.nan), np.full(count, np.nan), np.full(count, np.nan))
        if self.chart:
            found = self._follower.follow(vectors.csi, vectors.t, vectors.walks, learning=self.models > 0)
            self.unusable += int(np.count_nonzero(np.isnan(found.match)))
            self.off_the_map += int(np.count_nonzero(np.isinf(found.radius)))
            self._warn()
        self.received += count
        found = Estimate(*(each.astype(np.float32) for each in found))
        about = {"time": vectors.t, "transmitter": vectors.transmitter, "mismatch": bool(self.mismatch)}
        self.publish("points", found._asdict() | about)
        return found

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
        self._follower.use(chart if self._phases is None else chart.calibrated(self._phases))

    def _warn(self) -> None:
        """Once for each kind. Beside a sink that is still learning, the sink reports the real changes."""
        corrected = self._follower.retunes and "the radio was retuned, and its new phases are now in use"
        for kind, text in (("mismatch", self.mismatch), ("retune", corrected)):
            if text and kind not in self._warned and not self.models:
                self._warned.add(kind)
                _log.warning("chart_encoder: %s", text)
