import gc
import queue
import subprocess
import sys
import textwrap
import weakref

import numpy as np
import pmt
import pytest
from gnuradio import blocks, gr
from hypothesis import given
from hypothesis import strategies as st

from relaychart.blocks.base import Block
from relaychart.blocks.messages import BadMessage, from_pdu, from_pmt, from_time, to_pdu, to_pmt, to_time
from support.blocks import Gate


class Repeater(Block):
    """Holds its input back in groups, repeats each item, and tags each group."""

    def __init__(self, group=1, repeat=1):
        super().__init__("repeater", [np.float32], [np.float32])
        self.group, self.repeat, self.held = group, repeat, np.empty(0, np.float32)

    def process(self, items):
        self.held = np.concatenate([self.held, items])
        while len(self.held) >= self.group:
            self.emit(self.held[: self.group].repeat(self.repeat), tags=[(0, "group", 1)])
            self.held = self.held[self.group :]

    def finish(self):
        self.emit(self.held.repeat(self.repeat))
        self.held = self.held[:0]


class Failing(Block):
    def __init__(self, hook):
        super().__init__("failing", [np.float32], [np.float32])
        self.listen("in", lambda message: self.fail())
        if hook != "message":
            setattr(self, hook, self.fail)

    def finish(self):
        pass

    def fail(self, *args):
        raise ZeroDivisionError("the real cause")


def run(items, block, chunk=10**7):
    graph, sink = gr.top_block(), blocks.vector_sink_f()
    graph.connect(blocks.vector_source_f(items), block, sink)
    graph.run(chunk)
    return sink


