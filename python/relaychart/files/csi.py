"""CSI on a disk, whatever its format: read a piece at a time, with what is known about each row."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np

from relaychart.errors import UserError
from relaychart.files import limits

_VALUES_A_CHUNK = 1 << 20


class Band(NamedTuple):
    carrier: float | None  # Hz, if the file says
    offsets: np.ndarray  # [subcarriers] Hz from the carrier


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
    sequence: np.ndarray | None = None  # [rows] the number that its sender gave each packet, or -1
    band: Band | None = None
    capture: str = ""  # the WiFi card or tool that wrote it, if any
    notes: tuple[str, ...] = ()  # what the user should know of how it was read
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

    def sample(self) -> np.ndarray:
        return sample_of(self)

    def time_order(self) -> np.ndarray:
        """The row numbers, segment after segment and by time within each."""
        keys = [key for key in (self.t, self.segments) if key is not None]
        return np.lexsort(keys) if keys else np.arange(len(self))

    def senders(self) -> np.ndarray:
        """`transmitters`, or an empty name for every row."""
        return np.full(len(self), "") if self.transmitters is None else self.transmitters

    def antenna_groups(self) -> np.ndarray:
        """`groups`, or one for all antennas."""
        return np.zeros(self.shape[1], int) if self.groups is None else self.groups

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


def sample_of(csi: CsiFile | np.ndarray) -> np.ndarray:
    """Up to 256 rows from all over `csi` [rows, antennas, subcarriers], fewer if they are very wide."""
    rows, antennas, subcarriers = csi.shape
    count = min(rows, 256, 8 * max(1, _VALUES_A_CHUNK // (antennas * subcarriers)))
    return np.asarray(csi[np.linspace(0, rows - 1, count).round().astype(np.int64)])


def mac_addresses(octets: np.ndarray) -> np.ndarray:
    """[n] names of transmitters, from the six bytes [n, 6] of each one's address."""
    return np.array([address.tobytes().hex(":") for address in octets.astype(np.uint8)])


def common_mask(files: Sequence[CsiFile]) -> np.ndarray | None:
    masks = [file.mask for file in files if file.mask is not None]
    return np.all(masks, axis=0) if masks else None
