"""The rows that a chart is learned from: all of a short recording, and what matters of an endless one."""

from dataclasses import dataclass, replace

import numpy as np

from relaychart.chart.csi.cleanup import Cleanup

MAX_ROWS = 2**14
MAX_VALUES = 2**24
MIN_ROWS = 2**11  # However long a row is.


def capacity(values: int) -> int:
    """How many rows of so many values a memory keeps."""
    return int(np.clip(MAX_VALUES // values, MIN_ROWS, MAX_ROWS))


@dataclass(frozen=True, eq=False)
class Memory:
    """Rows in the order of their segment and then their time."""

    csi: np.ndarray  # [n, antennas, subcarriers] complex64, as the user gave it but for each row's scale
    level: np.ndarray  # [n] the log of the power by which each row was divided
    t: np.ndarray  # [n] seconds
    segment: np.ndarray  # [n] rows of different ones are never neighbours
    known: np.ndarray  # [n, dims] metres, NaN where not surveyed
    number: np.ndarray  # [n] of each row in the user's data

    def __len__(self) -> int:
        return len(self.t)

    def __getitem__(self, rows: np.ndarray | slice) -> "Memory":
        return Memory(*(column[rows] for column in vars(self).values()))

    @classmethod
    def of(
        cls, csi: np.ndarray, t: np.ndarray, segment: np.ndarray, known: np.ndarray, number: np.ndarray
    ) -> "Memory":
        """Without the rows that hold nothing. A power of two scales any row to fit float32, exactly."""
        with np.errstate(all="ignore"):
            size = (
                np.abs(csi)
                .reshape(len(csi), csi.shape[1] * csi.shape[2])
                .astype(np.result_type(csi.real, np.float32), copy=False)
            )
            peak = size.max(axis=1, initial=0, where=np.isfinite(size))
            scale = np.ldexp(size.dtype.type(1), -np.frexp(peak.clip(min=np.finfo(size.dtype).tiny))[1])
            memory = cls(
                (csi * scale[:, None, None]).astype(np.complex64, copy=False),
                -2 * np.log(scale.astype(float)),
                t,
                segment,
                known,
                number,
            )
        heard = (peak > 0) & np.isfinite(t)
        return memory if heard.all() else memory[heard]

    @classmethod
    def joined(cls, parts: list["Memory"]) -> "Memory":
        if len(parts) > 1:
            parts = [cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))]
        order = np.lexsort((parts[0].t, parts[0].segment))
        return parts[0] if (np.diff(order) == 1).all() else parts[0][order]

    def for_keeping(self, cleanup: Cleanup) -> "Memory":
        """As a chart holds it: without what clean-up would drop, and in the half precision of its file."""
        rows, norm, slope = replace(cleanup, align_timing=False).apply(self.csi)
        csi = np.ascontiguousarray(cleanup.as_csi(rows, slope), np.complex64)
        return replace(
            self,
            level=self.level + 2 * np.log(norm),
            csi=csi.view(np.float32).astype(np.float16).astype(np.float32).view(np.complex64),
        )
