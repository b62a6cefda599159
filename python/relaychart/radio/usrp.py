"""gr-uhd's source and sink, set up and checked. None of this has run on hardware yet."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from relaychart.blocks.keys import BURST_LENGTH
from relaychart.errors import UserError
from relaychart.link.profile import Hardware

_BUFFER_SECONDS = 0.25  # of received samples that may wait for the host
_MAX_BUFFER = 1 << 22  # samples
_LOCK_SECONDS = 2.0
_TUNE_DELAY = 0.1  # seconds, for a timed command to reach every board


def open_receiver(hardware: Hardware, frequency: float, sample_rate: float, channels: int = 1) -> Any:
    """A `uhd.usrp_source` with one output for each channel.

    Several channels share one clock reading and tune at the same instant, and gr-uhd starts them with a
    timed command. Several boards need a common 10 MHz and PPS: set `clock_source` and `time_source`.
    """
    with _opening(hardware, frequency) as uhd:
        source = uhd.usrp_source(hardware.device, _stream(uhd, channels))
        _set_clocks(source, hardware, sample_rate)
        if channels > 1:
            _align_boards(uhd, source, hardware)
            source.set_command_time(source.get_time_now() + uhd.time_spec(_TUNE_DELAY), uhd.ALL_MBOARDS)
        for channel in range(channels):
            source.set_center_freq(frequency, channel)
        if channels > 1:
            source.clear_command_time(uhd.ALL_MBOARDS)
            time.sleep(_TUNE_DELAY)
        for channel in range(channels):
            _set_front_end(source, channel, frequency, hardware.rx_gain, hardware.rx_antenna)
            source.set_min_output_buffer(channel, min(round(_BUFFER_SECONDS * sample_rate), _MAX_BUFFER))
    return source


def open_transmitter(hardware: Hardware, frequency: float, sample_rate: float, bursts: bool = True) -> Any:
    """A `uhd.usrp_sink`. It sends only bursts with a length tag or, without `bursts`, a continuous stream."""
    with _opening(hardware, frequency) as uhd:
        sink = uhd.usrp_sink(hardware.device, _stream(uhd, 1), BURST_LENGTH if bursts else "")
        _set_clocks(sink, hardware, sample_rate)
        sink.set_center_freq(frequency, 0)
        _set_front_end(sink, 0, frequency, hardware.tx_gain, hardware.tx_antenna)
    return sink


@contextmanager
def _opening(hardware: Hardware, frequency: float) -> Iterator[Any]:
    if not frequency > 0:
        raise UserError("no USRP is opened until you name a frequency that you may use, in Hz")
    from gnuradio import uhd  # not every GNU Radio has it, and only a real radio needs it

    try:
        yield uhd
    except RuntimeError as error:  # all of UHD's exceptions arrive as this
        name = f"the USRP {hardware.device!r}" if hardware.device else "a USRP"
        raise UserError(f"cannot set up {name}: {' '.join(str(error).split())}") from error


def _stream(uhd: Any, channels: int) -> Any:
    return uhd.stream_args(cpu_format="fc32", args="", channels=list(range(channels)))


def _set_clocks(block: Any, hardware: Hardware, sample_rate: float) -> None:
    for board in range(block.get_num_mboards()):
        if hardware.clock_source:
            block.set_clock_source(hardware.clock_source, board)
        if hardware.time_source:
            block.set_time_source(hardware.time_source, board)
        if hardware.clock_source not in ("", "internal"):
            _await_lock(block, board, hardware.clock_source)
    block.set_samp_rate(sample_rate)
    # UHD takes the nearest value that it can, for rates and frequencies alike, and at most prints a warning.
    actual = block.get_samp_rate()
    if not math.isclose(actual, sample_rate, rel_tol=1e-6):
        raise UserError(f"the USRP cannot run at {sample_rate:g} samples a second; its nearest is {actual:g}")


def _await_lock(block: Any, board: int, reference: str) -> None:
    if "ref_locked" not in block.get_mboard_sensor_names(board):
        return
    deadline = time.monotonic() + _LOCK_SECONDS
    while not block.get_mboard_sensor("ref_locked", board).to_bool():
        if time.monotonic() > deadline:
            raise UserError(f"board {board} does not lock to its {reference} reference: is 10 MHz connected?")
        time.sleep(0.05)


def _align_boards(uhd: Any, source: Any, hardware: Hardware) -> None:
    if source.get_num_mboards() > 1 and not (hardware.clock_source and hardware.time_source):
        raise UserError("several boards need a shared 10 MHz and PPS: set clock_source and time_source")
    source.set_time_unknown_pps(uhd.time_spec(0.0))


def _set_front_end(block: Any, channel: int, frequency: float, gain: float, antenna: str) -> None:
    tuned = block.get_center_freq(channel)
    if abs(tuned - frequency) > 1e3:
        raise UserError(f"the USRP cannot tune to {frequency:g} Hz; its nearest is {tuned:g} Hz")
    block.set_gain(gain, channel)
    if antenna:
        block.set_antenna(antenna, channel)
