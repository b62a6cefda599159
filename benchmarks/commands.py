"""Wall time of the commands other than `relaychart chart`, small and ten times larger, and of their stop.

./run python benchmarks/commands.py
"""

import shlex
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

RUN = Path(__file__).resolve().parents[1] / "run"
TIMED = [
    "true",
    "relaychart --help",
    "relaychart chart fit --no-such-option",
    "relaychart doctor",
    "relaychart demo",
    "relaychart relay-sim --snr 4 --demapper ann --bursts 500",
    "relaychart relay-sim --snr 4 --demapper ann --bursts 5000",
    "relaychart link --send-a 20k --send-b 20k --out small",
    "relaychart link --send-a 200k --send-b 200k --out large",
    "relaychart chart-sim --samples 590",
    "relaychart chart-sim --samples 5900",
]
STOPPED = [
    "relaychart demo",
    "relaychart relay-sim --demapper p3 ann",
    "relaychart chart-sim --samples 1000000 --model stopped.chart --overwrite",
]
STOP_AFTER_SECONDS = 8


def start(command: str, folder: str) -> subprocess.Popen:
    quiet = subprocess.DEVNULL
    return subprocess.Popen([RUN, *shlex.split(command)], cwd=folder, stdout=quiet, stderr=quiet)


def main() -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would pass on "ignore"
    with tempfile.TemporaryDirectory() as folder:
        for size in (20, 200):
            Path(folder, f"{size}k").write_bytes(np.random.default_rng(0).bytes(1000 * size))
        for command in TIMED:
            began = time.perf_counter()
            status = start(command, folder).wait()
            print(f"{time.perf_counter() - began:6.2f} s, exit {status}: ./run {command}", flush=True)
        for command in STOPPED:
            for stop in (signal.SIGINT, signal.SIGTERM):
                process = start(command, folder)
                time.sleep(STOP_AFTER_SECONDS)
                began = time.perf_counter()
                process.send_signal(stop)
                status = process.wait()
                print(
                    f"{time.perf_counter() - began:6.2f} s after {stop.name}, exit {status}: {command}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
