"""Soundings under a steady tone, at 200 random frequencies in the band: how many are found, and how well."""

import numpy as np

from relaychart.dsp.phasors import tone
from relaychart.sim.walk import frequency_response, load_walk
from relaychart.sim.walk_air import MARGIN, WalkAir
from relaychart.sounding import Sounding
from relaychart.sounding.receiver import SoundingReceiver

RATE, SNR_DB, OFFSET_HZ, TRIALS, ANTENNAS = 10e6, 14.0, 3e3, 200, 4
LEVEL = 0.1  # the rms of a burst from `WalkAir`
WALK, SOUNDING = load_walk()[::29], Sounding(64, identity=3)


def error_db(step: int, amplitude: float) -> float | None:
    """The power of the CSI's error over its own; None if the sounding is lost, or given to another sender."""
    rng = np.random.default_rng(step)
    heard = WalkAir(WALK, 1, ANTENNAS, RATE, SNR_DB, OFFSET_HZ, rng).propagate(SOUNDING.burst, step)
    gains = amplitude * LEVEL * np.exp(2j * np.pi * rng.random((ANTENNAS, 1)))
    receiver = SoundingReceiver(ANTENNAS, SOUNDING.subcarriers)
    found = receiver.push(heard + gains * tone(rng.uniform(-0.4, 0.4), heard.shape[1])) + receiver.flush()
    if [each.identity for each in found] != [SOUNDING.identity]:
        return None
    csi = SOUNDING.delayed(found[0].csi, found[0].start - MARGIN)
    true = frequency_response(WALK[step : step + 1], 1, ANTENNAS, SOUNDING.frequencies * RATE + OFFSET_HZ)
    return float(10 * np.log10(1 - abs(np.vdot(true, csi) / np.linalg.norm(true) / np.linalg.norm(csi)) ** 2))


if __name__ == "__main__":
    print("| Tone over sounding | Found | Error of the CSI, median | Worst |\n|---|---|---|---|")
    for level_db in (-np.inf, -6, 0, 10, 20):
        errors = [
            each for step in range(TRIALS) if (each := error_db(step, 10 ** (level_db / 20))) is not None
        ]
        print(f"| {level_db:+g} dB | {len(errors)} | {np.median(errors):.1f} dB | {max(errors):.1f} dB |")