@given(size=st.integers(0, 300), group=st.integers(1, 90), repeat=st.integers(1, 5), chunk=st.integers(1, 64))
def test_no_item_or_tag_is_lost_whatever_the_chunks(size, group, repeat, chunk):
    sink = run(np.arange(size), Repeater(group, repeat), chunk)
    assert sink.data() == np.arange(size).repeat(repeat).tolist()
    assert [tag.offset for tag in sink.tags()] == [i * group * repeat for i in range(size // group)]


def test_output_larger_than_any_buffer_leaves_whole():
    assert len(run([1, 2, 3], Repeater(2, 400_000)).data()) == 1_200_000


def test_emitted_input_survives_the_reuse_of_its_buffer():
    class Twice(Block):
        def process(self, items):
            self.emit(items)
            self.emit(items)

    items = np.arange(100_000)
    sink = run(items, Twice("twice", [np.float32], [np.float32]), chunk=500)
    assert sorted(sink.data()) == items.repeat(2).tolist()


def test_a_source_delivers_its_last_items():
    class Once(Block):
        def generate(self, wanted):
            self.emit(np.ones(1_000_000, np.float32))
            return False

    graph, sink = gr.top_block(), blocks.vector_sink_f()
    graph.connect(Once("once", [], [np.float32]), sink)
    graph.run()
    assert len(sink.data()) == 1_000_000


@pytest.mark.parametrize("hook", ["on_start", "process", "message", "finish", "on_stop"])
def test_an_exception_ends_the_whole_graph_with_the_real_error(hook):
    graph, block = gr.top_block(), Failing(hook)
    endless = hook not in ("finish", "on_stop")
    graph.connect(blocks.vector_source_f([1.0] * 100, endless), block, blocks.null_sink(4))
    if endless:
        graph.connect(blocks.null_source(4), blocks.null_sink(4))
    if hook == "message":
        block.gateway._post(pmt.intern("in"), pmt.PMT_T)
    with pytest.raises(ZeroDivisionError, match="the real cause"):
        graph.run()


def test_a_failure_leaves_other_graphs_running():
    healthy = gr.top_block()
    healthy.connect(blocks.vector_source_f(np.ones(3000)), Repeater(), sink := blocks.vector_sink_f())
    healthy.start(1)
    with pytest.raises(ZeroDivisionError):
        run([1.0], Failing("process"))
    healthy.wait()
    assert len(sink.data()) == 3000


@pytest.mark.parametrize(
    "ending",
    [
        "graph.run()",
        "graph.start(); tried.wait()",
        # As a script from GRC ends.
        "def sig_handler(*args): graph.stop(); graph.wait(); sys.exit(0)\n"
        "signal.signal(signal.SIGTERM, sig_handler); graph.start(); threading.Event().wait()",
    ],
)
def test_a_program_exits_non_zero(ending):
    program = textwrap.dedent("""
        import signal, sys, threading, numpy
        from gnuradio import blocks, gr
        from relaychart.blocks.base import Block
        tried = threading.Event()
        class Failing(Block):
            def process(self, items):
                tried.set()
                raise ZeroDivisionError("the real cause")
        graph = gr.top_block()
        graph.connect(blocks.null_source(4), Failing("failing", [numpy.float32]))
    """)
    result = subprocess.run(
        [sys.executable, "-c", program + ending], capture_output=True, text=True, timeout=60
    )
    assert result.returncode == 1
    assert "ZeroDivisionError: the real cause" in result.stderr


def test_a_block_lives_exactly_as_long_as_its_graph():
    graph, sink, block = gr.top_block(), blocks.vector_sink_f(), Repeater()
    inner = gr.hier_block2("inner", gr.io_signature(1, 1, 4), gr.io_signature(1, 1, 4))
    inner.connect(inner, block, inner)
    graph.connect(blocks.vector_source_f([1, 2]), inner, sink)
    alive = weakref.ref(block)
    del block, inner
    gc.collect()
    graph.run()
    assert sink.data() == [1, 2]
    del graph
    gc.collect()
    assert alive() is None


def test_a_malformed_message_is_counted_and_the_next_one_works():
    graph, block, taken = gr.top_block(), Repeater(), []
    block.listen("in", lambda message: taken.append(from_pdu(message)[1].tobytes()))
    graph.connect(blocks.vector_source_f([1]), block, blocks.null_sink(4))
    for message in (pmt.PMT_T, to_pdu({}, b"good")):
        block.gateway._post(pmt.intern("in"), message)
    graph.run()
    assert (block.bad_messages, taken) == (1, [b"good"])


def test_values_survive_the_trip_through_pmt():
    value = {
        "count": np.int64(3),
        "gain": np.float32(0.5),
        "name": "a",
        "ok": True,
        "x": np.complex64([1j, 2]),
    }
    np.testing.assert_equal(from_pmt(to_pmt(value)), value)
    assert from_time(to_time(1_700_000_000.25)) == 1_700_000_000.25
    with pytest.raises(BadMessage):
        from_time(pmt.intern("noon"))


def test_messages_that_wait_when_the_sender_is_done_are_still_handled():
    graph, block, taken = gr.top_block(), Block("listener"), []

    def pass_on(port, message):
        taken.append(pmt.to_long(message))
        if taken[-1] < 9:
            block.gateway._post(pmt.intern(port), pmt.from_long(taken[-1] + 1))

    block.listen("a", lambda message: pass_on("b", message))
    block.listen("b", lambda message: pass_on("a", message))
    block.offer("out")
    graph.msg_connect(block, "out", blocks.message_debug(), "store")
    block.gateway._post(pmt.intern("a"), pmt.from_long(0))
    block.gateway._post(pmt.intern("system"), pmt.cons(pmt.intern("done"), pmt.from_long(1)))
    graph.run()
    assert taken == list(range(10))


class Counting(Block):
    def __init__(self, count):
        super().__init__("counting", [], [np.float32])
        self.count, self.calls = count, []

    def on_start(self):
        self.calls.append("start")

    def generate(self, wanted):
        self.emit(np.arange(self.emitted, min(self.emitted + wanted, self.count), dtype=np.float32))
        return self.emitted < self.count

    def on_stop(self):
        self.calls.append("stop")


@pytest.mark.parametrize("locks", [1, 2])
@pytest.mark.parametrize("count", [1000, 4_000_000], ids=["source done", "source running"])
def test_lock_and_unlock_start_nothing_again(count, locks):
    graph, source, gate, sink = gr.top_block(), Counting(count), Gate(np.float32), blocks.vector_sink_f()
    graph.connect(source, Repeater(group=777), gate, sink)
    gate.run_with_a_lock(graph, locks)
    items = np.array(sink.data())
    assert (np.diff(items) > 0).all() and (count == 1000 or items[-1] == count - 1)
    assert source.calls == ["start", "stop"]


def test_a_stream_that_has_ended_can_be_replaced_under_lock():
    class Keeper(Block):
        def on_start(self):
            self.items = []

        def process(self, items):
            self.items += items.tolist()

        def on_stop(self):
            kept.put(self.items)

    kept, graph, first, keeper = queue.Queue(), gr.top_block(), Counting(3), Keeper("keeper", [np.float32])
    graph.connect(first, keeper)
    graph.start()
    assert kept.get() == [0, 1, 2]
    graph.lock()
    graph.disconnect(first, keeper)
    graph.connect(Counting(2), keeper)
    graph.unlock()
    graph.wait()
    assert (kept.get_nowait(), kept.empty()) == ([0, 1], True)


def test_a_block_that_is_taken_out_under_lock_still_ends():
    graph, source, sink = gr.top_block(), Counting(10**12), blocks.null_sink(4)
    graph.connect(source, sink)
    graph.start()
    graph.lock()
    graph.disconnect(source, sink)
    graph.connect(blocks.vector_source_f([1]), sink)
    graph.unlock()
    graph.wait()
    assert source.calls == ["start", "stop"]


@pytest.mark.parametrize("hook", ["on_start", "process"])
def test_the_error_of_a_block_added_under_lock_is_raised(hook):
    graph = gr.top_block()
    graph.connect(blocks.null_source(4), blocks.null_sink(4))
    graph.start()
    graph.lock()
    graph.connect(blocks.null_source(4), Failing(hook), blocks.null_sink(4))
    graph.unlock()
    with pytest.raises(ZeroDivisionError, match="the real cause"):
        graph.wait()


@pytest.mark.parametrize("alias", ["a->b", "two\nlines", "port:0"])
def test_an_alias_hides_no_error(alias):
    graph, block = gr.top_block(), Failing("process")
    block.set_block_alias(alias)
    graph.connect(blocks.null_source(4), blocks.null_sink(4))
    graph.connect(blocks.null_source(4), block, blocks.null_sink(4))
    with pytest.raises(ZeroDivisionError, match="the real cause"):
        graph.run()


def test_each_message_port_of_an_enclosed_block_can_be_disconnected():
    graph, block, store = gr.top_block(), Repeater(), blocks.message_debug()
    graph.connect(blocks.vector_source_f([1]), block, blocks.null_sink(4))
    for port in ("first", "second"):
        block.offer(port)
        graph.msg_connect(block, port, store, "store")
    graph.run()
    graph.msg_disconnect(block, "second", store, "store")
    assert (block.subscribed("first"), block.subscribed("second")) == (True, False)
