"""Simulated radios with UHD's ports, tags and messages, on an air whose clock waits for the nodes.

GNU Radio refuses a loop of streams, so each radio is a source and a sink that share a `simulated_air`. The
source tags the last sample of each step. A node hands that tag on, after any bursts that the step gave rise
to, and the air takes its next step once every sink has it. The machine's load then can't change a result.
"""

import threading
import time
import weakref
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pmt

from relaychart.blocks import keys
from relaychart.blocks.base import Block
from relaychart.blocks.framing import Framer
from relaychart.blocks.messages import Pmt, to_pmt, to_time_tag
from relaychart.errors import UserError
from relaychart.link.profile import ProfileLike, load_profile
from relaychart.link.simulation import make_air
from relaychart.sim.air import STEP, Conditions
from relaychart.sim.air_radio import Chunk, DeviceTime

_WAIT_SECONDS = 0.05  # a source must return now and then, or its flowgraph couldn't stop
_FIRST_ANSWER_SECONDS = 60.0
_CATCH_UP_SECONDS = 0.1  # in real time: a step that ends a slot takes longer than the others


class simulated_air:
    """What the simulated radios of one flowgraph share. `sim.air.Conditions` explains the settings.

    It runs as fast as the nodes can follow or, with `real_time`, no faster than the wall clock.
    The flowgraph ends once `until()` is true. That is asked between steps, while every node is idle.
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
    ) -> None:
        conditions = Conditions(snr_db, imbalance_db, ppm, host_latency, loss, late, overflows)
        self.air = make_air(load_profile(profile), conditions, seed)
        self.until: Callable[[], bool] = lambda: False
        self._pace = STEP if real_time else 0.0
        self._next_step_at = 0.0
        self._changed = threading.Condition()
        self._running: dict[tuple[str, str], bool] = {}  # by node and "source" or "sink"
        self._chunks: dict[str, Chunk] = {}  # rendered, and not yet taken by their source
        self._awaited: set[str] = set()  # sinks that have yet to get this step's tag
        self._answered: set[str] = set()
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

    def set_running(self, node: str, side: str, running: bool) -> None:
        with self._changed:
            self._running[node, side] = running
            self._ended = not running
            self._started_at = time.monotonic()
            if running:
                self._chunks.pop(node, None)
                self._awaited.discard(node)
                self.air.radios[node].overflow(0)  # for a new rx_time, as from a USRP that starts
            self._changed.notify_all()

    def next_chunk(self, node: str) -> Chunk | None:
        """Raises EOFError at the end, and returns None if the others are still busy after a short wait."""
        with self._changed:
            while node not in self._chunks:
                if self._ended:
                    raise EOFError
                if all(self._running.values()) and not self._chunks and not self._awaited:
                    self._step()
                elif not self._changed.wait(_WAIT_SECONDS):
                    self._check_wiring()
                    return None
            return self._chunks.pop(node)

    def transmit(self, node: str, time: DeviceTime, samples: np.ndarray) -> str:
        with self._changed:
            return self.air.transmit(node, time, samples)

    def step_done(self, node: str) -> None:
        with self._changed:
            self._awaited.discard(node)
            self._answered.add(node)
            if not self._awaited:
                self._changed.notify()

    def _step(self) -> None:
        now = time.monotonic()
        if now < self._next_step_at:
            time.sleep(self._next_step_at - now)
        self._next_step_at = max(self._next_step_at + self._pace, now - _CATCH_UP_SECONDS)
        self._ended = self.until()
        if not self._ended:
            received = self.air.advance()
            self._chunks = {
                node: each for node, each in received.items() if (node, "source") in self._running
            }
            self._awaited = {node for node in self._chunks if (node, "sink") in self._running}
        self._changed.notify_all()

    def _check_wiring(self) -> None:
        silent = self._awaited - self._answered
        if silent and time.monotonic() - self._started_at > _FIRST_ANSWER_SECONDS:
            raise UserError(
                f"nothing comes back to the radio sink of node {min(silent)!r}: "
                "connect that node's radio source to a node block, and that block to the same node's sink"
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
        self._air.set_running(self._node, self._side, True)

    def on_stop(self) -> None:
        self._air.set_running(self._node, self._side, False)


class simulated_source(_Side):
    """Stands in for `uhd.usrp_source`."""

    def __init__(self, air: simulated_air, node: str) -> None:
        super().__init__(air, node, "source")
        self.set_blkd_input_timer_value(1)  # else a source that had nothing sleeps for 250 ms

    def generate(self, wanted: int) -> bool:
        try:
            chunk = self._air.next_chunk(self._node)
        except EOFError:
            return False
        if chunk:
            air = self._air.air
            tags: list[tuple[int, str, Pmt]] = [(len(chunk.samples) - 1, keys.AIR_STEP, pmt.PMT_T)]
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

    def on_start(self) -> None:
        self._framer = Framer()
        super().on_start()

    def process(self, samples: np.ndarray) -> None:
        for burst, (whole, fraction) in self._framer.timed_bursts(self, samples):
            event = self._air.transmit(self._node, (whole, fraction), burst)
            details = {
                "event_code": pmt.list1(pmt.intern(event)),
                "time_spec": pmt.cons(pmt.from_long(whole), pmt.from_double(fraction)),
                "channel": pmt.from_uint64(0),
            }
            self.publish("async_msgs", pmt.cons(pmt.intern("uhd_async_msg"), to_pmt(details)))
        if self.tags(keys.AIR_STEP):
            self._air.step_done(self._node)
