"""`relaychart link`: the figures of a run, as a dict and as text."""

import math
from typing import Any

from relaychart.blocks.end_node import end_node
from relaychart.flowgraphs.link import LinkGraph
from relaychart.link.reports import RunTally

_COUNTS = ("frames", "bad_frames", "missed_beacons", "retransmissions", "late", "underflows", "overflows")
_MODES_SHOWN = 3


def summarise(
    graph: LinkGraph, tallies: dict[str, RunTally], files: bool, settled_at: float
) -> dict[str, Any]:
    """`settled_at` is when both files were known to have arrived; infinite if they never were."""
    station = next(iter(graph.nodes.values())).station
    seconds = graph.air.air.time if graph.air else station.seconds
    summary: dict[str, Any] = {"air_seconds": seconds, "nodes": {}}
    for name, node in graph.nodes.items():
        counts = dict(node.station.counts) | node.totals()
        summary["nodes"][name] = {key: counts.get(key, 0) for key in _COUNTS} | {
            "hears": tallies[name].heard(),
            "modes": dict(tallies[name].modes.most_common()),
        }
    if "relay" in tallies and (sums := tallies["relay"].sums)["bits"]:
        bits, errors = int(sums["bits"]), int(sums["errors"])
        summary["uncoded"] = {"bits": bits, "errors": errors, "rate": errors / bits}
    if files:
        transfers = [node.transfer for node in graph.nodes.values() if isinstance(node, end_node)]
        sizes = [transfers[0].sent_bytes, transfers[0].received_bytes]
        seconds = min(seconds, settled_at) or math.inf
        summary |= {
            "complete": all(transfer.settled for transfer in transfers),
            "saved": [str(transfer.receive_path) for transfer in transfers if transfer.saved],
            "bytes": sum(sizes),
            "goodput_bps": 8 * sum(sizes) / seconds,
        }
    return summary


def format_summary(summary: dict[str, Any]) -> str:
    nodes = summary["nodes"]
    lines = [f"{summary['air_seconds']:.2f} s of air time in {summary['wall_seconds']:.2f} s"]
    if "relay" in nodes:
        lines[0] += f", demapper {summary['demapper']}"
    lines.append("node   frames  frame errors  missed beacons  retransmissions  late  underflows  overflows")
    for name, node in nodes.items():
        cells = (
            f"{node[key]:{width}}" for key, width in zip(_COUNTS, (6, 12, 14, 15, 4, 10, 9), strict=True)
        )
        lines.append(f"{name:5}  " + "  ".join(cells))
    for name, node in nodes.items():
        for sender, heard in node["hears"].items():
            lines.append(
                f"{sender + ' at ' + name + ':':11} SNR {heard['snr_db']:.1f} dB, "
                f"level {heard['level_db']:.1f} dBFS, carrier offset {heard['offset_hz']:+.0f} Hz"
            )
    modes = next(iter(nodes.values()))["modes"]
    lines += [f"{count / sum(modes.values()):4.0%} of the frames: {name}" for name, count in modes.items()][
        :_MODES_SHOWN
    ]
    if uncoded := summary.get("uncoded"):
        lines.append("uncoded errors at the relay: {errors} in {bits} bits, {rate:.2e}".format(**uncoded))
    if summary.get("complete"):
        lines.append(f"goodput {summary['goodput_bps'] / 1e3:.1f} kbit/s for {summary['bytes']} bytes")
    return "\n".join(lines + [f"received {path}" for path in summary.get("saved", [])])
