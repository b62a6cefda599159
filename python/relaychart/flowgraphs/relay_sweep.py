"""The points of the relay's error-rate curves, as a sweep."""

from collections.abc import Sequence

from relaychart.flowgraphs.relay import Point, RelayGraph, measure
from relaychart.flowgraphs.sweep import Finished, Work, cores, run_all
from relaychart.relay.constellation import Constellation
from relaychart.relay.demappers.schedule import PROCEDURES

# A worker takes seconds to load torch, which a shorter sweep wouldn't repay.
MIN_SYMBOLS_FOR_WORKERS = 8_000_000
SYMBOLS_A_PAPER_PILOT = 100  # that take as long to demap as a pilot takes the paper's training


def sweep(points: Sequence[Point], jobs: int | None = None, cluster: str | None = None) -> Finished:
    for point in points:
        RelayGraph(point).disconnect_all()  # a bad setting is refused before any work is done
    default_jobs = cores() if sum(map(_cost, points)) > MIN_SYMBOLS_FOR_WORKERS else 1
    work = Work(measure, points, [point.warm_up + point.bursts for point in points], "bursts")
    return run_all(work, jobs or default_jobs, cluster)


def _cost(point: Point) -> int:
    a_pilot = SYMBOLS_A_PAPER_PILOT if point.method in PROCEDURES else 1
    a_symbol = Constellation.named(point.modulation).bits ** 2
    return (point.warm_up + point.bursts) * (a_symbol * point.payload_len + a_pilot * point.pilot_count)
