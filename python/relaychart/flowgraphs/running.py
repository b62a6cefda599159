"""Running a flowgraph from a command."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

TICK_SECONDS = 0.1


def run_to_end(graph: Any, tick: Callable[[], object] = lambda: None) -> None:
    """Runs a flowgraph, and calls `tick` now and then, as for a progress bar.

    On Ctrl-C, or an exception from `tick`, it stops the blocks, lets them save their work, and raises.
    `top_block.run` would return as if the work were done.
    """
    with ThreadPoolExecutor(1) as waiter:
        graph.start()
        finished = waiter.submit(graph.wait)
        try:
            while not wait([finished], TICK_SECONDS).done:
                tick()
        finally:
            if not finished.done():
                graph.stop()
            finished.result()
