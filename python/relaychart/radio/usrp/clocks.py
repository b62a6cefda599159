"""A USRP's references, its master clock and sample rate, and the time on its boards."""

import logging
import math
import time
from typing import Any

from relaychart.errors import UserError
from relaychart.files.profile import Hardware

_LOCK_SECONDS = 30.0  # what UHD's own GPS example allows a reference
_FIX_SECONDS = 300.0
_POLL_SECONDS = 0.1
_B200_CLOCK_LIMIT = 30.72e6  # Hz, with two channels
_B200_MOST_DECIMATION = 512
_OWN = ("", "internal", "none")
_log = logging.getLogger(__name__)


def is_b200(block: Any) -> bool:
    return str(block.get_usrp_info(0)["mboard_id"]).startswith("B2")


def has_outside_time(hardware: Hardware) -> bool:
    """Whether both the 10 MHz and the PPS come from something that another radio can share."""
    return hardware.clock_source not in _OWN and hardware.time_source not in _OWN


def lock_to_references(block: Any, hardware: Hardware) -> None:
    for board in range(block.get_num_mboards()):
        # Naming a reference again restarts an X310's clocks, under a source that has been aligned.
        if hardware.clock_source not in ("", block.get_clock_source(board)):
            block.set_clock_source(hardware.clock_source, board)
        if hardware.time_source not in ("", block.get_time_source(board)):
            block.set_time_source(hardware.time_source, board)
        if hardware.clock_source not in _OWN and not _await(block, board, "ref_locked", _LOCK_SECONDS):
            raise UserError(
                f"board {board} does not lock to its {hardware.clock_source} reference: is 10 MHz connected?"
            )
        # A board locks to a GPSDO that has no fix. That is a good oscillator, but it doesn't keep GPS time.
        needs_fix = hardware.time_source not in _OWN and "gpsdo" in (
            hardware.clock_source,
            hardware.time_source,
        )
        if needs_fix and not _await(block, board, "gps_locked", _FIX_SECONDS):
            raise UserError(f"the GPSDO of board {board} has no fix: does its antenna see the sky?")


def set_sample_rate(block: Any, hardware: Hardware, sample_rate: float) -> None:
    if is_b200(block) and not hardware.master_clock_rate and "master_clock_rate" not in hardware.device:
        # Left to itself, a B210 changes its clock when a second channel starts to stream, and its time steps.
        halvings = math.floor(math.log2(max(_B200_CLOCK_LIMIT / sample_rate, 1)))
        block.set_clock_rate(sample_rate * min(2**halvings, _B200_MOST_DECIMATION), 0)
    master_clock = block.get_clock_rate(0)
    if hardware.master_clock_rate and not math.isclose(
        master_clock, hardware.master_clock_rate, rel_tol=1e-6
    ):
        raise UserError(
            f"the USRP has no master_clock_rate of {hardware.master_clock_rate:g}; it took {master_clock:g}"
        )
    block.set_samp_rate(sample_rate)
    actual = block.get_samp_rate()
    if not math.isclose(actual, sample_rate, rel_tol=1e-6):
        raise UserError(
            f"the USRP cannot run at {sample_rate:g} samples a second; its nearest is {actual:g}, "
            f"as it divides its master clock of {master_clock:g} Hz"
        )


def align_to_pps(uhd: Any, source: Any, hardware: Hardware, channels: int) -> None:
    """Give all channels one time, with whole seconds on the PPS."""
    if source.get_num_mboards() > 1 and not has_outside_time(hardware):
        raise UserError("several boards need a shared 10 MHz and PPS: set clock_source and time_source")
    if channels > 1 or hardware.time_source not in _OWN:
        source.set_time_unknown_pps(uhd.time_spec(0.0))


def _await(block: Any, board: int, sensor: str, seconds: float) -> bool:
    """Whether `sensor` turns true in time, if the board has it."""

    def reading() -> bool:
        return bool(block.get_mboard_sensor(sensor, board).to_bool())

    if sensor not in block.get_mboard_sensor_names(board) or reading():
        return True
    _log.info("waiting up to %.0f s for %s on board %d", seconds, sensor, board)
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
        if reading():
            return True
    return False
