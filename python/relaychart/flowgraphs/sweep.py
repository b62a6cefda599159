"""Many points of a curve at once, on this machine's cores or on a Dask cluster."""

import multiprocessing
import os
import signal
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ProcessPoolExecutor, wait
from functools import partial
from typing import Any, NamedTuple

from tqdm import tqdm

from relaychart.errors import UserError
from relaychart.flowgraphs.running import TICK_SECONDS

Finished = Generator[tuple[int, dict[str, Any]], None, None]
Progress = Callable[[int, int], None]  # a point's place in the list, and its steps so far

_steps_done: Any = None  # in a worker: shared with the parent


class Work(NamedTuple):
    measure: Callable[
        ..., dict[str, Any]
    ]  # of a point and, optionally, a function that takes its steps so far
    points: Sequence[Any]
    steps: Sequence[int]  # of each point
    unit: str  # what the progress bar calls a step


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_all(work: Work, jobs: int, cluster: str | None = None) -> Finished:
    """Yields (place in the points, result) as each finishes. Where a point runs doesn't change its result."""
    done = [0] * len(work.points)
    with tqdm(total=sum(work.steps), unit=f" {work.unit}", leave=False, disable=None) as bar:

        def progress(place: int, steps: int) -> None:
            bar.update(max(0, steps - done[place]))
            done[place] = max(steps, done[place])

        jobs = min(len(work.points), jobs)
        run = partial(_on_cluster, cluster) if cluster else partial(_in_workers, jobs) if jobs > 1 else _here
        for place, result in run(work, progress):
            progress(place, work.steps[place])
            yield place, result


def _here(work: Work, progress: Progress) -> Finished:
    for place, point in enumerate(work.points):
        yield place, work.measure(point, partial(progress, place))


def _in_workers(jobs: int, work: Work, progress: Progress) -> Finished:
    context = multiprocessing.get_context("spawn")
    steps_done = context.RawArray("q", len(work.points))
    strangers = set(multiprocessing.active_children())
    with ProcessPoolExecutor(jobs, context, _share, (steps_done,)) as pool:
        try:
            # Workers inherit this mask, so Ctrl-C reaches the parent alone, even while they start.
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            pending = {pool.submit(_measure, work.measure, *item) for item in enumerate(work.points)}
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            while pending:
                finished, pending = wait(pending, TICK_SECONDS)
                for place, steps in enumerate(steps_done):
                    progress(place, steps)
                yield from (future.result() for future in finished)
        finally:
            for worker in set(multiprocessing.active_children()) - strangers:
                worker.terminate()  # the pool would wait for the points that are under way


def _share(steps_done: Any) -> None:
    global _steps_done
    _steps_done = steps_done


def _measure(measure: Callable[..., dict[str, Any]], place: int, point: Any) -> tuple[int, dict[str, Any]]:
    return place, measure(point, partial(_steps_done.__setitem__, place))


def _on_cluster(address: str, work: Work, progress: Progress) -> Finished:
    try:
        from distributed import Client, as_completed
    except ModuleNotFoundError as error:
        raise UserError("--cluster needs Dask: pip install 'dask[distributed]'") from error
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(f"no Dask scheduler answers at {address}: {error}") from error
    with client:
        futures = client.map(work.measure, work.points, pure=False)
        places = {future: place for place, future in enumerate(futures)}
        for future in as_completed(places, loop=client.loop):
            yield places[future], future.result()
