"""The sizes that a file may claim. Past them it is refused before anything is allocated."""

import math

from relaychart.errors import UserError

MAX_ROWS = 50_000_000
MAX_ROW_VALUES = 1 << 20  # antennas x subcarriers as stored, before any reduction
MAX_ARCHIVE_BYTES = 4 << 30
MAX_LOADED_BYTES = 4 << 30  # one array of a format that can only be read whole
MAX_TEXT_BYTES = 64 << 20  # JSON metadata and CSV
MAX_VARIABLES = 10_000
MAX_APPENDED = 2_000_000  # arrays in a .npy, cells in a MATLAB array, or segments from a File Meta Sink
MAX_DEFLATE_RATIO = 1032  # the most that zlib can shrink anything by
MAX_CAPTURES = 200_000  # in SigMF metadata; a recording with more keeps the rest in its journal


def check_size(what: str, claimed: int, limit: int, unit: str = "bytes") -> None:
    """Refuse `what` (which should name the file) if it claims more than `limit`."""
    if claimed > limit:
        raise UserError(f"{what} claims {claimed:,} {unit}; the limit is {limit:,}")


def check_csi_shape(what: str, shape: tuple[int, ...]) -> None:
    """Refuse a CSI array [row, antenna, subcarrier] that is empty or past the limits."""
    if min(shape) < 1:
        raise UserError(f"{what} holds no CSI: its shape is {list(shape)}")
    check_size(what, shape[0], MAX_ROWS, "rows")
    check_size(what, math.prod(shape[1:]), MAX_ROW_VALUES, "values a row")
