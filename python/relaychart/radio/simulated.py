"""Simulated radios with UHD's ports, tags and messages, on an air whose clock waits for the nodes.

GNU Radio refuses a loop of streams, so each radio is a source and a sink that share a `simulated_air`. The
source tags the last sample of each step. A node hands that tag on, after any bursts that the step gave rise
to, and the air takes its next step once every sink has it. The machine's load then can't change a result.

A filter or a resampler on the way keeps the last samples, and so the tag, until more come. Once the air has
stood still, it therefore stays some steps ahead of the tags. That changes nothing that a node receives:
a node makes its bursts a lead ahead, and a burst's lateness is judged by the step that it answers.
"""

import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from dataclasses import fields, replace

import numpy as np
import pmt

from relaychart.blocks import keys
from relaychart.blocks.base import Block
from relaychart.blocks.framing import Framer
from relaychart.blocks.messages import Pmt, to_pmt, to_time_tag
from relaychart.dsp.radio_time import DeviceTime
from relaychart.errors import UserError
from relaychart.files.profile import ProfileLike, load_profile
from relaychart.link.simulation import make_air
from relaychart.sim.air import STEP, Channel, Conditions
from relaychart.sim.air_radio import Chunk

_WAIT_SECONDS = 0.05  # a source must return now and then, or its flowgraph couldn't stop
_HELD_SECONDS = 1.0  # of standing still, after which some block is taken to hold samples back
_STUCK_SECONDS = 20.0
_CATCH_UP_SECONDS = 0.1  # in real time: a step that ends a slot takes longer than the others


class simulated_air:
    """What the simulated radios of one flowgraph share. `sim.air.Conditions` explains the settings.

    It runs as fast as the nodes can follow or, with `real_time`, no faster than the wall clock.
    The flowgraph ends once `until()` is true. That is asked between steps.
    """

    def __init__(
        self,
        profile: ProfileLike = "",
        snr_db: float = Conditions.snr_db,
        imbalance_db: float = Conditions.imbalance_db,
        ppm: float = Conditions.ppm,
        host_latency: float = Conditions.host_latency,
        loss: float = 0.0,
        late: float = 0.0,
        overflows: float = 0.0,
        seed: int = 0,
        real_time: bool = False,
        doppler: float = 0.0,
        delay_spread: float = 0.0,
        k_factor: float = 0.0,
        channel: Channel | None = None,
        compression: float = 0.0,
        tone: float = 0.0,
        pulses: float = 0.0,
        pulse_length: float = Conditions.pulse_length,
        pulse_period: float = Conditions.pulse_period,
        iq_gain_db: float = 0.0,
        iq_phase_deg: float = 0.0,
        clipping: float = 0.0,
    ) -> None:
        given = locals()
        conditions = Conditions(
            **{each.name: given[each.name] for each in fields(Conditions) if each.name in given}
        )
        profile = load_profile(profile)
        self.air = make_air(profile, conditions, seed)
        # A burst is due a lead after the sample that gave rise to it, which may be the first of its step.
        self._most_ahead = max(1, int(profile.lead / STEP) - 2)
        self.until: Callable[[], bool] = lambda: False
        self.real_time = real_time
        self._next_step_at = 0.0
        self._changed = threading.Condition()
        self._running: dict[tuple[str, str], bool] = {}  # by node and "source" or "sink"
        self._chunks: dict[str, Chunk] = {}  # rendered, and not yet taken by their source
        self._unanswered: dict[str, deque[int]] = {}  # by sink: the steps whose tags it has yet to get
        self._ahead = 0  # how many of those there may be when the air moves on
        self._still_seconds = 0.0
        self._ended = False

    def set_snr_db(self, snr_db: float) -> None:
        self.air.conditions = replace(self.air.conditions, snr_db=snr_db)

    def set_loss(self, loss: float) -> None:
        self.air.conditions = replace(self.air.conditions, loss=loss)

    def has_room_for(self, node: str, side: str) -> bool:
        """Whether such a radio could belong to the same flowgraph as those already attached."""
        return (node, side) not in self._running and not self._ended and not any(self._running.values())

    def attach(self, node: str, side: str) -> None:
        if (node, side) in self._running:
            raise UserError(f"the simulated air already has a radio {side} for node {node!r}")
        self._running[node, side] = False
        if side == "sink":
            self._unanswered[node] = deque()

    def set_running(self, node: str, side: str, running: bool) -> None:
        with self._changed:
            self._running[node, side] = running
            self._ended = not running
            self._changed.notify_all()

    def forget_in_transit(self, node: str) -> None:
        """The flowgraph's buffers are empty, so no earlier step's tag will come."""
        with self._changed:
            self._chunks.pop(node, None)
            self._unanswered.get(node, deque()).clear()
            self._still_seconds = 0.0
            self.air.radios[node].overflow(0)  # for a new rx_time, as from a USRP that starts

    def next_chunk(self, node: str) -> tuple[int, Chunk] | None:
        """The step's number and samples, or None if the others are busy. Raises EOFError at the end."""
        with self._changed:
            while node not in self._chunks:
                if self._ended:
                    raise EOFError
                if all(self._running.values()) and not self._chunks and not self._awaited():
                    self._step()
                elif not self._changed.wait(_WAIT_SECONDS):
                    self._stand_still()
                    return None
            return self.air.steps, self._chunks.pop(node)

    def transmit(self, node: str, time: DeviceTime, samples: np.ndarray) -> list[str]:
        with self._changed:
            return self.air.transmit(node, time, samples, next(iter(self._unanswered[node]), None))

    def step_done(self, node: str, step: int) -> None:
        with self._changed:
            unanswered = self._unanswered[node]
            while unanswered and unanswered[0] <= step:
                unanswered.popleft()
            if not self._awaited():
                self._changed.notify()

    def _awaited(self) -> list[str]:
        return [node for node, steps in self._unanswered.items() if len(steps) > self._ahead]

    def _step(self) -> None:
        now = time.monotonic()
        if self.real_time:
            time.sleep(max(self._next_step_at - now, 0))
            self._next_step_at = max(self._next_step_at + STEP, now - _CATCH_UP_SECONDS)
        self._still_seconds = 0.0
        self._ended = self.until()
        if not self._ended:
            received = self.air.advance()
            self._chunks = {
                node: each for node, each in received.items() if (node, "source") in self._running
            }
            for node in self._chunks.keys() & self._unanswered.keys():
                self._unanswered[node].append(self.air.steps)
        self._changed.notify_all()

    def _stand_still(self) -> None:
        # Counted in waits, and not by the clock, which runs on while the process is suspended.
        self._still_seconds += _WAIT_SECONDS / sum(side == "source" for _, side in self._running)
        step_samples = round(STEP * self.air.sample_rate)
        if self._still_seconds > _HELD_SECONDS:
            self._ahead = self._most_ahead
        if self._still_seconds > _STUCK_SECONDS and (awaited := self._awaited()):
            raise UserError(
                f"nothing comes back to the radio sink of node {min(awaited)!r}: connect its radio source to "
                "a node block, and that block to its sink. Blocks in between must pass tags on, and hold "
                f"back at most {self._ahead * step_samples:,} samples"
            )


