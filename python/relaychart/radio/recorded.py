"""Recording what a radio receives as SigMF, and playing it back with its times and gaps."""

from itertools import pairwise
from typing import Any

import numpy as np

from relaychart.blocks import keys
from relaychart.blocks.base import Block
from relaychart.blocks.messages import from_time_tag, to_time_tag
from relaychart.errors import UserError
from relaychart.files.outputs import StrPath
from relaychart.files.recording import RecordingWriter, claim_recording
from relaychart.files.sigmf_reading import read_recording


class sample_recorder(Block):
    """Writes one stream of complex samples to `path`.sigmf-data, with a capture at each gap in rx_time."""

    def __init__(
        self, path: StrPath, sample_rate: float = 500e3, frequency: float = 0.0, existing: str = "refuse"
    ) -> None:
        super().__init__("sample_recorder", [np.complex64])
        claim_recording(path, existing)
        self._path, self._sample_rate, self._frequency = path, sample_rate, frequency or None
        self._existing = existing
        self._writer: RecordingWriter | None = None

    def on_start(self) -> None:
        self._writer = RecordingWriter(self._path, self._sample_rate, 1, self._frequency, self._existing)
        self._existing = "resume"  # a flowgraph that is started again adds to its own recording

    def process(self, samples: np.ndarray) -> None:
        assert self._writer
        times = {index: from_time_tag(value) for index, value in self.tags(keys.RX_TIME)}
        for first, last in pairwise(sorted({0, *times, len(samples)})):
            self._writer.write(samples[first:last], times.get(first))

    def on_stop(self) -> None:
        if self._writer:
            self._writer.close()


class recording_source(Block):
    """Plays a recording's first `channels` once, as fast as they are taken, with the tags of the radio."""

    def __init__(self, path: StrPath, channels: int = 1) -> None:
        super().__init__("recording_source", out_sig=[np.complex64] * channels)
        if not path:
            raise UserError("name the recording to play")
        self.recording = read_recording(path)
        held = self.recording.description
        if held.is_csi or held.shape[0] < channels or held.rate is None:
            raise UserError(f"{path} holds {held}, not {channels} or more channels with a sample rate")
        self.sample_rate, self._channels = held.rate, channels

    def on_start(self) -> None:
        self._follows_gap = True

    def on_gap(self) -> None:
        self._follows_gap = True

    def generate(self, wanted: int) -> bool:
        start, captures = self.emitted, self.recording.times
        samples = self.recording.read(start, start + wanted)[:, : self._channels]
        first, last = np.searchsorted(captures["start"], [start + 1, start + len(samples)])
        tags: list[tuple[int, str, Any]] = [
            (at - start, keys.RX_TIME, to_time_tag((seconds, fraction)))
            for at, seconds, fraction in captures[first:last].tolist()
        ]
        if first and (self._follows_gap or captures["start"][first - 1] == start):
            at, seconds, fraction = captures[first - 1].tolist()
            whole, fraction = divmod(fraction + (start - at) / self.sample_rate, 1)
            tags.append((0, keys.RX_TIME, to_time_tag((seconds + int(whole), fraction))))
        if self._follows_gap:
            tags += [(0, keys.RX_RATE, float(self.sample_rate)), (0, keys.RECORDED, True)]
        self._follows_gap = False
        self.emit(*samples.T, tags=tags)
        return self.emitted < self.recording.length


class discarding_sink(Block):
    """The transmitter that goes with a recording: it has a USRP sink's ports, and sends nothing."""

    def __init__(self) -> None:
        super().__init__("discarding_sink", [np.complex64])
        self.offer("async_msgs")
