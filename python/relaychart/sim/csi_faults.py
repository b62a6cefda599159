"""Faults that users report in real CSI, to add to a simulated walk.

Each takes and returns (csi [n, antennas, subcarriers], t [n], positions [n, 2]), and leaves its input alone.
"""

from collections.abc import Callable

import numpy as np

Samples = tuple[np.ndarray, np.ndarray, np.ndarray]
Fault = Callable[[np.ndarray, np.ndarray, np.ndarray, np.random.Generator], Samples]


def _noise(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    return rng.standard_normal((*shape, 2), np.float32).view(np.complex64)[..., 0]


def junk_subcarriers(csi: np.ndarray, t: np.ndarray, pos: np.ndarray, rng: np.random.Generator) -> Samples:
    """The outermost and the middle subcarrier hold junk, 60 dB above the rest."""
    csi, null = csi.copy(), [0, csi.shape[2] // 2, -1]
    csi[:, :, null] = 1e3 * np.abs(csi).mean() * _noise((*csi.shape[:2], 3), rng)
    return csi, t, pos


def timing_offsets(csi: np.ndarray, t: np.ndarray, pos: np.ndarray, rng: np.random.Generator) -> Samples:
    """Each row is off by one sample, as a standard deviation: 50 ns at 20 MHz."""
    turns = rng.standard_normal((len(t), 1, 1)) * np.arange(csi.shape[2]) / csi.shape[2]
    return csi * np.exp(2j * np.pi * turns).astype(np.complex64), t, pos


def random_timing(csi: np.ndarray, t: np.ndarray, pos: np.ndarray, rng: np.random.Generator) -> Samples:
    """Each row has any delay at all, so none says anything of range."""
    turns = rng.random((len(t), 1, 1)) * np.arange(csi.shape[2])
    return csi * np.exp(2j * np.pi * turns).astype(np.complex64), t, pos


def empty_rows(csi: np.ndarray, t: np.ndarray, pos: np.ndarray, rng: np.random.Generator) -> Samples:
    """5 % of the rows are zero and 5 % are NaN."""
    draw = rng.random((len(t), 1, 1))
    return np.where(draw < 0.05, 0, np.where(draw > 0.95, np.nan, csi)).astype(np.complex64), t, pos


def outliers(csi: np.ndarray, t: np.ndarray, pos: np.ndarray, rng: np.random.Generator) -> Samples:
    """One row in fifty has a value of 1e9."""
    csi = csi.copy()
    csi.flat[rng.integers(csi.size, size=len(t) // 50)] = 1e9
    return csi, t, pos


def gain_steps(csi: np.ndarray, t: np.ndarray, pos: np.ndarray, rng: np.random.Generator) -> Samples:
    """The gain jumps within 120 dB every 100 rows."""
    gain = 10 ** rng.uniform(-3, 3, len(t) // 100 + 1).astype(np.float32)
    return csi * gain[np.arange(len(t)) // 100, None, None], t, pos


def unsorted_rows(csi: np.ndarray, t: np.ndarray, pos: np.ndarray, rng: np.random.Generator) -> Samples:
    order = rng.permutation(len(t))
    return csi[order], t[order], pos[order]


def repeated_times(csi: np.ndarray, t: np.ndarray, pos: np.ndarray, rng: np.random.Generator) -> Samples:
    """The clock ticks in whole seconds."""
    return csi, np.floor(t), pos


def long_gaps(csi: np.ndarray, t: np.ndarray, pos: np.ndarray, rng: np.random.Generator) -> Samples:
    """Three times, 3 % of the walk goes unheard and the clock jumps an hour."""
    quarter, within = np.divmod(np.arange(len(t)) * 4 / len(t), 1)
    heard = (within > 0.12) | (quarter == 0)
    return csi[heard], (t + 3600 * quarter)[heard], pos[heard]


def restarted_clock(csi: np.ndarray, t: np.ndarray, pos: np.ndarray, rng: np.random.Generator) -> Samples:
    return csi, np.where(t > np.median(t), t - np.median(t), t), pos


def halts(csi: np.ndarray, t: np.ndarray, pos: np.ndarray, rng: np.random.Generator) -> Samples:
    """The walker stands still five times, for a third of the whole time, with fresh noise at 20 dB."""
    repeats = np.ones(len(t), int)
    repeats[rng.integers(len(t), size=5)] = len(t) // 10
    csi, still = csi.repeat(repeats, axis=0), (repeats > 1).repeat(repeats)
    sigma = 0.1 * np.sqrt(np.mean(np.abs(csi[still]) ** 2, axis=(1, 2), keepdims=True) / 2)
    csi[still] += sigma * _noise(csi[still].shape, rng)
    return csi, np.arange(len(csi)) * np.median(np.diff(t)), pos.repeat(repeats, axis=0)


def uneven_speed(csi: np.ndarray, t: np.ndarray, pos: np.ndarray, rng: np.random.Generator) -> Samples:
    """The speed swings by 30 % either way, every minute and a half."""
    return csi, np.cumsum(np.diff(t, prepend=t[0]) / (1 + 0.3 * np.sin(t / 15))), pos


def unknown_wiring(csi: np.ndarray, t: np.ndarray, pos: np.ndarray, rng: np.random.Generator) -> Samples:
    """The antennas are in any order with any phases, and the cables add a delay."""
    turns = rng.random((csi.shape[1], 1)) + rng.random() * np.arange(csi.shape[2])
    return csi[:, rng.permutation(csi.shape[1])] * np.exp(2j * np.pi * turns).astype(np.complex64), t, pos


def quarter_turns(csi: np.ndarray, rng: np.random.Generator, share: float = 1.0) -> np.ndarray:
    """In that `share` of the rows, each antenna is turned by a random number of quarter turns."""
    turns = rng.integers(4, size=csi.shape[:2]) * (rng.random(csi.shape[:2]) < share)
    return csi * (1j ** turns[..., None]).astype(np.complex64)


def antenna_delays(
    csi: np.ndarray, rng: np.random.Generator, frequencies: np.ndarray, seconds: float
) -> np.ndarray:
    """Each antenna of each row is delayed by so many `seconds` rms, at `frequencies` [subcarriers] Hz."""
    delays = rng.normal(0, seconds, csi.shape[:2])[..., None]
    return csi * np.exp(-2j * np.pi * delays * frequencies).astype(np.complex64)


FAULTS: dict[str, Fault] = {
    fault.__name__: fault
    for fault in (
        junk_subcarriers,
        timing_offsets,
        random_timing,
        empty_rows,
        outliers,
        gain_steps,
        unsorted_rows,
        repeated_times,
        long_gaps,
        restarted_clock,
        halts,
        uneven_speed,
        unknown_wiring,
    )
}
