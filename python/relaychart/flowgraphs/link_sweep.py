"""The link's end-to-end frame errors and goodput in test mode, one point at a time or as a sweep."""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from scipy.special import stdtrit

from relaychart.files.profile import Profile
from relaychart.flowgraphs.sweep import Finished, Work, cores, run_all
from relaychart.link import SOURCES
from relaychart.link.diagnosis import starting_seconds
from relaychart.link.mac.planner import Policy
from relaychart.link.reports import RunTally
from relaychart.link.simulation import Simulation
from relaychart.link.transport import arq
from relaychart.relay.tally import clustered_interval
from relaychart.sim.air import Conditions

BATCHES = 10  # A point's time is cut into so many parts, whose scatter gives the confidence intervals.


@dataclass(frozen=True)
class LinkPoint:
    conditions: Conditions
    policy: Policy = field(default_factory=Policy)
    demapper: str = "ann"
    seconds: float = 10.0  # of air time that count
    warm_up: float = 0.0  # seconds before those, beyond what the link needs to start
    seed: int = 1
    profile: Profile = field(default_factory=Profile)

    def simulation(self) -> Simulation:
        return Simulation(self.conditions, self.seed, self.demapper, self.profile, **asdict(self.policy))


def sweep(points: Sequence[LinkPoint], jobs: int | None = None, cluster: str | None = None) -> Finished:
    for point in points:
        point.simulation()  # a bad setting is refused before any work is done
    return run_all(Work(measure, points, [BATCHES] * len(points), "batches"), jobs or cores(), cluster)


def measure(point: LinkPoint, progress: Callable[[int], None] = lambda batches: None) -> dict[str, Any]:
    """Goodput is the payload of the good frames in both directions, less the transport's headers."""
    link, tally = point.simulation(), RunTally()
    ends = [link.stations[source] for source in SOURCES]
    link.run(starting_seconds(ends[0]) + point.warm_up)
    for end in ends:
        end.listeners.append(tally)

    def totals() -> list[float]:
        frames, lost = (sum(end.counts[name] for end in ends) for name in ("frames", "bad_frames"))
        return [link.air.time, frames, lost, 8 * (tally.sums["payload"] - arq.OVERHEAD * (frames - lost))]

    running = [totals()]
    for batch in range(1, BATCHES + 1):
        link.run(point.seconds / BATCHES)
        running.append(totals())
        progress(batch)
    seconds, frames, lost, bits = np.diff(running, axis=0).T
    goodput = bits.sum() / seconds.sum()
    error = stdtrit(BATCHES - 1, 0.975) * np.std(bits / seconds, ddof=1) / math.sqrt(BATCHES)
    sent = int(frames.sum())
    return {
        "snr_db": point.conditions.snr_db,
        "scheme": point.policy.scheme,
        "demapper": point.demapper,
        "frames": sent,
        "lost_frames": int(lost.sum()),
        "frame_error_rate": lost.sum() / sent if sent else 1.0,
        "frame_error_interval": clustered_interval(BATCHES, sent, lost.sum(), lost @ lost)
        if sent
        else (0.0, 1.0),
        "goodput_bps": goodput,
        "goodput_interval": (max(goodput - error, 0.0), goodput + error),
        "modes": dict(tally.modes.most_common()),
    }
