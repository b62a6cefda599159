"""Several recordings of one array, end to end."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from relaychart.errors import UserError
from relaychart.files.csi import CsiFile, common_mask


def concatenate(files: Sequence[CsiFile]) -> CsiFile:
    """Each is in segments of its own."""
    first = files[0]
    if len(files) == 1:
        return first
    for file in files:
        if file.shape[1:] != first.shape[1:]:
            raise UserError(f"the files differ in shape: {first}, but {file}")
    groups = [file.groups for file in files if file.groups is not None]
    if any(not np.array_equal(other, groups[0]) for other in groups):
        raise UserError("the files declare different antenna groups: settle it with --groups")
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
        mask=common_mask(files),
        transmitters=np.concatenate([file.senders() for file in files]) if named else None,
        band=first.band,
        capture=first.capture,
        notes=(*(note for file in files for note in file.notes), *_simultaneous(files)),
        time_hint=f" ({untimed[0].name} lacks them){untimed[0].time_hint}" if untimed else "",
    )


def _simultaneous(files: Sequence[CsiFile]) -> list[str]:
    captures = sorted((file.times().min(), file.times().max()) for file in files if file.capture)
    overlap = any(start < end for (_, end), (start, _) in pairwise(captures))
    return ["these captures are read end to end; if they are of one walk, pass --merge"] * overlap


def _joined_positions(files: Sequence[CsiFile]) -> np.ndarray | None:
    """NaN for the rows of a file that has none."""
    dims = min((file.pos.shape[1] for file in files if file.pos is not None), default=0)
    parts = [np.full((len(file), dims), np.nan) if file.pos is None else file.pos[:, :dims] for file in files]
    return np.concatenate(parts) if dims else None
