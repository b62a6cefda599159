"""One switch between the radios. Each function returns the chosen radio's own block."""

from typing import Any

from relaychart.dsp.radio_time import check_sample_rate
from relaychart.errors import UserError
from relaychart.files.outputs import StrPath
from relaychart.files.profile import RADIO_NAMES, Profile, ProfileLike, load_profile
from relaychart.link import NODES
from relaychart.link.phy.waveform import SPS
from relaychart.radio import usrp
from relaychart.radio.recorded import discarding_sink, recording_source
from relaychart.radio.simulated import default_air, simulated_air, simulated_sink, simulated_source

RADIOS = ("sim", "uhd", "recording")


def radio_source(
    radio: str = "sim",
    node: str = "a",
    profile: ProfileLike = "",
    frequency: float = 0.0,
    air: simulated_air | None = None,
    recording: StrPath = "",
    device: str = "",
    sample_rate: float = 10e6,
    channels: int = 1,
) -> Any:
    """The receiver of `node`: complex samples with UHD's rx_time and rx_rate tags, an output a channel.

    "uhd" opens the node's USRP in `profile`, with `frequency` (Hz) and `device` if they are given. "sim"
    listens to `air`, or to a default one that it shares with the other radios that have none. "recording"
    plays a SigMF file. The link's nodes "a", "b" and "relay" run at twice the profile's symbol rate, and
    the chart's "array" and "walker" at `sample_rate`.
    """
    settings = _settings(radio, node, profile, frequency, device, channels)
    if radio == "uhd":
        rate = _sample_rate(settings, node, sample_rate)
        return usrp.open_receiver(settings.radios[node], settings.frequency, rate, channels)
    if radio == "sim":
        return simulated_source(air or default_air(settings, node, "source"), node)
    return recording_source(recording, channels)


def radio_sink(
    radio: str = "sim",
    node: str = "a",
    profile: ProfileLike = "",
    frequency: float = 0.0,
    air: simulated_air | None = None,
    device: str = "",
    sample_rate: float = 10e6,
    channels: int = 1,
) -> Any:
    """The transmitter of `node`: bursts tagged tx_time and packet_len in, UHD's `async_msgs` out.

    Give it the settings of the node's `radio_source`. It sends on one channel, however many that has.
    For "recording", the bursts go nowhere.
    """
    settings = _settings(radio, node, profile, frequency, device, channels)
    if radio == "uhd":
        rate = _sample_rate(settings, node, sample_rate)
        return usrp.open_transmitter(settings.radios[node], settings.frequency, rate, channels)
    if radio == "sim":
        return simulated_sink(air or default_air(settings, node, "sink"), node)
    return discarding_sink()


def _settings(
    radio: str, node: str, profile: ProfileLike, frequency: float, device: str, channels: int
) -> Profile:
    if radio not in RADIOS:
        raise UserError(f"radio must be one of {', '.join(RADIOS)}, not {radio!r}")
    if node not in RADIO_NAMES:
        raise UserError(f"node must be one of {', '.join(RADIO_NAMES)}, not {node!r}")
    if radio == "sim" and node not in NODES:
        raise UserError(f"the simulated air has no {node}: use walk_channel or round_trip_source")
    if channels < 1 or (channels > 1 and node != "array"):
        raise UserError(f"the array has one channel or more, and other nodes have one; not {channels}")
    return load_profile(profile).changed(node, frequency=frequency or None, device=device or None)


def _sample_rate(profile: Profile, node: str, of_soundings: float) -> float:
    check_sample_rate(of_soundings)
    return profile.symbol_rate * SPS if node in NODES else of_soundings
