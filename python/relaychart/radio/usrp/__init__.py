"""gr-uhd's source and sink, set up and checked. None of this has run on hardware yet.

UHD takes the nearest value that it can for any setting, and at most prints a warning, so each is read back.
The source and the sink of one USRP may be opened in either order. The facts are from the sources of gr-uhd
3.10.5 and UHD 4.3.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from gnuradio import blocks, gr

from relaychart.blocks.keys import BURST_LENGTH
from relaychart.errors import UserError
from relaychart.files.profile import Hardware
from relaychart.radio.usrp import clocks, front_end

_BUFFER_SECONDS = 0.25  # of received samples that may wait for the host
_MAX_BUFFER = 1 << 22  # samples
# A B200 or N210 then drops a late burst whole. Other USRPs still send the packets that are on time.
_DROP_LATE_BURSTS = "underflow_policy=next_burst"
_log = logging.getLogger(__name__)


def open_receiver(hardware: Hardware, frequency: float, sample_rate: float, channels: int = 1) -> Any:
    """A `uhd.usrp_source` with one output for each channel.

    Its start time is left to gr-uhd, which starts all channels 0.1 s after the flowgraph. A start that we
    named could be late, and the source would then never stream.
    """
    with _opening(hardware, frequency) as uhd:
        source = uhd.usrp_source(_device(hardware), _stream(uhd, channels))
        _set_rates(uhd, source, hardware, hardware.rx_subdevice, sample_rate)
        clocks.align_to_pps(uhd, source, hardware, channels)
        front_end.share_oscillators(uhd, source, hardware, channels)
        front_end.tune(uhd, source, hardware, frequency, channels)
        front_end.set_gain(source, "rx_gain", hardware.rx_gain, channels)
        front_end.set_receiving_antennas(source, hardware.rx_antenna, channels)
        for channel in range(channels):
            source.set_min_output_buffer(channel, min(round(_BUFFER_SECONDS * sample_rate), _MAX_BUFFER))
        _log.info("receiving: %s", front_end.describe(source, channels))
    return source


def open_transmitter(hardware: Hardware, frequency: float, sample_rate: float, receiving: int = 1) -> Any:
    """A sink for bursts with a length tag, on a USRP that is also `receiving` on so many channels."""
    with _opening(hardware, frequency) as uhd:

        def usrp_sink(channels: int) -> Any:
            return uhd.usrp_sink(_device(hardware), _stream(uhd, channels, _DROP_LATE_BURSTS), BURST_LENGTH)

        sink, channels = usrp_sink(1), 1
        if receiving == 2 and clocks.is_b200(sink):  # UHD refuses a B210 two channels in and one out.
            sink, channels = usrp_sink(2), 2
        _set_rates(uhd, sink, hardware, hardware.tx_subdevice, sample_rate)
        front_end.tune(uhd, sink, hardware, frequency, channels)
        front_end.set_gain(sink, "tx_gain", hardware.tx_gain, 1)
        front_end.set_sending_antenna(sink, hardware.tx_antenna)
        _log.info("sending: %s", front_end.describe(sink, 1))
    return sink if channels == 1 else _SecondChannelSilent(sink)


class _SecondChannelSilent(gr.hier_block2):
    """A sink of two channels, with the ports of one."""

    def __init__(self, sink: Any) -> None:
        super().__init__("usrp_sink", gr.io_signature(1, 1, gr.sizeof_gr_complex), gr.io_signature(0, 0, 0))
        self.sink = sink
        sink.set_gain(sink.get_gain_range(1).start(), 1)
        self.connect(self, (sink, 0))
        self.connect(self, blocks.multiply_const_cc(0), (sink, 1))
        self.message_port_register_hier_out("async_msgs")
        self.msg_connect(sink, "async_msgs", self, "async_msgs")


@contextmanager
def _opening(hardware: Hardware, frequency: float) -> Iterator[Any]:
    if not frequency > 0:
        raise UserError("no USRP is opened until you name a frequency that you may use, in Hz")
    from gnuradio import uhd  # not every GNU Radio has it, and only a real radio needs it

    try:
        yield uhd
    except RuntimeError as error:  # all of UHD's exceptions arrive as this
        name = f"the USRP {hardware.device!r}" if hardware.device else "a USRP"
        cause = " ".join(str(error).split())
        advice = "; `relaychart doctor` checks the firmware and permissions" * ("No devices found" in cause)
        raise UserError(f"cannot set up {name}: {cause}{advice}") from error


def _device(hardware: Hardware) -> str:
    """Most USRPs take their master clock rate only as they are opened."""
    rate = f"master_clock_rate={hardware.master_clock_rate:.0f}" if hardware.master_clock_rate else ""
    return ",".join(filter(None, [hardware.device, rate]))


def _stream(uhd: Any, channels: int, args: str = "") -> Any:
    return uhd.stream_args(cpu_format="fc32", args=args, channels=list(range(channels)))


def _set_rates(uhd: Any, block: Any, hardware: Hardware, subdevice: str, sample_rate: float) -> None:
    if subdevice:  # First, as it decides which front end each channel is.
        block.set_subdev_spec(subdevice, uhd.ALL_MBOARDS)
    clocks.lock_to_references(block, hardware)
    clocks.set_sample_rate(block, hardware, sample_rate)