_default: "weakref.ref[simulated_air] | None" = None


def default_air(profile: ProfileLike, node: str, side: str) -> simulated_air:
    """The air for a radio that was given none: that of the flowgraph being built, or else a new one."""
    global _default
    air = _default() if _default else None
    if air is None or not air.has_room_for(node, side):
        air = simulated_air(profile)
        _default = weakref.ref(air)
    return air


class _Side(Block):
    def __init__(self, air: simulated_air, node: str, side: str) -> None:
        ports = ([], [np.complex64]) if side == "source" else ([np.complex64], [])
        if not isinstance(air, simulated_air):
            raise UserError(f"air must be a simulated_air (in GRC, that block's ID), not {air!r}")
        super().__init__(f"simulated_{side}", *ports)
        self._air, self._node, self._side = air, node, side
        air.attach(node, side)

    def on_start(self) -> None:
        self.on_gap()
        self._air.set_running(self._node, self._side, True)

    def on_gap(self) -> None:
        self._air.forget_in_transit(self._node)

    def on_stop(self) -> None:
        self._air.set_running(self._node, self._side, False)


class simulated_source(_Side):
    """Stands in for `uhd.usrp_source`."""

    def __init__(self, air: simulated_air, node: str) -> None:
        super().__init__(air, node, "source")
        self.set_blkd_input_timer_value(1)  # else a source that had nothing sleeps for 250 ms

    def generate(self, wanted: int) -> bool:
        try:
            received = self._air.next_chunk(self._node)
        except EOFError:
            return False
        if received:
            (step, chunk), air = received, self._air.air
            tags: list[tuple[int, str, Pmt]] = [(len(chunk.samples) - 1, keys.AIR_STEP, step)]
            if chunk.time:
                tags.append((0, keys.RX_TIME, to_time_tag(chunk.time)))
                tags += [(0, keys.RX_RATE, float(air.sample_rate)), (0, keys.RX_FREQ, float(air.frequency))]
            self.emit(chunk.samples, tags=tags)
        return True


class simulated_sink(_Side):
    """Stands in for `uhd.usrp_sink` with a length tag. Like that, it drops samples outside a burst."""

    def __init__(self, air: simulated_air, node: str) -> None:
        super().__init__(air, node, "sink")
        self.offer("async_msgs")

    def on_gap(self) -> None:
        self._framer = Framer()
        super().on_gap()

    def process(self, samples: np.ndarray) -> None:
        steps = deque(self.tags(keys.AIR_STEP))
        for first, (burst, due) in self._framer.timed_bursts(self, samples):
            while steps and steps[0][0] < first:
                self._air.step_done(self._node, pmt.to_long(steps.popleft()[1]))
            for event in self._air.transmit(self._node, due, burst):
                self._report(event, due)
        for _, step in steps:
            self._air.step_done(self._node, pmt.to_long(step))

    def _report(self, event: str, time: DeviceTime) -> None:
        details = {
            "event_code": pmt.list1(pmt.intern(event)),
            "time_spec": pmt.cons(pmt.from_long(time[0]), pmt.from_double(time[1])),
            "channel": pmt.from_uint64(0),
        }
        self.publish("async_msgs", pmt.cons(pmt.intern("uhd_async_msg"), to_pmt(details)))
