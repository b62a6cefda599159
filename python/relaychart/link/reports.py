"""Listeners for a station's reports: running means, a probe's lines of text, and a CSV log."""

import csv
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import TextIO

from relaychart.link import NODES, SOURCES
from relaychart.link.station import Report

MEASURES = ("level_db", "snr_db", "offset_hz", "delay")
COLUMNS = (
    *("seconds", "cycle", "state", "heard", "bits", "errors", "clipped", "imbalance_db", "used_network"),
    *(f"{measure}_{node}" for node in NODES for measure in MEASURES),
    *("scheme", "mode_a", "mode_b", "mode_relay", "payload"),
)


def modes_of(report: Report) -> str:
    """The scheme and modes that a report names, such as "joint qpsk-3/4 up, 16qam-1/2 down"; or ""."""
    if "scheme" not in report:
        return ""
    up = " and ".join(dict.fromkeys(report[f"mode_{source}"] for source in SOURCES))
    return f"{report['scheme']} {up} up" + (
        f", {report['mode_relay']} down" if "mode_relay" in report else ""
    )


class Tally:
    """Sums of each number in the reports, in memory that doesn't grow."""

    def __init__(self) -> None:
        self.sums: defaultdict[str, float] = defaultdict(float)
        self.counts: Counter[str] = Counter()

    def __call__(self, report: Report) -> None:
        for key, value in report.items():
            if not isinstance(value, str):
                self.sums[key] += value
                self.counts[key] += 1

    def mean(self, key: str) -> float:
        """0 if there is none, as for a delay when interference has hidden every preamble."""
        return self.sums[key] / max(self.counts[key], 1)

    def heard(self) -> dict[str, dict[str, float]]:
        """The mean of each measure, for each node whose bursts this station measured itself."""
        nodes = [node for node in NODES if self.counts[f"level_db_{node}"]]
        return {node: {each: self.mean(f"{each}_{node}") for each in MEASURES} for node in nodes}


class RunTally(Tally):
    """The sums of a whole run. Ranging bursts are neither timed nor backed off, so they are kept apart."""

    def __init__(self) -> None:
        super().__init__()
        self._ranging = Tally()
        self.slots = 0
        self.modes: Counter[str] = Counter()  # slots in each

    def __call__(self, report: Report) -> None:
        self.slots += 1
        if report["state"] in ("good", "bad") and (modes := modes_of(report)):
            self.modes[modes] += 1
        (self._ranging if report["state"] == "ranging" else super().__call__)(report)

    def heard(self) -> dict[str, dict[str, float]]:
        """Ranging bursts count only for a node of which nothing else was heard."""
        return self._ranging.heard() | super().heard()


class Probe:
    """Every `interval` seconds of air time, writes a line for each node heard since the last."""

    HEADING = "time s  from   level dBFS  clipped  offset Hz  delay symbols  SNR dB  bursts  state"

    def __init__(self, write: Callable[[str], None], interval: float = 0.5) -> None:
        self._write, self._interval = write, interval
        self._tally, self._due = Tally(), interval
        self._last: Report = {}
        write(self.HEADING)

    def __call__(self, report: Report) -> None:
        # Ranging bursts are neither timed nor backed off, so they don't share a mean with frames.
        changed = self._last and (report["state"] == "ranging") != (self._last["state"] == "ranging")
        if changed and self._tally.heard():
            self._flush()
        self._tally(report)
        self._last = report
        if report["seconds"] >= self._due:
            self._flush()

    def _flush(self) -> None:
        tally, seconds = self._tally, self._last["seconds"]
        clipped = f"{tally.mean('clipped'):7.2%}"
        for node, heard in tally.heard().items():
            self._write(
                f"{seconds:6.1f}  {node:5}  {heard['level_db']:10.1f}  {clipped}  "
                f"{heard['offset_hz']:+9.0f}  {heard['delay']:+13.3f}  {heard['snr_db']:6.1f}  "
                f"{tally.counts[f'level_db_{node}']:6}  {self._last['state']}"
            )
        if not tally.heard():
            self._write(f"{seconds:6.1f}  nobody {'':10}  {clipped}")
        self._tally, self._due = Tally(), seconds + self._interval


class CsvLog:
    """One row a slot, flushed at once so that a killed run keeps its rows."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._writer = csv.DictWriter(file, COLUMNS, extrasaction="ignore")
        self._writer.writeheader()

    def __call__(self, report: Report) -> None:
        self._writer.writerow({key: round(x, 5) if isinstance(x, float) else x for key, x in report.items()})
        self._file.flush()
