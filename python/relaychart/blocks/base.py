"""The base class of every Python block here."""

import logging
import sys
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pmt
from gnuradio import gr

from relaychart.blocks import supervision
from relaychart.blocks.enclosure import Enclosure
from relaychart.blocks.messages import BadMessage, Pmt, to_pmt

# A call into Python costs tens of microseconds whatever its size, so chunks are large.
CHUNK_BYTES = 1 << 19
_DONE, _PRODUCED = -1, -2
_MESSAGE_WIRING = gr.hier_block2.msg_connect.__code__  # which `msg_disconnect` shares
_log = logging.getLogger(__name__)


class Block(gr.basic_block):
    """A block that can't hang on an exception, crash when unreferenced, or lose the tail of a stream.

    A subclass overrides the hooks that it needs, and hands any amount of output to `emit`. Input waits
    while output is queued, so back-pressure works as usual. No tag is passed on unless it is emitted,
    and outputs after the first may be left unconnected.
    An exception in a hook or a message handler stops the flowgraph, and its `wait` raises that exception.
    """

    def __init__(
        self, name: str, in_sig: Sequence[Any] = (), out_sig: Sequence[Any] = (), optional_input: bool = False
    ) -> None:
        inputs = gr.py_io_signature(0 if optional_input else len(in_sig), len(in_sig), in_sig)
        super().__init__(
            name,
            inputs,
            gr.py_io_signature(0 if optional_input else min(1, len(out_sig)), len(out_sig), out_sig),
        )
        self._by_message = optional_input  # It may have no stream at all.
        self.set_tag_propagation_policy(gr.TPP_DONT)
        # Only a block upstream can say that the input has ended, so one that must know gets its own.
        must_know = out_sig and type(self).finish is not Block.finish
        self._enclosure = Enclosure(self.gateway) if in_sig and must_know else None
        self.inlets = self._enclosure.inlets if self._enclosure else []
        if out_sig:
            chunk = max(1, CHUNK_BYTES // max(np.dtype(kind).itemsize for kind in [*in_sig, *out_sig]))
            for port in range(len(out_sig)):
                self.set_min_output_buffer(port, 4 * chunk)
            self.set_max_noutput_items(chunk)
        self.offset = 0  # items taken from each input in this run, before the present chunk
        self.emitted = 0  # items given to the first output in this run, queued ones included
        self.bad_messages = 0
        self._chunk_size = self._sent = 0
        self._queues: list[deque[np.ndarray]] = [deque() for _ in out_sig]
        self._queued_tags: deque[tuple[int, Pmt, Pmt]] = deque()
        self._input_ended = self._ended = self._failed = False
        self._run: supervision.Run | None = None
        self._open = False  # between `on_start` and `on_stop`

    def on_start(self) -> None:
        """Called at each start of the flowgraph, and if a stream that had ended is replaced under `lock`."""

    def process(self, *inputs: Any) -> None:
        """Takes one chunk, equally long on each input. Copy what you keep: the arrays are reused."""

    def generate(self, wanted: int) -> bool:
        """For a source: emits about `wanted` items, and returns False once there are no more."""
        return False

    def finish(self) -> None:
        """Called once when the input has ended. What it emits is still delivered.

        In a block with no stream output, it is called when the block stops, for whatever reason.
        """

    def on_gap(self) -> None:
        """Called at `unlock`, where GNU Radio empties every buffer. The block goes on where it was."""

    def on_stop(self) -> None:
        """Called once for each `on_start`: when the stream or the flowgraph ends, also after an error."""

    def tags(self, key: str) -> list[tuple[int, Pmt]]:
        """Within `process`: the (index in the chunk, value) of the first input's tags with this key."""
        first = self.nitems_read(0)
        found = self.get_tags_in_range(0, first, first + self._chunk_size, pmt.intern(key))
        return sorted(((tag.offset - first, tag.value) for tag in found), key=lambda tag: tag[0])

    def tag_keys(self) -> set[str]:
        """Within `process`: the keys of all tags on the first input."""
        return {str(tag.key) for tag in self.get_tags_in_window(0, 0, self._chunk_size)}

    def emit(self, *outputs: np.ndarray, tags: Iterable[tuple[int, str, Any]] = ()) -> None:
        """Queues one array for each output, without a copy.

        Tags are (index in the first array, key, value), and go on the first output.
        """
        for index, key, value in sorted(tags, key=lambda tag: tag[0]):
            self._queued_tags.append((self.emitted + int(index), pmt.intern(key), to_pmt(value)))
        for queue, items in zip(self._queues, outputs, strict=True):
            if len(items):
                queue.append(items)
        self.emitted += len(outputs[0])

    def end(self) -> None:
        """Takes no more input, and finishes once the queued output has left."""
        self._ended = True

    def offer(self, port: str) -> None:
        """Declares a message output."""
        self.message_port_register_out(pmt.intern(port))

    def subscribed(self, port: str) -> bool:
        return not pmt.is_null(self.message_subscribers(pmt.intern(port)))

    def publish(self, port: str, value: Any) -> None:
        """Sends a PMT, or a Python value as one."""
        if self.subscribed(port):
            self.message_port_pub(pmt.intern(port), to_pmt(value))

    def listen(self, port: str, handler: Callable[[Pmt], None]) -> None:
        """Declares a message input. Where `handler` raises `BadMessage`, `bad_messages` counts it."""

        def handle(message: Pmt) -> None:
            try:
                handler(message)
            except BadMessage as error:
                self.bad_messages += 1
                if self.bad_messages == 1:
                    _log.warning("%s skipped a message on '%s': %s", self.name(), port, error)

        def guarded(message: Pmt) -> None:
            if not self._open and (not self._queues or self._by_message):
                self._begin()
            self._guard(handle, message)

        # GNU Radio looks a handler up by its name, as an attribute of the block.
        guarded.__name__ = f"_handle_{port}"
        setattr(self, guarded.__name__, guarded)
        self.message_port_register_in(pmt.intern(port))
        self.set_msg_handler(pmt.intern(port), guarded)

    def set_max_noutput_items(self, items: int) -> None:
        self.gateway.set_max_noutput_items(items)
        # This doesn't limit what we may produce. It enlarges the buffer upstream, and saves the scheduler
        # a call to `forecast` for each halving of its request whenever the input is empty.
        self.set_output_multiple(items)

    # The rest is called by GNU Radio, and `close` by the flowgraph's `wait`.

    def to_basic_block(self) -> Any:
        if not (self._run and self._run.graph()):  # No flowgraph holds this block.
            supervision.keep(self)
        # Messages go past the enclosure: `msg_disconnect` mixes up the ports of a hierarchical block.
        for_messages = sys._getframe(1).f_code is _MESSAGE_WIRING
        return self.gateway.to_basic_block() if for_messages or not self._enclosure else self._enclosure

    def start(self) -> bool:
        run = supervision.join(self)
        if run is not self._run:
            self._run, self._ended, self._failed = run, False, False
            self._begin()
        elif self._open:  # The flowgraph was locked. What is queued goes too, so that streams stay in step.
            self._drop_queued()
            self._guard(self.on_gap)
        return True

    def close(self, run: supervision.Run | None) -> None:
        if self._open and run is self._run:
            if not self._queues:
                self._end_input()
            self._open = False
            self._guard(self.on_stop, even_after_failure=True)

    def stop(self) -> bool:
        # GNU Radio may read a sender's "done" before the messages that were sent ahead of it.
        while self.finished() and (waiting := [port for port in self.msg_handlers if self.nmsgs(port)]):
            self.msg_handlers[waiting[0]](self.delete_head_nowait(waiting[0]))
        # A block that was interrupted can't tell `lock` from `stop`, so it stays open until `wait`.
        if self.finished() or self.detail().done():
            self.close(self._run)
        # GNU Radio notes each buffer's size as a maximum, and would then ignore our minimum at a restart.
        for port in range(len(self._queues)):
            self.set_max_output_buffer(port, -1)
        for inlet in self.inlets:
            inlet.set_max_output_buffer(0, -1)
        return True

    def forecast(self, noutput_items: int, ninputs: int) -> list[int]:
        # This is the last call that a block gets when its input has run dry.
        if not any(self._queues) and any(
            inlet.detail().done() and inlet.nitems_written(0) == self.nitems_read(port)
            for port, inlet in enumerate(self.inlets)
        ):
            self._end_input()
        return [0 if any(self._queues) or self._ended or self._failed else 1] * ninputs

    def general_work(self, input_items: list[np.ndarray], output_items: list[np.ndarray]) -> int:
        produced = self._guard(self._work, input_items, output_items)
        return _DONE if produced is None else produced

    def _begin(self) -> None:
        self.offset = self.emitted = 0
        self._drop_queued()
        self._open, self._input_ended = True, False
        self._guard(self.on_start)

    def _drop_queued(self) -> None:
        self._queues = [deque() for _ in self._queues]
        self._queued_tags.clear()
        self._sent = self.emitted

    def _work(self, inputs: list[np.ndarray], outputs: list[np.ndarray]) -> int:
        if any(self._queues):
            self._drain(outputs)
        elif self._ended:
            return _DONE
        elif inputs:
            if not self._open:
                self._begin()
            self._input_ended = False
            self._chunk_size = size = min(map(len, inputs))
            self.process(*(items[:size] for items in inputs))
            self._drain(outputs)
            # Once consumed, the input may be overwritten, and what is still queued may be a view of it.
            self._queues = [deque(_detached(items, inputs) for items in queue) for queue in self._queues]
            self.consume_each(size)
            self.offset += size
        else:
            if not self.generate(len(outputs[0])):
                self.end()
            self._drain(outputs)
        return _DONE if self._ended and not any(self._queues) else _PRODUCED

    def _drain(self, outputs: list[np.ndarray]) -> None:
        for unconnected in self._queues[len(outputs) :]:
            unconnected.clear()
        for port, (queue, output) in enumerate(zip(self._queues, outputs, strict=False)):
            filled = 0
            while queue and filled < len(output):
                items = queue.popleft()
                size = min(len(items), len(output) - filled)
                output[filled : filled + size] = items[:size]
                if size < len(items):
                    queue.appendleft(items[size:])
                filled += size
            if port == 0:
                while self._queued_tags and self._queued_tags[0][0] < self._sent + filled:
                    index, key, value = self._queued_tags.popleft()
                    self.add_item_tag(0, self.nitems_written(0) + index - self._sent, key, value)
                self._sent += filled
            self.produce(port, filled)

    def _end_input(self) -> None:
        if not self._input_ended:
            self._input_ended = True
            self._guard(self.finish)

    def _guard(self, call: Callable[..., Any], *args: Any, even_after_failure: bool = False) -> Any:
        if self._failed and not even_after_failure:
            return None
        try:
            return call(*args)
        except BaseException as error:
            self._failed = True
            assert self._run
            self._run.fail(error)
            return None


def _detached(items: np.ndarray, inputs: list[np.ndarray]) -> np.ndarray:
    return items.copy() if any(np.may_share_memory(items, chunk) for chunk in inputs) else items
