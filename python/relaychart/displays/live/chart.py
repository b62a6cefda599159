"""Chart points coloured by time, each transmitter's trail and error circle, and the true walk beside them."""

import numpy as np

from relaychart.blocks import keys
from relaychart.blocks.base import Block
from relaychart.blocks.csi_input import sender_name
from relaychart.blocks.messages import BadMessage, Pmt, from_pmt
from relaychart.blocks.model_message import from_message
from relaychart.displays.live.canvas import Canvas, set_title
from relaychart.displays.live.map import Map, Trail
from relaychart.displays.scene import Room
from relaychart.errors import UserError
from relaychart.files.outputs import StrPath
from relaychart.sim.site.survey import open_site

MAX_POINTS = 3000
MAX_TRANSMITTERS = 12  # Those heard last.
SCORED_POINTS = 1000  # The last so many.


class chart_display(Block):
    """Takes points as a stream, and with `truth` a second one of true x and y. Dock `widget` in a window.

    The encoder's `points` messages add the error circles, and are enough alone where there is no stream.
    A `site` file adds its floor plan and arrays; the chart is then taken to be in its frame, and is scored.

    While a chart is still learning, a point on new ground comes from a model that has never been there.
    Given the sink's `model` messages, the display draws the whole walk as the newest model sees it instead.
    """

    def __init__(
        self,
        title: str = "Channel chart",
        dims: int = 2,
        truth: bool = False,
        trail: int = 50,
        site: StrPath | None = None,
    ) -> None:
        if dims not in (2, 3) or not 1 <= trail <= 10_000:
            raise UserError(f"dims must be 2 or 3, and the trail 1 to 10,000 points, not {dims} and {trail}")
        room = Room.of_site(open_site(site)) if site else None
        inputs = [(np.float32, (dims,)), (np.float32, (2,))][: 1 + bool(truth)]
        super().__init__("chart_display", inputs, optional_input=not truth)
        self._title, self._trail_size, self._scored = title, trail, bool(room and truth)
        self.widget = Canvas(self.draw)
        metres = "x (m)", "y (m)"
        self.maps = [Map(self.widget.panel(title, *(metres if room else ("", "")), row=0, col=0), room)]
        if truth:
            self.maps.append(Map(self.widget.panel("True walk", *metres, row=0, col=1), room))
        self._model: Pmt | None = None  # the newest, until it is drawn
        self._walk: np.ndarray | None = None
        self.listen("model", self._take_model)
        self.listen("points", self._take_points)
        self.on_start()

    def on_start(self) -> None:
        # These are replaced whole, so that `draw` needs no lock.
        self._history = np.empty((0, len(self.maps), 2), np.float32)
        self._trails: dict[str, np.ndarray] = {}  # Of the same shape.
        self._radii: dict[str, float] = {}
        self._errors = np.empty(0)
        self._drawn: object = self._trails
        self._stride, self._count, self._sender = 1, 0, ""

    @property
    def mean_error(self) -> float:
        """Metres, of the latest points of the newest model. It needs a site and the truth."""
        errors = self._errors
        return float(errors.mean()) if len(errors) else np.nan

    def process(self, *streams: np.ndarray) -> None:
        points, senders = (
            np.stack([stream[:, :2] for stream in streams], axis=1),
            np.full(len(streams[0]), self._sender, object),
        )
        for index, value in self.tags(keys.TRANSMITTER):
            senders[index:] = self._sender = sender_name(value)
        self._add(points, senders)
        if self._scored:
            errors = np.linalg.norm(points[:, 0] - points[:, 1], axis=1)
            self._errors = np.r_[self._errors, errors[np.isfinite(errors)]][-SCORED_POINTS:]

    def draw(self) -> None:
        history, trails, radii = self._history, self._trails, self._radii
        model, self._model = self._model, None
        if model is not None:
            try:
                self._walk = from_message(model).encoder.points[:, :2]
            except (BadMessage, UserError):
                self.bad_messages += 1
        elif trails is self._drawn:
            return
        chart, *truth = self.maps
        charted = {name: Trail(trail[:, 0], radii.get(name, np.nan)) for name, trail in trails.items()}
        chart.show(history[:, 0] if self._walk is None else self._walk, charted)
        for ground in truth:
            ground.show(history[:, 1], {name: Trail(trail[:, 1]) for name, trail in trails.items()})
        if np.isfinite(self.mean_error):
            set_title(chart.plot, f"{self._title}: mean error {self.mean_error:.2f} m")
        self._drawn = trails

    def _add(self, points: np.ndarray, senders: np.ndarray) -> None:
        history = np.concatenate([self._history, points[-self._count % self._stride :: self._stride]])
        while len(history) > MAX_POINTS:
            history, self._stride = history[::2], 2 * self._stride
        trails, size = dict(self._trails), self._trail_size
        for name in dict.fromkeys(senders):
            trails[name] = np.concatenate([trails.pop(name, points[:0]), points[senders == name][-size:]])[
                -size:
            ]
        self._history, self._count = history, self._count + len(points)
        self._trails = dict(list(trails.items())[-MAX_TRANSMITTERS:])

    def _take_points(self, message: Pmt) -> None:
        try:
            found = from_pmt(message)
            senders = np.array(found["transmitter"], str).astype(object)
            points = np.reshape(found["points"], (len(senders), 1, -1))[:, :, :2]
            radii = dict(zip(senders, map(float, found["radius"]), strict=True))
        except (KeyError, TypeError, ValueError, IndexError) as error:
            raise BadMessage("not the points of a chart encoder") from error
        if not self.detail().ninputs():
            self._add(points, senders)
        self._radii = {name: radius for name, radius in self._radii.items() if name in self._trails} | radii

    def _take_model(self, message: Pmt) -> None:
        self._model, self._errors = message, np.empty(0)
