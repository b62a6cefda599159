"""Ties our blocks to the flowgraph that runs them.

GNU Radio holds no reference to a Python block, and gives it no way to reach its flowgraph. So this module
wraps the two calls of `top_block` within which blocks start, `start` and `unlock`, to learn whose they are,
and `wait`, to end them and to raise their error. A flowgraph with none of our blocks behaves as before.
"""

import atexit
import functools
import os
import signal
import sys
import threading
import traceback
import weakref
from collections.abc import Callable
from typing import Any

from gnuradio import gr

# How long a stopped flowgraph's error may go unclaimed before a script from GRC is told to end.
GRACE_SECONDS = 1.0


class Run:
    """A flowgraph from its `start` to the end of its `wait`, however often it is locked in between."""

    def __init__(self, graph: Any) -> None:
        self.graph = weakref.ref(graph)
        self.blocks: set[Any] = vars(graph).setdefault("_relaychart_blocks", set())  # of every run so far
        self.error: BaseException | None = None
        self.ended = threading.Event()
        self.ends_program = False

    def fail(self, error: BaseException) -> None:
        """Stops the flowgraph, whose `wait` then raises its first error."""
        if self.error is None:
            self.error = error
            # Not from the block's own thread: `start` may still be waiting for it.
            threading.Thread(target=self._stop, daemon=True).start()

    def _stop(self) -> None:
        with _lock:
            if not self.ended.is_set() and (graph := self.graph()):
                graph.stop()
        # A script from GRC sits in Qt's loop or at a prompt, and calls `wait` only from its signal handler.
        from_grc = getattr(signal.getsignal(signal.SIGTERM), "__name__", "") == "sig_handler"
        if from_grc and not self.ended.wait(GRACE_SECONDS):
            self.ends_program = True
            os.kill(os.getpid(), signal.SIGTERM)


_lock = threading.RLock()
_connected: set[Any] = set()  # blocks that wait for a flowgraph to start them
_running: set[Any] = set()  # flowgraphs with blocks of ours, until their `wait` returns
_launching: Any = None  # a weak reference to the flowgraph that was last started or unlocked


def keep(block: Any) -> None:
    """The block lives until a flowgraph starts it, and then as long as that flowgraph."""
    _connected.add(block)


def join(block: Any) -> Run:
    """The run of the flowgraph that is starting `block`."""
    graph = _launching()
    graph._relaychart_run.blocks.add(block)
    _running.add(graph)
    _connected.discard(block)
    return graph._relaychart_run


def _launches(plain: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(plain)
    def launch(graph: Any, *args: Any, **kwargs: Any) -> None:
        global _launching
        with _lock:  # GNU Radio returns once every block has started, so they all find this flowgraph.
            if graph not in _running:
                graph._relaychart_run = Run(graph)
            _launching = weakref.ref(graph)
            plain(graph, *args, **kwargs)

    return launch


def _ends(plain: Callable[[Any], None]) -> Callable[[Any], None]:
    @functools.wraps(plain)
    def wait(graph: Any) -> None:
        plain(graph)
        with _lock:
            if graph not in _running:
                return
            run = graph._relaychart_run
            for block in run.blocks:
                block.close(run)
            _running.discard(graph)
            run.ended.set()
        if run.error and run.ends_program:
            traceback.print_exception(run.error)
            raise SystemExit(1)
        if run.error:
            raise run.error

    return wait


@atexit.register
def _end_flowgraphs() -> None:
    """A program that never called `wait` must still save its work, and not end as if all were well."""
    failed = False
    for graph in list(_running):
        graph.stop()
        try:
            graph.wait()
        except BaseException:
            traceback.print_exc()
            failed = True
    if failed:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(1)


gr.top_block.start = _launches(gr.top_block.start)
gr.top_block.unlock = _launches(gr.top_block.unlock)
gr.top_block.wait = _ends(gr.top_block.wait)
