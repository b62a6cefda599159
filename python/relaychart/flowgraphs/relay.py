"""The symbol-level relay: channel, demapper and error counter, at one SNR with one method."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
from gnuradio import gr

from relaychart.blocks.error_counter import error_counter
from relaychart.blocks.relay_channel import relay_channel
from relaychart.blocks.relay_demapper import relay_demapper
from relaychart.errors import UserError
from relaychart.flowgraphs.running import run_to_end
from relaychart.relay.constellation import Constellation
from relaychart.relay.demappers import schedule as paper
from relaychart.relay.model import make_pilots
from relaychart.relay.regions import gap_db
from relaychart.relay.simulation import Conditions
from relaychart.sim.impairments import Impairments

PILOTS = {"bpsk": 32, "qpsk": 64, "16qam": 128}
MOMENTS = 16  # Of a burst, at which the genie is judged if the relative phase turns within it.


@dataclass(frozen=True)
class Point:
    """One point of an error-rate curve."""

    method: str
    conditions: Conditions = field(default_factory=Conditions)
    pilots: int | None = None  # by default PILOTS, or the paper's 2,000 for its procedures
    payload_len: int = 2048
    bursts: int = 500
    warm_up: int = 0  # further bursts at the start, not counted
    max_errors: int = 0
    schedule: paper.Schedule = field(default_factory=paper.Schedule)
    seed: int = 0
    modulation: str = "bpsk"
    network_map: str = "xor"

    @property
    def pilot_count(self) -> int:
        default = paper.PILOTS if self.method in paper.PROCEDURES else PILOTS[self.modulation]
        return default if self.pilots is None else self.pilots


class RelayGraph(gr.top_block):
    def __init__(self, point: Point) -> None:
        super().__init__("relay")
        if point.bursts < 1 or min(point.warm_up, point.seed) < 0:
            raise UserError("there must be at least 1 burst, and the warm-up and the seed can't be negative")
        bits = point.payload_len * Constellation.named(point.modulation).bits
        pilots, conditions = make_pilots(point.pilot_count, point.modulation), point.conditions
        if point.method == "genie":
            # Exact only in Gaussian noise, so it marks what an undistorted receiver could do.
            conditions = replace(conditions, impairments=Impairments())
        self.channel = relay_channel(
            *pilots,
            point.payload_len,
            conditions.snr_db,
            conditions.gain,
            conditions.drift_deg,
            **asdict(conditions.impairments),
            bursts=point.warm_up + point.bursts,
            seed=point.seed,
            modulation=point.modulation,
            cfo_a=conditions.cfo_a,
            cfo_b=conditions.cfo_b,
        )
        self.demapper = relay_demapper(
            *pilots,
            point.payload_len,
            point.method,
            **asdict(point.schedule),
            seed=point.seed,
            modulation=point.modulation,
            network_map=point.network_map,
        )
        self.counter = error_counter(
            point.payload_len, point.warm_up * bits, point.max_errors, point.modulation, point.network_map
        )
        self.connect(self.channel, self.demapper, self.counter)
        for port in (1, 2) if point.network_map == "adaptive" else (1,):
            self.connect((self.channel, port), (self.counter, port))


def measure(point: Point, progress: Callable[[int], object] = lambda bursts: None) -> dict[str, Any]:
    """Runs the flowgraph, and returns its results as plain values. `progress` hears of the bursts done."""
    graph = RelayGraph(point)
    run_to_end(graph, lambda: progress(graph.demapper.receiver.bursts))
    tally, conditions = graph.counter.tally, point.conditions
    gap = gap_db(
        tally.error_rate,
        conditions.snr_db,
        conditions.gain,
        _phases_deg(point, tally.bursts),
        point.modulation,
        point.network_map,
    )
    return {
        "demapper": point.method,
        "snr_db": conditions.snr_db,
        "pilots": point.pilot_count,
        "bursts": tally.bursts,
        "damaged": graph.demapper.receiver.damaged_bursts,
        "bits": tally.bits,
        "errors": tally.errors,
        "ber": tally.error_rate,
        "ber_interval": list(tally.interval()),
        "gap_db": round(gap, 3) if np.isfinite(gap) else None,
        "mutual_information": round(tally.mutual_information, 5),
    }


def _phases_deg(point: Point, bursts: int) -> np.ndarray:
    """[bursts, moments] of h in the counted payloads. The moments are uneven, so that no CFO aliases."""
    symbols = point.pilot_count + point.payload_len * (np.arange(MOMENTS) * (5**0.5 - 1) / 2 % 1)
    starts = point.conditions.drift_deg * (point.warm_up + np.arange(bursts))
    return starts[:, None] + 360 * (point.conditions.cfo_b - point.conditions.cfo_a) * symbols
