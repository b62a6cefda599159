"""Captures of one walk from several access points, as one array with a group for each.

A row is one packet, as all heard it. Each access point has a clock of its own, with any origin and a rate
that is some ppm off. The packets' sequence numbers say which are the same, and those give the other's time.
Captures with no such numbers must be on one clock already.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from relaychart.errors import UserError
from relaychart.files.csi import CsiFile, common_mask

_NUMBERS = 4096  # after which a sequence number starts again
_FEWEST_COMMON = 16  # packets, to tell another's clock
_WORST_RATE = 1e-3  # Clocks are within 100 ppm, and a host's stamps are coarse.
_TICK = 1e-6  # seconds; no time stamp is finer
_LEAST_SHARE = 0.1  # of the smaller capture's packets, which captures of one walk have in common


def merge(files: Sequence[CsiFile]) -> CsiFile:
    """Times are the first file's. An access point that missed a packet is NaN in its row."""
    first = files[0]
    for file in files:
        if file.shape[2] != first.shape[2]:
            raise UserError(f"files to merge need the same subcarriers: {first}, but {file}")
        if file.t is None or not np.isfinite(file.t).all():
            raise UserError(f"files are merged by their times, and {file.name} lacks some")
    named = all(file.transmitters is not None for file in files)
    t, senders = first.times(), first.senders() if named else np.full(len(first), "")
    rows, notes = [np.arange(len(first))], [note for file in files for note in file.notes]
    for file in files[1:]:
        own_t, own_senders = (
            _on_the_clock_of(first, file),
            file.senders() if named else np.full(len(file), ""),
        )
        if own_t is None:
            own_t = file.times()
            notes.append(
                f"{file.name} is taken to be on the clock of {first.name}, for lack of sequence numbers"
            )
        row = _same_packets(t, senders, own_t, own_senders)
        new = row < 0
        if np.count_nonzero(~new) < _LEAST_SHARE * min(len(file), len(t)):
            raise UserError(
                f"{file.name} has too few packets in common with {first.name}: they need the same sender, "
                "and sequence numbers or one clock"
            )
        row[new] = len(t) + np.arange(np.count_nonzero(new))
        t, senders = np.r_[t, own_t[new]], np.r_[senders, own_senders[new]]
        rows.append(row)
    order = np.argsort(t, kind="stable")
    packet = np.full((len(t), len(files)), -1)  # each file's row in each of ours
    for column, row in enumerate(rows):
        packet[row, column] = np.arange(len(row))
    return _side_by_side(files, packet[order], t[order], senders[order] if named else None, tuple(notes))


def _side_by_side(
    files: Sequence[CsiFile],
    packet: np.ndarray,
    t: np.ndarray,
    senders: np.ndarray | None,
    notes: tuple[str, ...],
) -> CsiFile:
    first, edges = files[0], np.cumsum([0, *(file.shape[1] for file in files)])

    def read_rows(start: int, stop: int) -> np.ndarray:
        csi = np.full((stop - start, edges[-1], first.shape[2]), np.nan, np.complex64)
        for file, own, (left, right) in zip(files, packet[start:stop].T, pairwise(edges), strict=True):
            csi[own >= 0, left:right] = file[own[own >= 0]]
        return csi

    groups = [
        edge + np.unique(file.antenna_groups(), return_inverse=True)[1]
        for file, edge in zip(files, edges, strict=False)
    ]
    return CsiFile(
        f"{first.name} merged with {len(files) - 1} more",
        (len(t), int(edges[-1]), first.shape[2]),
        read_rows,
        t=t,
        pos=None if first.pos is None else np.where(packet[:, :1] >= 0, first.pos[packet[:, 0]], np.nan),
        groups=np.unique(np.concatenate(groups), return_inverse=True)[1],
        mask=common_mask(files),
        transmitters=senders,
        band=first.band,
        capture=", ".join(dict.fromkeys(file.capture for file in files if file.capture)),
        notes=notes,
    )


def _on_the_clock_of(first: CsiFile, file: CsiFile) -> np.ndarray | None:
    """The times of `file`, by the sender that both heard most; None if its numbers don't tell them."""
    if first.sequence is None or file.sequence is None:
        return None
    names, counts = np.unique(file.senders()[np.isin(file.senders(), first.senders())], return_counts=True)
    if not len(names):
        return None
    (count, t), (own_count, own_t) = (_counted(each, names[counts.argmax()]) for each in (first, file))
    if min(len(count), len(own_count)) < _FEWEST_COMMON:
        return None
    some = np.s_[:: 1 + len(own_count) // _NUMBERS]  # which is plenty for a line
    order = np.argsort(count)
    count, t, own_count, own_t = count[order], t[order], own_count[some], own_t[some]
    enough = max(_FEWEST_COMMON, _LEAST_SHARE * min(len(count), len(own_count)))
    # The counts are alike only modulo 4096. A wrong turn pairs other packets, whose jitter doesn't agree.
    first_turn, last_turn = (
        (count[0] - own_count.max()) // _NUMBERS,
        (count[-1] - own_count.min()) // _NUMBERS,
    )
    fits = []
    for turn in range(first_turn, last_turn + 1):
        turned = own_count + turn * _NUMBERS
        place = np.searchsorted(count, turned).clip(max=len(count) - 1)
        common = count[place] == turned
        if len(np.unique(place[common])) >= enough:
            fits.append(_clock_fit(own_t[common] - own_t[0], t[place[common]] - own_t[common]))
    best = min((fit for fit in fits if abs(fit.drift) < _WORST_RATE), default=None)
    return None if best is None else file.times() + best.offset + best.drift * (file.times() - own_t[0])


class _ClockFit(NamedTuple):
    """lead = offset + drift * elapsed, for the first file's clock over another's."""

    doubt: float  # It falls with more packets, and with less jitter about the line.
    drift: float
    offset: float


def _clock_fit(elapsed: np.ndarray, lead: np.ndarray) -> _ClockFit:
    drift, offset = np.polyfit(elapsed, lead, 1)
    jitter = np.median(np.abs(np.diff(lead - drift * elapsed))) + _TICK
    return _ClockFit(float(jitter) / len(lead), drift, offset)


def _counted(file: CsiFile, sender: str) -> tuple[np.ndarray, np.ndarray]:
    """That sender's sequence numbers, counting on past each wrap, and their times."""
    assert file.sequence is not None
    own = np.flatnonzero((file.senders() == sender) & (file.sequence >= 0))
    return np.unwrap(file.sequence[own], period=_NUMBERS).astype(int), file.times()[own]


def _same_packets(
    t: np.ndarray, senders: np.ndarray, own_t: np.ndarray, own_senders: np.ndarray
) -> np.ndarray:
    """For each own packet, the row of its sender within half of that sender's usual interval, or -1."""
    row = np.full(len(own_t), -1)
    for sender in np.intersect1d(senders, own_senders):
        theirs, own = np.flatnonzero(senders == sender), np.flatnonzero(own_senders == sender)
        theirs = theirs[np.argsort(t[theirs])]
        if len(theirs) < 2:
            continue
        nearest = theirs[np.searchsorted((t[theirs][1:] + t[theirs][:-1]) / 2, own_t[own])]
        miss = np.abs(t[nearest] - own_t[own])
        by_miss = np.argsort(miss)
        closest = by_miss[np.unique(nearest[by_miss], return_index=True)[1]]  # A row takes only one.
        closest = closest[miss[closest] <= np.median(np.diff(t[theirs])) / 2]
        row[own[closest]] = nearest[closest]
    return row
