"""Memory in use, for the soak checks."""

from pathlib import Path


def resident_mb(pid: int | str = "self") -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmRSS:")[1].split()[0]) / 1024
