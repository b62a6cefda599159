"""Measures the table in `link/mac/thresholds.py`: the SNR at which each mode loses one frame in ten.

The link's own receiver gets slots of half a cycle, with white noise, equal levels and the simulated radios'
phase noise. The SNR goes down a little after a good frame and nine times as far up after a bad one, and so
settles where a tenth are lost.
"""

from concurrent.futures import ProcessPoolExecutor

import numpy as np

from relaychart.link.mac.frames import xor
from relaychart.link.phy.coding import PUNCTURING
from relaychart.link.phy.mode import MODES, Mode
from relaychart.link.phy.receiver import receive
from relaychart.link.phy.slot import Slot
from relaychart.relay.demappers.classical import Gaussian
from relaychart.relay.runner import Runner
from relaychart.sim.air_path import carrier
from relaychart.sim.distortion import complex_noise

DATA_SYMBOLS = 7000
LINEWIDTH = 2 / 250e3  # of two oscillators, in cycles a symbol
FRAMES, STEP_DB = 160, 0.03


def delivered(slot: Slot, snr_db: float, rng: np.random.Generator) -> float:
    """The share of one slot's frames that arrive."""
    sent = {sender: rng.bytes(slot.size) for sender in slot.senders}
    x = complex_noise(slot.length, 10 ** (-snr_db / 10), rng)
    for sender, frame in sent.items():
        x += slot.symbols(sender, frame) * carrier(slot.length, 0, LINEWIDTH, rng)

    def check(senders: tuple[str, ...], frame: bytes) -> bool:
        return frame == (sent[senders[0]] if len(senders) == 1 else xor(*sent.values()))

    frames = receive(x, slot, dict.fromkeys(sent, 0.0), check, Runner(Gaussian())).frames
    return sum(map(len, frames)) / len(sent)


def threshold(kind: str, mode: Mode) -> float:
    senders = ("a",) if kind == "alone" else ("a", "b")
    slot = Slot(senders, mode, int(DATA_SYMBOLS * mode.bits / 8), one_code=kind == "xor")
    rng, snr_db, visited = np.random.default_rng(0), 20.0, []
    for step_db in (12, 6, 3, 1.5, 1, 0.5, 0.25):  # to get near
        snr_db += step_db * (1 - 2 * delivered(slot, snr_db, rng))
    for _ in range(FRAMES):
        visited.append(snr_db)
        snr_db += STEP_DB * (9 - 10 * delivered(slot, snr_db, rng))
    return float(np.mean(visited[FRAMES // 4 :]))


if __name__ == "__main__":
    with ProcessPoolExecutor() as pool:
        for kind in ("alone", "joint", "xor"):
            modes = [mode for mode in MODES if kind == "alone" or mode.can_overlap]
            found = list(pool.map(threshold, [kind] * len(modes), modes))
            print(kind, *np.reshape(found, (-1, len(PUNCTURING))).round(1).tolist(), sep="\n", flush=True)
