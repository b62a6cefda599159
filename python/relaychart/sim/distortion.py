"""Noise, and the impairments applied to symbols."""

import numpy as np

from relaychart.sim.impairments import Impairments

IMPULSE_POWER = 10.0
INTERFERER_CYCLES = 0.0617  # a symbol


def complex_noise(size: int, power: float, rng: np.random.Generator) -> np.ndarray:
    return rng.standard_normal(2 * size, np.float32).view(np.complex64) * np.float32(np.sqrt(power / 2))


def impair(x: np.ndarray, by: Impairments, rng: np.random.Generator) -> np.ndarray:
    if by.interferer:
        x = x + by.interferer * np.exp(2j * np.pi * (INTERFERER_CYCLES * np.arange(len(x)) + rng.random()))
    if by.impulses:
        x = x + complex_noise(len(x), IMPULSE_POWER, rng) * (rng.random(len(x)) < by.impulses)
    if by.compression:
        x = x / np.sqrt(np.sqrt(1 + np.square(np.square(by.compression * np.abs(x)))))
    if by.iq_gain_db or by.iq_phase_deg:
        skew = np.deg2rad(by.iq_phase_deg)
        x = x.real + 1j * 10 ** (by.iq_gain_db / 20) * (x.imag * np.cos(skew) + x.real * np.sin(skew))
    if by.dc_offset:
        x = x + by.dc_offset
    x = x.astype(np.complex64, copy=False)
    return x.view(np.float32).clip(-by.clipping, by.clipping).view(np.complex64) if by.clipping else x
