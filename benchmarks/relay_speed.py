"""The demapper's time a burst beside a plain eager-torch P3, and its throughput in a flowgraph.

./run python benchmarks/relay_speed.py
"""

import time
from itertools import count, cycle

import numpy as np
import torch
from gnuradio import blocks, gr

from relaychart.blocks import relay_channel, relay_demapper
from relaychart.relay.demappers import schedule as paper
from relaychart.relay.demappers.paper import BATCH
from relaychart.relay.model import make_pilots
from relaychart.relay.receiver import Receiver
from relaychart.relay.simulation import Conditions, RelayChannel
from relaychart.sim.impairments import Impairments
from stopwatch import race

PAYLOAD = 2048


class PlainP3:
    """The paper's P3 as one would first write it: nn.Sequential, autograd and optim.SGD."""

    def __init__(self) -> None:
        nn = torch.nn
        self.network = nn.Sequential(
            nn.Linear(2, 40), nn.Sigmoid(), nn.Linear(40, 40), nn.Sigmoid(), nn.Linear(40, 2)
        )
        self.labels = torch.tensor(np.bitwise_xor(*make_pilots(paper.PILOTS))).long()
        self.bursts = count()

    def demap(self, symbols: np.ndarray) -> torch.Tensor:
        epochs, rate = (30, 0.05) if next(self.bursts) % 3 == 0 else (20, 0.07)
        optimiser = torch.optim.SGD(self.network.parameters(), rate)
        x = torch.view_as_real(torch.from_numpy(symbols))
        for _ in range(epochs):
            for batch in torch.randperm(paper.PILOTS).split(BATCH):
                optimiser.zero_grad()
                torch.nn.functional.cross_entropy(self.network(x[batch]), self.labels[batch]).backward()
                optimiser.step()
        with torch.no_grad():
            return self.network(x[paper.PILOTS :])


def per_burst() -> None:
    def bursts(
        demapper: Receiver | PlainP3,
        pilots: int,
        many: int,
        compression: float = 0,
        cfo: float = 0,
        modulation: str = "bpsk",
    ) -> tuple:
        snr_db = {"bpsk": 8, "qpsk": 16, "16qam": 30}[modulation]
        conditions = Conditions(snr_db, impairments=Impairments(compression=compression), cfo_b=cfo)
        channel = RelayChannel(*make_pilots(pilots, modulation), PAYLOAD, conditions, modulation=modulation)
        symbols = cycle([channel.burst().symbols for _ in range(240)])
        return many, lambda: [demapper.demap(next(symbols)) for _ in range(many)]

    def ours(
        method: str,
        pilots: int = 32,
        many: int = 240,
        compression: float = 0,
        cfo: float = 0,
        modulation: str = "bpsk",
    ) -> tuple:
        receiver = Receiver(*make_pilots(pilots, modulation), PAYLOAD, method, modulation=modulation)
        return bursts(receiver, pilots, many, compression, cfo, modulation)

    rivals = {
        "plain eager P3": bursts(PlainP3(), paper.PILOTS, 3),
        "p3": ours("p3", paper.PILOTS, 3),
        "ann, clean": ours("ann"),
        "ann, compression": ours("ann", compression=1),
        "ann, CFO": ours("ann", cfo=0.005),
        "ann, both": ours("ann", compression=1, cfo=0.005),
        "ann, QPSK": ours("ann", 64, modulation="qpsk"),
        "ann, 16-QAM": ours("ann", 128, 24, modulation="16qam"),
        "gmm": ours("gmm"),
        "em": ours("em"),
        "ls": ours("ls"),
    }
    times = race({name: call for name, (_, call) in rivals.items()}, rounds=3)
    each = {name: times[name] / many for name, (many, _) in rivals.items()}
    for name, seconds in each.items():
        print(
            f"{name:18} {seconds * 1e3:8.2f} ms a burst, 1/{each['plain eager P3'] / seconds:.1f} of plain P3"
        )


def in_flowgraph(payload_len: int, compression: float, symbols: int = 4_000_000) -> None:
    pilots, graph = make_pilots(32), gr.top_block()
    bursts = min(2000, symbols // payload_len)
    channel = relay_channel(*pilots, payload_len, compression=compression, bursts=bursts)
    graph.connect(channel, relay_demapper(*pilots, payload_len), blocks.null_sink(gr.sizeof_float))
    began = time.perf_counter()
    graph.run()
    rate = bursts * (32 + payload_len) / (time.perf_counter() - began)
    print(f"flowgraph, payload {payload_len:6}, compression {compression}: {rate / 1e6:.2f} M symbols/s")


if __name__ == "__main__":
    torch.set_num_threads(1)
    per_burst()
    for payload_len in (256, PAYLOAD, 10 * PAYLOAD):
        for compression in (0, 1):
            in_flowgraph(payload_len, compression)
