"""What a CSI file may leave open."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Each is also an option of `relaychart chart`."""

    csi_var: str | None = None
    time_var: str | None = None
    pos_var: str | None = None
    transmitter_var: str | None = None
    axes: str | None = None  # as in "antenna,subcarrier,time"
    antennas: int | None = None
    subcarriers: int | None = None
    rate: float | None = None  # rows a second; replaces the file's times
    time_unit: str | None = None  # of the file's times, such as "ms"
    sample_type: str | None = None  # of a raw file, such as "int16"
    groups: Sequence[int] | None = None  # replaces the file's antenna groups
    offsets: str | None = None  # DICHASUS's offsets file, or "none"
    merge: bool = False  # The files are of one walk, each from another access point.
