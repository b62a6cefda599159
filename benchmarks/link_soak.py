"""Runs `relaychart link` on a faulty air, watches its memory, and times its stop on SIGINT and SIGTERM.

./run python benchmarks/link_soak.py [--minutes 10]
"""

import argparse
import json
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from memory import resident_mb

WARM_UP_SECONDS = 15
FAULTS = ["--snr", "5", "--loss", "0.05", "--late", "0.01", "--overflows", "0.2"]


def soak(seconds: float, stop: signal.Signals) -> bool:
    """Both nodes send a file that never ends."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "relaychart", "link", "--json", "--model", "model", *FAULTS]
        command += ["--send-a", "/dev/urandom", "--send-b", "/dev/urandom", "--out", "out"]
        with subprocess.Popen(
            command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as process:
            try:
                time.sleep(min(seconds, WARM_UP_SECONDS))
                first = resident_mb(process.pid)
                time.sleep(max(seconds - WARM_UP_SECONDS, 0))
                last = resident_mb(process.pid)
            finally:
                process.send_signal(stop)
            began = time.monotonic()
            summary = json.loads(process.communicate(timeout=30)[0])
            stopping = time.monotonic() - began
        left, saved = len(list(Path(folder, "out").iterdir())), Path(folder, "model").exists()
    print(
        f"{seconds:g} s, {summary['air_seconds']:.0f} s of air, {summary['bytes'] / 1e6:.1f} MB sent. "
        f"Memory {first:.0f} MB after warm-up, {last:.0f} MB at the end. {stop.name} stopped it in "
        f"{stopping:.2f} s, with {left} partial files left and the model {'saved' if saved else 'LOST'}."
    )
    return stopping < 2 and saved and not left and last < first + 20


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    seconds = 60 * parser.parse_args().minutes
    return 0 if all([soak(8, signal.SIGINT), soak(seconds, signal.SIGTERM)]) else 1


if __name__ == "__main__":
    sys.exit(main())
