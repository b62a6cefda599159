"""CSI on a disk, whatever its format: read a piece at a time, with what is known about each row."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from relaychart.errors import UserError
from relaychart.files import limits

_VALUES_A_CHUNK = 1 << 20


@dataclass(frozen=True)
class CsiFile:
    """One CSI file, or several end to end. Rows keep the files' order, sorted by time or not."""

    name: str
    shape: tuple[int, int, int]  # rows, antennas, subcarriers
    read_rows: Callable[[int, int], np.ndarray]
    t: np.ndarray | None = None  # [rows] seconds
    pos: np.ndarray | None = None  # [rows, 2 or 3] true positions in metres
    segments: np.ndarray | None = None  # [rows]; rows of different segments are no neighbours in time
    groups: np.ndarray | None = None  # [antennas]; antennas of a group share a phase
    mask: np.ndarray | None = None  # [subcarriers], False for those that hold no measurement
    transmitters: np.ndarray | None = None  # [rows] each row's sender, as text
    time_hint: str = ""  # where times might be found, if there are none
    dtype: ClassVar[np.dtype] = np.dtype(np.complex64)

    def __post_init__(self) -> None:
        limits.check_csi_shape(self.name, self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        """The given rows, in the given order. With `shape` and `dtype`, this lets `Chart` stream a file."""
        rows = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows
        runs = np.split(rows, np.flatnonzero(np.diff(rows) != 1) + 1) if len(rows) else []
        parts = [self.read(int(run[0]), int(run[-1]) + 1) for run in runs]
        return np.concatenate([np.empty((0, *self.shape[1:]), self.dtype), *parts])

    def __str__(self) -> str:
        return "{}: {:,} rows x {} antennas x {} subcarriers".format(self.name, *self.shape)

    @property
    def rows_a_chunk(self) -> int:
        return max(1, _VALUES_A_CHUNK // (self.shape[1] * self.shape[2]))

    def read(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        """Rows start to stop, complex64 [rows, antennas, subcarriers]."""
        rows = self.read_rows(start, len(self) if stop is None else min(stop, len(self)))
        with np.errstate(over="ignore"):  # a value past float32 becomes infinite, and its row unusable
            return np.ascontiguousarray(rows, np.complex64).reshape(-1, *self.shape[1:])

    def chunks(self) -> Iterator[np.ndarray]:
        """All rows in order, some megabytes at a time."""
        for start in range(0, len(self), self.rows_a_chunk):
            yield self.read(start, start + self.rows_a_chunk)

    def spread_rows(self, count: int) -> np.ndarray:
        """The numbers of at most `count` rows, evenly spread over the file."""
        return np.linspace(0, len(self) - 1, min(count, len(self))).round().astype(np.int64)

    def sample(self) -> np.ndarray:
        """Up to 256 rows from all over the file, fewer if they are very wide."""
        return self[self.spread_rows(min(256, 8 * self.rows_a_chunk))]

    def time_order(self) -> np.ndarray:
        """The row numbers, segment after segment and by time within each."""
        keys = [key for key in (self.t, self.segments) if key is not None]
        return np.lexsort(keys) if keys else np.arange(len(self))

    def senders(self) -> np.ndarray:
        """`transmitters`, or an empty name for every row."""
        return np.full(len(self), "") if self.transmitters is None else self.transmitters

    def times(self) -> np.ndarray:
        """`t`, for a job that can't do without."""
        if self.t is None:
            raise UserError(self.missing_times)
        return self.t

    @property
    def missing_times(self) -> str:
        return f"{self.name} has no times: give --rate, in rows a second{self.time_hint}"

    def at_rate(self, rate: float) -> "CsiFile":
        """The same rows, `rate` a second from time zero, whatever times they had."""
        if not 0 < rate < np.inf:
            raise UserError(f"the rate must be a positive number of rows a second, not {rate:g}")
        return replace(self, t=np.arange(len(self)) / rate)


def concatenate(files: Sequence[CsiFile]) -> CsiFile:
    """Several recordings of one array as one, each in segments of its own."""
    first = files[0]
    if len(files) == 1:
        return first
    for file in files:
        if file.shape[1:] != first.shape[1:]:
            raise UserError(f"the files differ in shape: {first}, but {file}")
    groups = [file.groups for file in files if file.groups is not None]
    if any(not np.array_equal(other, groups[0]) for other in groups):
        raise UserError("the files declare different antenna groups: settle it with --groups")
    masks = [file.mask for file in files if file.mask is not None]
    starts = np.cumsum([0, *map(len, files)])

    def read_rows(start: int, stop: int) -> np.ndarray:
        touched = range(np.searchsorted(starts, start, "right") - 1, np.searchsorted(starts, stop))
        return np.concatenate([files[i].read(max(start - starts[i], 0), stop - starts[i]) for i in touched])

    segments, used = [], 0
    for file in files:
        own = np.zeros(len(file), int) if file.segments is None else file.segments
        segments.append(used + np.unique(own, return_inverse=True)[1])
        used = segments[-1].max() + 1
    named = any(file.transmitters is not None for file in files)
    untimed = [file for file in files if file.t is None]
    return CsiFile(
        f"{first.name} and {len(files) - 1} more",
        (int(starts[-1]), *first.shape[1:]),
        read_rows,
        t=None if untimed else np.concatenate([file.times() for file in files]),
        pos=_joined_positions(files),
        segments=np.concatenate(segments),
        groups=groups[0] if groups else None,
        mask=np.all(masks, axis=0) if masks else None,
        transmitters=np.concatenate([file.senders() for file in files]) if named else None,
        time_hint=f" ({untimed[0].name} lacks them){untimed[0].time_hint}" if untimed else "",
    )


def _joined_positions(files: Sequence[CsiFile]) -> np.ndarray | None:
    """NaN for the rows of a file that has none."""
    dims = min((file.pos.shape[1] for file in files if file.pos is not None), default=0)
    parts = [np.full((len(file), dims), np.nan) if file.pos is None else file.pos[:, :dims] for file in files]
    return np.concatenate(parts) if dims else None
