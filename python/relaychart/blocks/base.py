"""The base class of every Python block here."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pmt
from gnuradio import blocks, gr

from relaychart.blocks import supervision
from relaychart.blocks.messages import BadMessage, Pmt, to_pmt

# A call into Python costs tens of microseconds whatever its size, so chunks are large.
CHUNK_BYTES = 1 << 19
_DONE, _PRODUCED = -1, -2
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
        super().__init__(name, inputs, gr.py_io_signature(min(1, len(out_sig)), len(out_sig), out_sig))
        supervision.register(self)
        self.set_tag_propagation_policy(gr.TPP_DONT)
        # Only a block upstream can say that the input has ended, so one that must know gets its own.
        must_know = out_sig and type(self).finish is not Block.finish
        self.inlets = [blocks.copy(np.dtype(kind).itemsize) for kind in in_sig] if must_know else []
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

    def on_start(self) -> None:
        """Called at each start of the flowgraph."""

    def process(self, *inputs: Any) -> None:
        """Takes one chunk, equally long on each input. Copy what you keep: the arrays are reused."""

    def generate(self, wanted: int) -> bool:
        """For a source: emits about `wanted` items, and returns False once there are no more."""
        return False

    def finish(self) -> None:
        """Called once when the input has ended. What it emits is still delivered.

        In a block with no stream output, it is called when the block stops, for whatever reason.
        """

    def on_stop(self) -> None:
        """Called at each stop, also after an error."""

    def tags(self, key: str) -> list[tuple[int, Pmt]]:
        """Within `process`: the (index in the chunk, value) of the first input's tags with this key."""
        first = self.nitems_read(0)
        found = self.get_tags_in_range(0, first, first + self._chunk_size, pmt.intern(key))
        return sorted(((tag.offset - first, tag.value) for tag in found), key=lambda tag: tag[0])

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

    # The rest is called by GNU Radio.

    def start(self) -> bool:
        self.offset = self.emitted = self._sent = 0
        self._queues = [deque() for _ in self._queues]
        self._queued_tags.clear()
        self._input_ended = self._ended = self._failed = False
        self._guard(self.on_start)
        return True

    def stop(self) -> bool:
        # GNU Radio may read a sender's "done" before the messages that were sent ahead of it.
        while self.finished() and (waiting := [port for port in self.msg_handlers if self.nmsgs(port)]):
            self.msg_handlers[waiting[0]](self.delete_head_nowait(waiting[0]))
        if not self._queues:
            self._end_input()
        self._guard(self.on_stop, even_after_failure=True)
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

    def _work(self, inputs: list[np.ndarray], outputs: list[np.ndarray]) -> int:
        if any(self._queues):
            self._drain(outputs)
        elif self._ended:
            return _DONE
        elif inputs:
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
            supervision.report(self, error)
            return None


def _detached(items: np.ndarray, inputs: list[np.ndarray]) -> np.ndarray:
    return items.copy() if any(np.may_share_memory(items, chunk) for chunk in inputs) else items
