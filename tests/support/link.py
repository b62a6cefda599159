"""Simulated links for tests. They use the MAP demapper unless the network is the point."""

from functools import cache

import numpy as np

from relaychart.link.simulation import Simulation
from relaychart.link.transport.transfer import Transfer
from relaychart.sim.air import Conditions


def random_bytes(size, seed=0):
    return np.random.default_rng([seed, size]).bytes(size)


def listen(station):
    reports = []
    station.listeners.append(reports.append)
    return reports


def without_timing(reports):
    return [{key: value for key, value in report.items() if key != "latency"} for report in reports]


class Exchange:
    """A and B send each other files of these sizes; None is an idle source."""

    def __init__(self, folder, size_a, size_b, seed=1, profile="", scheme="auto", **conditions):
        self.folder = folder
        self.sent = {"a": size_a, "b": size_b}
        for index, (name, size) in enumerate(self.sent.items()):
            if size is not None:
                self.sent[name] = random_bytes(size, index)
                (folder / name).write_bytes(self.sent[name])
        self.transfers = {name: self.transfer(name, index) for index, name in enumerate("ab")}
        self.link = Simulation(Conditions(**conditions), seed, "map", profile, self.transfers, scheme)

    def transfer(self, name, seed):
        send_path = "" if self.sent[name] is None else self.folder / name
        return Transfer(np.random.default_rng(seed), send_path, self.folder / f"at_{name}")

    def finish(self, seconds=15):
        self.link.run(seconds, lambda: all(transfer.settled for transfer in self.transfers.values()))
        assert all(transfer.settled for transfer in self.transfers.values())
        for name, other in ("ab", "ba"):
            path = self.folder / f"at_{other}"
            assert (path.read_bytes() if path.exists() else None) == self.sent[name]
        assert not list(self.folder.glob(".*"))


@cache
def heard_by(node, seconds=1.3):
    """(samples, time of the first) that a node receives while the link runs in test mode with seed 1."""
    link = Simulation(Conditions(), 1, "map")
    chunks = []
    link.taps[node] = lambda *chunk: chunks.append(chunk)
    link.run(seconds)
    return np.concatenate([samples for samples, _ in chunks]), chunks[0][1]
