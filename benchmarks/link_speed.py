"""How fast the link's nodes run in a flowgraph, from recorded samples in to bursts out.

./run python benchmarks/link_speed.py
"""

import tempfile
import time
from pathlib import Path

import numpy as np

from relaychart.blocks.end_node import end_node
from relaychart.blocks.relay_node import relay_node
from relaychart.blocks.station import StationBlock
from relaychart.files.profile import Profile
from relaychart.files.recording import RecordingWriter
from relaychart.flowgraphs.link import LinkGraph
from relaychart.link.mac.cycle import CYCLE_SAMPLES
from relaychart.link.phy.waveform import SPS
from relaychart.link.simulation import Simulation
from relaychart.link.station import Report
from relaychart.sim.air import Conditions

CYCLES = 250


def record(path: Path, node: str, profile: Profile, conditions: Conditions, scheme: str) -> None:
    link = Simulation(conditions, 1, "map", profile, scheme=scheme)
    with RecordingWriter(path, profile.symbol_rate * SPS) as writer:
        link.taps[node] = writer.write
        link.run(CYCLES * CYCLE_SAMPLES / link.air.sample_rate)


def replay(label: str, name: str, node: StationBlock, path: Path) -> None:
    """A frame's latency is from the uplink's last sample until it is decoded, training included."""
    reports: list[Report] = []
    node.station.listeners.append(reports.append)
    graph = LinkGraph({name: node}, "recording", node.station.profile, recording=path)
    wall, cpu = time.perf_counter(), time.process_time()
    graph.run_until(lambda seconds: False)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    seconds, frames = node.station.seconds, node.station.counts["frames"]
    line = f"  {label:44} {seconds / wall:5.1f} x real time, {cpu / seconds:4.0%} of a core"
    line += f", {frames} frames"
    if name == "relay":
        median, high = 1e3 * np.percentile([each["latency"] for each in reports if each["heard"]], [50, 99])
        line += f"; latency a frame {median:.1f} ms median, {high:.1f} ms 99th percentile"
        line += f"; network used on {sum(each['used_network'] for each in reports)}"
    print(line)


def main() -> None:
    clean = Conditions(imbalance_db=0)  # At 10 dB the joint decoder needs most rounds.
    # Here the learned demapper comes to use its network on whole frames, which is its slowest case.
    clipped = Conditions(snr_db=18, imbalance_db=0, clipping=1)
    cases = [
        (250e3, "auto", clean, "ann"),
        (250e3, "auto", clean, "map"),
        (250e3, "joint", clipped, "ann"),
        (1e6, "auto", clean, "map"),
        (1e6, "3-slot", clean, "ann"),
        (1e6, "auto", clean, None),  # an end node
    ]
    for symbol_rate, scheme, conditions, demapper in cases:
        profile, name = Profile(symbol_rate=symbol_rate), "relay" if demapper else "a"
        node = relay_node(profile, demapper, seed=1) if demapper else end_node("a", profile, test_seed=1)
        label = f"{symbol_rate / 1e3:g} kBd, {scheme}, {demapper or 'end node'}"
        with tempfile.TemporaryDirectory() as folder:
            record(Path(folder, name), name, profile, conditions, scheme)
            replay(label + ", clipping" * (conditions is clipped), name, node, Path(folder, name))


if __name__ == "__main__":
    main()
