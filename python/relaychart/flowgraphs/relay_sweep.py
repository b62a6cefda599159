"""Many points of the relay's error-rate curves at once, on this machine's cores or on a Dask cluster."""

import multiprocessing
import os
import signal
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ProcessPoolExecutor, wait
from functools import partial
from typing import Any

from tqdm import tqdm

from relaychart.errors import UserError
from relaychart.flowgraphs.relay import Point, RelayGraph, measure
from relaychart.flowgraphs.running import TICK_SECONDS
from relaychart.relay.constellation import Constellation
from relaychart.relay.demappers.schedule import PROCEDURES

Finished = Generator[tuple[int, dict[str, Any]], None, None]
Progress = Callable[[int, int], None]  # a point's place in the list, and its bursts so far

# A worker takes seconds to load torch, which a shorter sweep wouldn't repay.
MIN_SYMBOLS_FOR_WORKERS = 8_000_000
SYMBOLS_A_PAPER_PILOT = 100  # that take as long to demap as a pilot takes the paper's training

_bursts_done: Any = None  # in a worker: shared with the parent


def sweep(points: Sequence[Point], jobs: int | None = None, cluster: str | None = None) -> Finished:
    """Yields (place in `points`, result) as each finishes. Where a point runs doesn't change its result."""
    for point in points:
        RelayGraph(point).disconnect_all()  # a bad setting is refused before any work is done
    sizes, done = [point.warm_up + point.bursts for point in points], [0] * len(points)
    with tqdm(total=sum(sizes), unit=" bursts", leave=False, disable=None) as bar:

        def progress(place: int, bursts: int) -> None:
            bar.update(max(0, bursts - done[place]))
            done[place] = max(bursts, done[place])

        jobs = min(len(points), jobs or _default_jobs(points))
        run = partial(_on_cluster, cluster) if cluster else partial(_in_workers, jobs) if jobs > 1 else _here
        for place, result in run(points, progress):
            progress(place, sizes[place])
            yield place, result


def _cost(point: Point) -> int:
    a_pilot = SYMBOLS_A_PAPER_PILOT if point.method in PROCEDURES else 1
    a_symbol = Constellation.named(point.modulation).bits ** 2
    return (point.warm_up + point.bursts) * (a_symbol * point.payload_len + a_pilot * point.pilot_count)


def _default_jobs(points: Sequence[Point]) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return cores if sum(map(_cost, points)) > MIN_SYMBOLS_FOR_WORKERS else 1


def _here(points: Sequence[Point], progress: Progress) -> Finished:
    for place, point in enumerate(points):
        yield place, measure(point, partial(progress, place))


def _in_workers(jobs: int, points: Sequence[Point], progress: Progress) -> Finished:
    context = multiprocessing.get_context("spawn")
    bursts_done = context.RawArray("q", len(points))
    strangers = set(multiprocessing.active_children())
    with ProcessPoolExecutor(jobs, context, _share, (bursts_done,)) as pool:
        try:
            # Workers inherit this mask, so Ctrl-C reaches the parent alone, even while they start.
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            pending = {pool.submit(_work, *item) for item in enumerate(points)}
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            while pending:
                finished, pending = wait(pending, TICK_SECONDS)
                for place, bursts in enumerate(bursts_done):
                    progress(place, bursts)
                yield from (future.result() for future in finished)
        finally:
            for worker in set(multiprocessing.active_children()) - strangers:
                worker.terminate()  # the pool would wait for the points that are under way


def _share(bursts_done: Any) -> None:
    global _bursts_done
    _bursts_done = bursts_done


def _work(place: int, point: Point) -> tuple[int, dict[str, Any]]:
    return place, measure(point, partial(_bursts_done.__setitem__, place))


def _on_cluster(address: str, points: Sequence[Point], progress: Progress) -> Finished:
    try:
        from distributed import Client, as_completed
    except ModuleNotFoundError as error:
        raise UserError("--cluster needs Dask: pip install 'dask[distributed]'") from error
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(f"no Dask scheduler answers at {address}: {error}") from error
    with client:
        places = {future: place for place, future in enumerate(client.map(measure, points, pure=False))}
        for future in as_completed(places, loop=client.loop):
            yield places[future], future.result()
