"""A USRP's front ends: local oscillator (LO), analog filter, gain and antenna."""

import time
from typing import Any

from relaychart.errors import UserError
from relaychart.files.profile import Hardware

_TUNE_DELAY = 0.1  # seconds, for a timed command to reach every board
_TUNING_ERROR = 1e3  # Hz; a DSP's steps are far finer, so more means the end of a range
_GAIN_STEP = 1.0  # dB; the coarsest of any front end
_TWINRX_ANTENNAS = ["RX1", "RX2"]


def share_oscillators(uhd: Any, source: Any, hardware: Hardware, channels: int) -> None:
    for channel in _listed(hardware.lo_export):
        if channel not in map(str, range(channels)):
            raise UserError(f"lo_export names channels from 0 to {channels - 1}, not {channel!r}")
        source.set_lo_export_enabled(True, uhd.ALL_LOS, int(channel))
    for number, name in enumerate(_for_each_channel("lo_source", hardware.lo_source, channels)):
        source.set_lo_source(name, uhd.ALL_LOS, number)


def tune(uhd: Any, block: Any, hardware: Hardware, frequency: float, channels: int) -> None:
    """The LO goes beside the band, where its leakage does no harm, and the DSP shifts the rest of the way."""
    frequency += hardware.frequency_trim
    offset = _lo_offset(block, hardware)
    for channel in range(channels):
        _set_filter(block, channel, hardware.analog_bandwidth, block.get_samp_rate() + 2 * abs(offset))
    request = uhd.tune_request(frequency, offset)
    if channels == 1:
        block.set_center_freq(request, 0)
    else:
        _tune_together(uhd, block, request, _listed(hardware.lo_source), channels)
    for channel in range(channels):
        if abs((tuned := block.get_center_freq(channel)) - frequency) > _TUNING_ERROR:
            raise UserError(
                f"the USRP cannot tune to {frequency:g} Hz with an lo_offset of {offset:g}; "
                f"its nearest is {tuned:g} Hz"
            )


def set_gain(block: Any, setting: str, gain: float, channels: int) -> None:
    for channel in range(channels):
        block.set_gain(gain, channel)
        if abs(block.get_gain(channel) - gain) > _GAIN_STEP:
            span = block.get_gain_range(channel)
            raise UserError(
                f"this USRP's {setting} is from {span.start():g} to {span.stop():g} dB, not {gain:g}"
            )


def set_receiving_antennas(source: Any, setting: str, channels: int) -> None:
    """The two channels of a TwinRX can each take either of its antennas, so they may both take one."""
    names = _for_each_channel("rx_antenna", setting, channels)
    twins = [channel for channel in range(channels) if source.get_antennas(channel) == _TWINRX_ANTENNAS]
    for channel in range(channels):
        usual = _TWINRX_ANTENNAS[twins.index(channel) % 2] if channel in twins else "RX2"
        _set_antenna(source, channel, names[channel] if names else "", usual)
    if len(twins) > 1 and len({source.get_antenna(channel) for channel in twins}) == 1:
        raise UserError("both channels of a TwinRX would hear one antenna: leave rx_antenna out")


def set_sending_antenna(sink: Any, name: str) -> None:
    _set_antenna(sink, 0, name, "TX/RX")


def describe(block: Any, channels: int) -> str:
    """What the radio took."""
    antennas = ", ".join(block.get_antenna(channel) for channel in range(channels))
    return (
        f"{block.get_usrp_info(0)['mboard_id']} on {antennas} at {block.get_center_freq(0) / 1e6:.6f} MHz, "
        f"{block.get_samp_rate() / 1e6:g} MS/s of a {block.get_clock_rate(0) / 1e6:g} MHz clock, "
        f"filter {block.get_bandwidth(0) / 1e6:g} MHz, gain {block.get_gain(0):g} dB"
    )


def _lo_offset(block: Any, hardware: Hardware) -> float:
    """The band must stay within the analog filter, and within the master clock's Nyquist zone."""
    sample_rate = block.get_samp_rate()
    widest = min(block.get_clock_rate(0), hardware.analog_bandwidth or block.get_bandwidth_range(0).stop())
    room = max(widest - sample_rate, 0) / 2
    if hardware.lo_offset is None:
        return float(min(sample_rate, room))
    if abs(hardware.lo_offset) > room:
        raise UserError(
            f"the analog filter and the master clock leave room for an lo_offset of {room:g} Hz, "
            f"not {hardware.lo_offset:g}"
        )
    return hardware.lo_offset


def _set_filter(block: Any, channel: int, asked: float, needed: float) -> None:
    """Without one, a neighbour far outside the sampled band can overload the converter unseen."""
    span = block.get_bandwidth_range(channel)
    least = max(span.start(), needed)
    if asked and not least <= asked <= span.stop():
        raise UserError(f"analog_bandwidth must be from {least:g} to {span.stop():g} Hz, not {asked:g}")
    if span.start() < span.stop():  # Most daughterboards' filters are fixed.
        block.set_bandwidth(asked or span.clip(needed), channel)


def _tune_together(uhd: Any, block: Any, request: Any, lo_sources: list[str], channels: int) -> None:
    if "internal" in lo_sources:
        # The other channels run on this one's LO, so their DSPs must shift by what its DSP does.
        result = block.set_center_freq(request, lo_sources.index("internal"))
        request.dsp_freq, request.dsp_freq_policy = result.actual_dsp_freq, request.POLICY_MANUAL
    block.set_command_time(block.get_time_now() + uhd.time_spec(_TUNE_DELAY), uhd.ALL_MBOARDS)
    for channel in range(channels):
        block.set_center_freq(request, channel)
    block.clear_command_time(uhd.ALL_MBOARDS)
    time.sleep(_TUNE_DELAY)


def _set_antenna(block: Any, channel: int, name: str, usual: str) -> None:
    offered = block.get_antennas(channel)
    if name and name not in offered:
        raise UserError(f"channel {channel} has no antenna {name!r}; it has {', '.join(offered)}")
    if name or usual in offered:
        block.set_antenna(name or usual, channel)


def _for_each_channel(setting: str, text: str, channels: int) -> list[str]:
    """One name stands for all channels, and none gives an empty list."""
    names = _listed(text)
    if len(names) not in (0, 1, channels):
        raise UserError(f"{setting} has {len(names)} names for {channels} channels")
    return names * channels if len(names) == 1 else names


def _listed(text: str) -> list[str]:
    return text.replace(",", " ").split()
