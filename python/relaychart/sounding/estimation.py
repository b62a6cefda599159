"""From one received burst to its CSI, its carrier offset and its sender."""

import math
from typing import NamedTuple

import numpy as np
from scipy import fft

from relaychart.dsp.phasors import tone
from relaychart.sounding.burst import (
    IDENTITIES,
    IDENTITY_SHIFT,
    PERIOD,
    PREAMBLE,
    PREAMBLE_BINS,
    PREFIX,
    SUFFIX,
    SYMBOLS,
    TRAILER,
    Sounding,
)
from relaychart.sounding.tones import Part, without_tones

QUIET = 256  # samples before a burst in which interference is heard alone
_CLEAN_SNR = 100.0  # above it, phase noise and distortion decide, and not the noise
_PASSES = 3  # A tone biases the offset, and a wrong offset the tone, less in each.
_SETTLED = 0.01  # radians over the preamble, which leave it 50 dB down
_IDENTITY_ODDS = 100.0  # by which the likeliest sender must beat the next
# The periods of the preamble and the trailer that are clear of the echoes of their edges.
_PREAMBLE_FROM, _PREAMBLE_PERIODS = PERIOD + PERIOD // 2, 6
_TRAILER_FROM, _TRAILER_PERIODS = PERIOD // 2, 2


class Estimate(NamedTuple):
    start: int  # the burst's first sample, by the strongest path
    csi: np.ndarray  # [antennas, subcarriers] complex64
    offset: float  # of the carrier, in cycles a sample
    snr: float  # of the CSI, as a ratio
    identity: int


def estimate(sounding: Sounding, received: np.ndarray, start: int, rough_offset: float) -> Estimate | None:
    """From `received` [antennas, n], which ends with the burst and has up to QUIET samples before it.

    With Y_m the spectrum of symbol m and X what was sent, H = mean_m(Y_m) / X. None if the burst is spoilt.
    """
    burst, offset = _cleaned(sounding, received, rough_offset)
    estimates = sounding.spectra(burst, offset) / sounding.sent
    csi = estimates.mean(axis=1)
    noise = float(estimates.var(axis=1, ddof=1, dtype=np.complex128).real.mean()) / SYMBOLS
    power = float(np.mean(np.abs(csi.astype(np.complex128)) ** 2))
    snr = power / max(noise, 1e-15 * power, 1e-300) - 1
    # Averaging should put the symbols 7 dB above the preamble. Where they are below it, they were
    # hit by another signal, or sent with another number of subcarriers.
    if not snr >= min(_repetition_snr(burst[:, _PREAMBLE_FROM:], 3 * PERIOD), _CLEAN_SNR):
        return None
    identity = _identity(burst, offset)
    return None if identity is None else Estimate(start, csi, offset, snr, identity)


def _cleaned(sounding: Sounding, received: np.ndarray, rough_offset: float) -> tuple[np.ndarray, float]:
    """The burst without the receiver's DC or any steady tone, and its carrier offset."""
    before = received.shape[1] - len(sounding)
    # The preamble has nothing at the carrier, and the window keeps its other tones out of the mean.
    window = np.hanning(PREAMBLE).astype(np.float32)
    burst = received[:, before:] - received[:, before:][:, :PREAMBLE] @ (window / window.sum())[:, None]
    offset = _carrier_offset(sounding, burst, rough_offset)
    for _ in range(_PASSES):
        parts = [
            Part(before + _PREAMBLE_FROM, PERIOD, _PREAMBLE_PERIODS, offset),
            Part(before + PREAMBLE + PREFIX, sounding.fft_size, SYMBOLS, offset + sounding.half_step),
        ]
        clean, tones = without_tones(received, max(before - SUFFIX, 0), parts)
        burst, assumed = clean[:, before:], offset
        if tones:
            offset = _carrier_offset(sounding, burst, rough_offset)
        if 2 * np.pi * abs(offset - assumed) * PREAMBLE < _SETTLED:
            break
    return burst, offset


def _carrier_offset(sounding: Sounding, burst: np.ndarray, rough: float) -> float:
    offset = _refined_offset(burst[:, _PREAMBLE_FROM:], 3 * PERIOD, rough)
    if sounding.fft_size > 2 * PERIOD:  # long symbols need a finer estimate, and give one
        symbols, half_step = burst[:, PREAMBLE + PREFIX :], sounding.half_step
        offset = _refined_offset(symbols, sounding.fft_size, offset + half_step) - half_step
        offset = _refined_offset(symbols, 2 * sounding.fft_size, offset)
    return offset


def _refined_offset(samples: np.ndarray, period: int, offset: float) -> float:
    """Moose's estimate from the first two periods of `samples` [antennas, n]: the alias nearest `offset`."""
    turn = complex(np.vdot(samples[:, :period], samples[:, period : 2 * period]))
    return offset + float(np.angle(turn * np.exp(-2j * np.pi * offset * period))) / (2 * np.pi * period)


def _repetition_snr(samples: np.ndarray, period: int) -> float:
    """A sample's SNR, from how alike the first two periods of `samples` [antennas, n] are."""
    first, second = samples[:, :period], samples[:, period : 2 * period]
    common = np.abs(np.vdot(first, second))
    return float(common / np.abs(np.linalg.norm(first) * np.linalg.norm(second) - common))


def _identity(burst: np.ndarray, offset: float) -> int | None:
    """The trailer y is silent for identity 0. For identity i it is r_i, the received preamble, shifted.

    With an unknown phase, and noise of power N, the log-likelihood of i over 0 is (2 |r_iᴴy| - |r|²) / N.
    """
    preamble, preamble_noise = _mean_period(burst[:, _PREAMBLE_FROM:], _PREAMBLE_PERIODS, offset)
    trailer, trailer_noise = _mean_period(burst[:, _TRAILER_FROM - TRAILER :], _TRAILER_PERIODS, offset)
    shifts = IDENTITY_SHIFT * np.arange(1, IDENTITIES)
    correlation = np.exp(2j * np.pi * np.outer(shifts, PREAMBLE_BINS) / PERIOD) * (
        trailer * preamble.conj()
    ).sum(0)
    energy = np.sum(np.abs(preamble) ** 2) - preamble.size * preamble_noise
    evidence = np.r_[0, 2 * np.abs(correlation.sum(axis=1)) - energy]
    runner_up, best = np.sort(evidence)[-2:]
    sure = best - runner_up > math.log(_IDENTITY_ODDS) * (preamble_noise + trailer_noise)
    return int(np.argmax(evidence)) if sure else None


def _mean_period(samples: np.ndarray, periods: int, offset: float) -> tuple[np.ndarray, float]:
    """The mean spectrum [antennas, preamble bins] of the first `periods`, and the noise power of a bin."""
    steady = samples[:, : periods * PERIOD] * tone(-offset, periods * PERIOD)
    spectra = fft.fft(steady.reshape(len(samples), periods, PERIOD))[:, :, PREAMBLE_BINS].astype(
        np.complex128
    )
    return spectra.mean(axis=1), float(spectra.var(axis=1, ddof=1).mean()) / periods
