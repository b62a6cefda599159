"""Seconds to read a WiFi capture: by `open_csi`, by `chart info`, and by csiread, which only decodes it."""

import importlib
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import csiread

from relaychart.files.readers import open_csi

sys.path.append(str(Path(__file__).parents[1] / "tests"))
captures = importlib.import_module("support.captures")

DIFFERENT = 100  # packets, which a capture repeats


def intel_alone(path: str) -> None:
    log = csiread.Intel(path, 3, 1, if_report=False)
    log.read()
    log.get_scaled_csi_sm()


# The shape of a row, the bytes before the first packet, a packet's bytes, and csiread's own reader.
CARDS: dict[str, tuple[tuple[int, int], bytes, Callable[..., bytes], Callable[[str], object]]] = {
    "Intel 5300": (
        (3, 30),
        b"",
        lambda row, n: captures.intel(row, 1000 * n, captures.frame(n)),
        intel_alone,
    ),
    "Atheros": (
        (3, 56),
        b"",
        lambda row, n: captures.atheros(row, 1000 * n, captures.frame(n)),
        lambda path: csiread.Atheros(path, 3, 1, if_report=False).read(),
    ),
    "Nexmon": (
        (1, 256),
        captures.PCAP,
        lambda row, n: captures.nexmon(row, 1000 * n, n),
        lambda path: csiread.NexmonPull46(path, "43455c0", 80, if_report=False).read(),
    ),
    "ESP32": (
        (1, 64),
        b"",
        lambda row, n: captures.esp32(row, 1000 * n).encode(),
        lambda path: csiread.ESP32(path, if_report=False).read(),
    ),
}


def seconds(read: Callable[[str], object], path: Path) -> float:
    started = time.perf_counter()
    read(str(path))
    return time.perf_counter() - started


def info(path: str) -> None:
    subprocess.run(
        [sys.executable, "-m", "relaychart", "chart", "info", path], check=True, capture_output=True
    )


if __name__ == "__main__":
    print("| Card | Packets | `open_csi` | `chart info` | csiread alone |\n|---|---|---|---|---|")
    for card, (shape, header, packet, alone) in CARDS.items():
        some = b"".join(packet(row, n) for n, row in enumerate(captures.whole_csi((DIFFERENT, *shape))))
        for count in (2000, 200_000):
            with tempfile.TemporaryDirectory() as folder:
                (path := Path(folder, "capture")).write_bytes(header + some * (count // DIFFERENT))
                times = [f"{seconds(read, path):.2f}" for read in (open_csi, info, alone)]
            print(f"| {card} | {count:,} | {' | '.join(times)} |", flush=True)
