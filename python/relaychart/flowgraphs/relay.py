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
from relaychart.relay import paper
from relaychart.relay.model import make_pilots
from relaychart.relay.regions import gap_db
from relaychart.relay.simulation import Conditions
from relaychart.sim.impairments import Impairments

PILOTS = 32


@dataclass(frozen=True)
class Point:
    """One point of an error-rate curve."""

    method: str
    conditions: Conditions = field(default_factory=Conditions)
    pilots: int | None = None  # by default 32, or the paper's 2,000 for its procedures
    payload_len: int = 2048
    bursts: int = 500
    warm_up: int = 0  # further bursts at the start, not counted
    max_errors: int = 0
    schedule: paper.Schedule = field(default_factory=paper.Schedule)
    seed: int = 0

    @property
    def pilot_count(self) -> int:
        default = paper.PILOTS if self.method in paper.PROCEDURES else PILOTS
        return default if self.pilots is None else self.pilots


class RelayGraph(gr.top_block):
    def __init__(self, point: Point) -> None:
        super().__init__("relay")
        if point.bursts < 1 or min(point.warm_up, point.seed) < 0:
            raise UserError("there must be at least 1 burst, and the warm-up and the seed can't be negative")
        pilots, conditions = make_pilots(point.pilot_count), point.conditions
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
        )
        self.demapper = relay_demapper(
            *pilots, point.payload_len, point.method, **asdict(point.schedule), seed=point.seed
        )
        self.counter = error_counter(point.payload_len, point.warm_up * point.payload_len, point.max_errors)
        self.connect(self.channel, self.demapper, self.counter)
        self.connect((self.channel, 1), (self.counter, 1))


def measure(point: Point, progress: Callable[[int], object] = lambda bursts: None) -> dict[str, Any]:
    """Runs the flowgraph, and returns its results as plain values. `progress` hears of the bursts done."""
    graph = RelayGraph(point)
    run_to_end(graph, lambda: progress(graph.demapper.receiver.bursts))
    tally, conditions = graph.counter.tally, point.conditions
    phases = conditions.drift_deg * (point.warm_up + np.arange(tally.bursts))
    gap = gap_db(tally.error_rate, conditions.snr_db, conditions.gain, phases)
    return {
        "demapper": point.method,
        "snr_db": conditions.snr_db,
        "pilots": point.pilot_count,
        "bursts": tally.bursts,
        "bits": tally.bits,
        "errors": tally.errors,
        "ber": tally.error_rate,
        "ber_interval": list(tally.interval()),
        "gap_db": round(gap, 3) if np.isfinite(gap) else None,
        "mutual_information": round(tally.mutual_information, 5),
    }
