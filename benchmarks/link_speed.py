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
from relaychart.files.recording import RecordingWriter
from relaychart.flowgraphs.link import LinkGraph
from relaychart.link.profile import Profile
from relaychart.link.simulation import Simulation
from relaychart.link.station import CYCLE_SAMPLES, Report
from relaychart.link.waveform import SPS
from relaychart.sim.air import Conditions

CYCLES = 400


def record(path: Path, node: str, profile: Profile, conditions: Conditions) -> None:
    link = Simulation(conditions, 1, "map", profile)
    with RecordingWriter(path, profile.symbol_rate * SPS) as writer:
        link.taps[node] = writer.write
        link.run(CYCLES * CYCLE_SAMPLES / link.air.sample_rate)


def replay(label: str, name: str, node: StationBlock, path: Path) -> None:
    """A frame's latency is from the slot's last sample to the burst that answers it, training included."""
    reports: list[Report] = []
    node.station.listeners.append(reports.append)
    graph = LinkGraph({name: node}, "recording", node.station.profile, recording=path)
    wall, cpu = time.perf_counter(), time.process_time()
    graph.run_until(lambda seconds: False)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    seconds, frames = node.station.seconds, node.station.counts["frames"]
    line = f"  {label:34} {seconds / wall:5.1f} x real time, {cpu / seconds:4.0%} of a core"
    line += f", {frames} frames"
    if name == "relay":
        median, high = 1e3 * np.percentile([each["latency"] for each in reports if each["heard"]], [50, 99])
        line += f"; latency a frame {median:.1f} ms median, {high:.1f} ms 99th percentile"
        line += f"; network used on {sum(each['used_network'] for each in reports)}"
    print(line)


def main() -> None:
    clean = Conditions(snr_db=8)
    # Here the learned demapper comes to use its network on whole frames, which is its slowest case.
    clipped = Conditions(imbalance_db=0, flaws={"relay": {"rx_gain_db": 30}})
    with tempfile.TemporaryDirectory() as folder:
        for symbol_rate in (1e6, 250e3):
            profile = Profile(symbol_rate=symbol_rate)
            print(f"{symbol_rate / 1e3:g} kBd, a cycle of {1e3 * CYCLE_SAMPLES / SPS / symbol_rate:.1f} ms")
            paths = {name: Path(folder, f"{name}{symbol_rate:.0f}") for name in ("clean", "clipped", "a")}
            record(paths["clean"], "relay", profile, clean)
            replay("relay, ann", "relay", relay_node(profile, seed=1), paths["clean"])
            if symbol_rate == 1e6:
                replay("relay, map", "relay", relay_node(profile, "map"), paths["clean"])
                record(paths["clipped"], "relay", profile, clipped)
                replay(
                    "relay, ann, receiver clipping", "relay", relay_node(profile, seed=1), paths["clipped"]
                )
                record(paths["a"], "a", profile, clean)
                replay("end node", "a", end_node("a", profile, test_seed=1), paths["a"])


if __name__ == "__main__":
    main()
