"""Phases and their phasors, in radians or in turns."""

import numpy as np


def phasor(angle: np.ndarray) -> np.ndarray:
    """exp(j angle) as complex64, several times faster than `np.exp`."""
    angle = angle.astype(np.float32, copy=False)
    out = np.empty(angle.shape, np.complex64)
    out.real, out.imag = np.cos(angle), np.sin(angle)
    return out


def from_turns(turns: np.ndarray) -> np.ndarray:
    return phasor(2 * np.pi * turns)


def tone(frequency: float, length: int) -> np.ndarray:
    """exp(2πj f n) as complex64 [length], for f in cycles a sample. Two short tones' product is quicker."""
    step = 64
    coarse = from_turns(wrapped(frequency * np.arange(0, length, step)))
    return np.outer(coarse, from_turns(frequency * np.arange(step))).ravel()[:length]


def turns_of(values: np.ndarray) -> np.ndarray:
    return np.angle(values).astype(float) / (2 * np.pi)


def wrapped(turns: np.ndarray) -> np.ndarray:
    """To between -1/2 and 1/2."""
    return turns - np.rint(turns)
