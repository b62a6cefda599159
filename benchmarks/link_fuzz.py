"""Feeds the link's parsers and receivers rubbish. Anything but a refusal or a one-line error is a failure.

./run python benchmarks/link_fuzz.py [--seconds 30] [--seed 0]
"""

import argparse
import itertools
import tempfile
import time
import warnings
import zlib
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np

from relaychart.dsp.radio_time import DeviceTime
from relaychart.errors import UserError
from relaychart.link.mac import frames
from relaychart.link.mac.beacon import Beacon
from relaychart.link.mac.cycle import BEACON
from relaychart.link.simulation import Simulation
from relaychart.link.transport.transfer import Transfer
from relaychart.sim.air import Conditions

Rng = np.random.Generator
BEACON_BYTES, BODY_BYTES = BEACON.size, 500
FRAME_BYTES = BODY_BYTES + frames.SEAL_BYTES


def damaged(data: bytes, rng: Rng, reach: int) -> bytes:
    """With one to eight of the first `reach` bytes changed."""
    changed = np.frombuffer(data, np.uint8).copy()
    places = rng.choice(reach, rng.integers(1, 9), replace=False)
    changed[places] ^= rng.integers(1, 256, len(places), np.uint8)
    return changed.tobytes()


def with_good_crc(sealed: bytes, rng: Rng) -> bytes:
    """A damaged beacon that passes its CRC, which is affine."""
    error = damaged(bytes(BEACON_BYTES - 4), rng, BEACON_BYTES - 4)
    crc = zlib.crc32(error) ^ zlib.crc32(bytes(len(error)))
    return frames.xor(sealed, error + crc.to_bytes(4, "little"))


def frames_and_beacons(rng: Rng) -> None:
    for cycle in range(200):
        both = frames.xor(*(frames.seal(source, cycle, rng.bytes(BODY_BYTES)) for source in "ab"))
        for frame in (damaged(both, rng, FRAME_BYTES), rng.bytes(FRAME_BYTES)):
            assert not any(frames.body_of_sum(sources, cycle, frame) for sources in ("a", "b", "ab"))
        assert Beacon.unpack(rng.bytes(BEACON_BYTES)) is None


def bodies(rng: Rng) -> None:
    """Damage behind a good CRC may stall or end a transfer, but never leaves a wrong or partial file."""
    with tempfile.TemporaryDirectory() as folder:
        sent, received = Path(folder, "sent"), Path(folder, "received")
        sent.write_bytes(rng.bytes(int(rng.integers(20_000))))
        ends = Transfer(rng, sent), Transfer(rng, "", received)
        with suppress(UserError):
            for cycle in range(100):
                for sender, receiver in (ends, ends[::-1]):
                    body = sender.next_payload(cycle, BODY_BYTES)
                    receiver.receive(
                        damaged(body, rng, rng.choice([40, BODY_BYTES])) if rng.random() < 0.03 else body
                    )
        for end in ends:
            end.close()
        assert {path.name for path in Path(folder).iterdir()} <= {"sent", "received"}
        assert not received.exists() or received.read_bytes() == sent.read_bytes()


def stations(rng: Rng) -> None:
    """A running link gets wild samples and beacons for a while, and must then recover by itself."""
    link = Simulation(Conditions(), int(rng.integers(2**31)))

    def spoil(samples: np.ndarray, time: DeviceTime | None) -> None:
        if rng.random() < 0.03:
            first = rng.integers(len(samples))
            samples[first : first + rng.integers(1, 5000)] = rng.choice(
                [0, np.nan, np.inf, 1e30, 9e5, 1e-30, 1]
            )

    link.run(1)
    link.taps = dict.fromkeys(link.stations, spoil)
    pack = Beacon.pack
    Beacon.pack = lambda beacon: with_good_crc(pack(beacon), rng) if rng.random() < 0.2 else pack(beacon)  # type: ignore[method-assign, assignment]
    try:
        link.run(2)
    finally:
        Beacon.pack = pack  # type: ignore[method-assign]
    link.taps = {}

    def good_frames() -> np.ndarray:
        counts = [link.stations[name].counts for name in "ab"]
        return np.array([each["frames"] - each["bad_frames"] for each in counts])

    before = good_frames()
    link.run(8, lambda: bool((good_frames() > before + 10).all()))
    assert link.air.time < 10.9, "the link did not recover"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    warnings.simplefilter("error", RuntimeWarning)
    rounds: Counter[str] = Counter()
    end = time.monotonic() + args.seconds
    for seed in itertools.count(args.seed):
        for index, part in enumerate([frames_and_beacons, *[bodies] * 30, stations]):
            try:
                part(np.random.default_rng([seed, index]))
            except Exception:
                print(f"{part.__name__} failed; repeat it with --seed {seed}")
                raise
            rounds[part.__name__] += 1
        if time.monotonic() > end:
            break
    print("No failure in these rounds:", ", ".join(f"{name} {count}" for name, count in rounds.items()))


if __name__ == "__main__":
    main()
