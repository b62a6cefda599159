"""Writing SigMF recordings that survive a kill: sample streams, and CSI with its times.

NAME.sigmf-meta is written first and only ever replaced atomically. NAME.sigmf-data and the journal of
times, NAME.times, only grow, and a time is written before the data that it describes. So whenever the
writer dies, every whole sample on the disk has its time.
"""

import fcntl
import json
import math
from contextlib import ExitStack
from typing import BinaryIO, TypeVar

import numpy as np

from relaychart.errors import UserError
from relaychart.files import limits
from relaychart.files.outputs import StrPath, atomic_write, claim, naming_failures
from relaychart.files.sigmf_meta import (
    CAPTURE,
    ROW_TIME,
    SAMPLE,
    Description,
)
from relaychart.files.sigmf_reading import read_recording, recording_paths

_Writer = TypeVar("_Writer", bound="_AppendingWriter")


def claim_recording(path: StrPath, existing: str = "refuse") -> bool:
    """`outputs.claim` for all the files of a recording."""
    paths = recording_paths(path)
    has_meta, has_data, _ = (claim(file, existing) for file in paths)
    if has_data and not has_meta and paths.data.stat().st_size:
        raise UserError(f"cannot resume {paths.data}: {paths.meta} is missing")
    return has_meta and has_data


class _AppendingWriter:
    """The files of one recording, open for appending. `count` is the samples or rows that it holds."""

    def __init__(self, path: StrPath, description: Description, existing: str) -> None:
        self.paths, self.description = recording_paths(path), description
        resume = claim_recording(path, existing)
        self._resumed_times: np.ndarray
        self.count, self._resumed_times = self._find_end() if resume else (0, np.empty(0, CAPTURE))
        with ExitStack() as files:
            self._data = files.enter_context(self.paths.data.open("ab", buffering=0))
            try:
                fcntl.flock(self._data, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise UserError(f"{self.paths.data} is being written by another recorder") from None
            self._data.truncate(self.count * SAMPLE.itemsize * math.prod(description.shape))
            with atomic_write(self.paths.times) as file:
                file.write(self._resumed_times.tobytes())
            self._times = files.enter_context(self.paths.times.open("ab", buffering=0))
            self._write_meta(np.empty(0, CAPTURE))
            self._files = files.pop_all()

    def close(self) -> None:
        self._files.close()

    def __enter__(self: _Writer) -> _Writer:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _find_end(self) -> tuple[int, np.ndarray]:
        old = read_recording(self.paths.meta)
        if old.dataset.get_global_field("relaychart:version") is None:
            raise UserError(f"cannot resume {self.paths.meta}, which another tool wrote")
        if old.description != self.description:
            raise UserError(
                f"cannot resume {self.paths.meta}: it holds {old.description}, not {self.description}"
            )
        if self.description.is_csi and len(old.times) < old.length:
            raise UserError(f"cannot resume {self.paths.meta}: {self.paths.times} is missing or empty")
        self.description.transmitters.update(old.description.transmitters)
        return old.length, np.array(old.times)

    def _write_meta(self, captures: np.ndarray) -> None:
        with atomic_write(self.paths.meta) as file:
            file.write(json.dumps(self.description.to_sigmf(captures), indent=1).encode())

    def _append(self, times: np.ndarray, samples: np.ndarray) -> None:
        try:
            _write_all(self._times, times)
            _write_all(self._data, samples)
        except OSError:
            self._files.close()  # more writes after a partial one would be out of step
            raise
        self.count += len(samples)

    def _shaped(self, samples: np.ndarray) -> np.ndarray:
        samples = np.ascontiguousarray(samples, SAMPLE)
        if math.prod(samples.shape[1:]) != math.prod(self.description.shape):
            raise UserError(f"{self.paths.meta} holds {self.description}, not shape {list(samples.shape)}")
        return samples


def _write_all(file: BinaryIO, array: np.ndarray) -> None:
    rest = array.reshape(-1).view(np.uint8)
    with naming_failures(file.name):
        while len(rest):
            rest = rest[file.write(rest.data) :]


class RecordingWriter(_AppendingWriter):
    """Records `channels` sample streams at `rate` samples a second, tuned to `frequency` Hz."""

    def __init__(
        self,
        path: StrPath,
        rate: float,
        channels: int = 1,
        frequency: float | None = None,
        existing: str = "refuse",
    ) -> None:
        super().__init__(path, Description((channels,), rate, frequency), existing)
        self._rate = rate
        self._capture: tuple[int, int, float] | None = None

    def write(self, samples: np.ndarray, time: tuple[int, float] | None = None) -> None:
        """Append `samples` [N] or [N, channels]; `time` is the first one's (seconds, fraction), if known.

        A time that the samples so far predict is no gap, and starts no capture.
        """
        samples = self._shaped(samples)
        if not len(samples):
            return
        captures = []
        if self._capture is None or (time is not None and self._is_gap(*time)):
            self._capture = (self.count, *(time or (0, 0.0)))
            captures.append(self._capture)
        self._append(np.array(captures, CAPTURE), samples)

    def close(self) -> None:
        """Move the captures from the journal into the metadata, where other SigMF tools look for them."""
        if not self._data.closed:
            with self._files:
                captures = read_recording(self.paths.meta).times
                journal_only = len(captures) > limits.MAX_CAPTURES
                self._write_meta(captures[: limits.MAX_CAPTURES])
                if not journal_only:
                    self.paths.times.unlink()

    def _is_gap(self, seconds: int, fraction: float) -> bool:
        assert self._capture is not None
        start, start_seconds, start_fraction = self._capture
        elapsed = (seconds - start_seconds) + (fraction - start_fraction)
        return abs(elapsed * self._rate - (self.count - start)) >= 0.5


class CsiWriter(_AppendingWriter):
    """Records CSI rows, each with its time. A resumed recording goes on in a new segment."""

    def __init__(self, path: StrPath, antennas: int, subcarriers: int, existing: str = "refuse") -> None:
        super().__init__(path, Description((antennas, subcarriers)), existing)
        self._first_segment = int(self._resumed_times["segment"].max()) + 1 if self.count else 0

    def name(self, segment: int, transmitter: str) -> None:
        """Say whose rows a segment will hold."""
        self.description.transmitters[self._first_segment + segment] = transmitter
        self._write_meta(np.empty(0, CAPTURE))

    def write(self, csi: np.ndarray, times: np.ndarray, segments: np.ndarray | int = 0) -> None:
        """Append `csi` [N, antennas, subcarriers] or [N, antennas * subcarriers], at `times` [N] seconds.

        `segments`, one number or [N], counts up from 0 for each transmitter and each restart of the clock.
        """
        csi = self._shaped(csi)
        if np.shape(times) != (len(csi),):
            raise UserError(f"{len(csi)} rows need {len(csi)} times, not shape {list(np.shape(times))}")
        records = np.empty(len(csi), ROW_TIME)
        records["time"], records["segment"] = times, self._first_segment + np.asarray(segments)
        self._append(records, csi)
