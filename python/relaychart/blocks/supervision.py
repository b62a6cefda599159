"""Ties our blocks to the flowgraph that runs them.

GNU Radio holds no reference to a Python block, gives it no way to fail its flowgraph, and doesn't tell
it when its input has ended. So importing this module wraps the calls that connect, start and wait for
a flowgraph. One with none of our blocks behaves as before.
"""

import atexit
import functools
import os
import re
import signal
import sys
import threading
import traceback
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakValueDictionary

from gnuradio import gr

Edge = tuple[Any, ...]  # source, its port, destination, its port; or a block alone

# How long a stopped flowgraph's error may go unclaimed before the program is told to end.
GRACE_SECONDS = 1.0


@dataclass(eq=False)
class _Failure:
    block: Any
    error: BaseException
    claimed: threading.Event = field(default_factory=threading.Event)
    ends_program: bool = False


_lock = threading.RLock()
_ours: WeakValueDictionary[str, Any] = WeakValueDictionary()
_connected: dict[str, Any] = {}  # blocks that no flowgraph has started yet
_running: set[Any] = set()
_failures: list[_Failure] = []


def register(block: Any) -> None:
    """Once connected, the block lives until a flowgraph starts it, and then as long as that flowgraph."""
    _ours[block.identifier()] = block


def report(block: Any, error: BaseException) -> None:
    """Stops the block's flowgraph, whose `wait` then raises `error`."""
    failure = _Failure(block, error)
    _failures.append(failure)
    # Not from the block's own thread: `start` may still be waiting for it.
    threading.Thread(target=_stop_flowgraph, args=(failure,), daemon=True).start()


def _blocks(graph: Any) -> dict[str, Any]:
    """Our blocks in a started flowgraph, those added under `lock` included."""
    owned = vars(graph).setdefault("_relaychart_blocks", {})
    if _connected:
        edges = graph.edge_list() + graph.msg_edge_list()
        aliases = {end.rpartition(":")[0] for end in re.split("->|\n", edges)}
        for name, block in list(_connected.items()):
            if block.alias() in aliases:
                owned[name] = _connected.pop(name)
    return owned


def _stop_flowgraph(failure: _Failure) -> None:
    with _lock:
        for graph in _running:
            if failure.block in _blocks(graph).values() and not failure.claimed.is_set():
                graph.stop()
    if failure.claimed.wait(GRACE_SECONDS):
        return
    # A script from GRC sits in Qt's loop or at a prompt, and calls `wait` only from its signal handler.
    handler = signal.getsignal(signal.SIGTERM)
    if getattr(handler, "__name__", "") == "sig_handler":
        failure.ends_program = True
        os.kill(os.getpid(), signal.SIGTERM)


def _wrap_top_block() -> None:
    plain_start, plain_wait = gr.top_block.start, gr.top_block.wait

    @functools.wraps(plain_start)
    def start(graph: Any, *args: Any, **kwargs: Any) -> None:
        with _lock:
            plain_start(graph, *args, **kwargs)
            if _blocks(graph):
                _running.add(graph)

    @functools.wraps(plain_wait)
    def wait(graph: Any) -> None:
        plain_wait(graph)
        with _lock:
            if graph not in _running:
                return
            _running.remove(graph)
            own = [failure for failure in _failures if failure.block in _blocks(graph).values()]
            for failure in own:
                _failures.remove(failure)
                failure.claimed.set()
        if own and own[0].ends_program:
            traceback.print_exception(own[0].error)
            raise SystemExit(1)
        if own:
            raise own[0].error

    gr.top_block.start, gr.top_block.wait = start, wait


def _wrap_connections() -> None:
    def connect(parent: Any, *edge: Any) -> None:
        _keep(edge)
        for part in _through_inlet(edge):
            parent._impl.primitive_connect(*part)

    def disconnect(parent: Any, *edge: Any) -> None:
        for part in _through_inlet(edge):
            parent._impl.primitive_disconnect(*part)

    def msg_connect(parent: Any, *edge: Any) -> None:
        _keep(edge)
        parent._impl.primitive_msg_connect(*edge)

    gr.hier_block2.primitive_connect = connect
    gr.hier_block2.primitive_disconnect = disconnect
    gr.hier_block2.primitive_msg_connect = msg_connect


def _keep(edge: Edge) -> None:
    for name in (end.identifier() for end in edge[::2]):
        if (block := _ours.get(name)) is not None:
            _connected[name] = block


def _through_inlet(edge: Edge) -> list[Edge]:
    """The edge itself or, into a block that has `inlets`, the two edges that replace it."""
    block = _ours.get(edge[2].identifier()) if len(edge) == 4 else None
    if block is None or not 0 <= edge[3] < len(block.inlets):
        return [edge]
    inlet = block.inlets[edge[3]].to_basic_block()
    return [(*edge[:2], inlet, 0), (inlet, 0, *edge[2:])]


@atexit.register
def _end_flowgraphs() -> None:
    """A program that never called `wait` must still save its work, and not end as if all were well."""
    for graph in list(_running):
        graph.stop()
        gr.top_block.wait.__wrapped__(graph)
    if _failures:
        traceback.print_exception(_failures[0].error)
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(1)


_wrap_top_block()
_wrap_connections()
