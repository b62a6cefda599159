"""One switch between the radios. Each function returns the chosen radio's own block."""

from typing import Any

from relaychart.errors import UserError
from relaychart.files.outputs import StrPath
from relaychart.link import NODES
from relaychart.link.phy.waveform import SPS
from relaychart.link.profile import Profile, ProfileLike, load_profile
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
) -> Any:
    """The receiver of `node` ("a", "b" or "relay"): complex samples with UHD's rx_time and rx_rate tags.

    "uhd" opens the node's USRP in `profile`, on `frequency` (Hz) if that isn't 0. "sim" listens to `air`,
    or to a default one that it shares with the other radios that have none. "recording" plays a SigMF file.
    """
    settings = _settings(radio, node, profile, frequency)
    if radio == "uhd":
        return usrp.open_receiver(settings.radios[node], settings.frequency, settings.symbol_rate * SPS)
    if radio == "sim":
        return simulated_source(air or default_air(settings, node, "source"), node)
    return recording_source(recording)


def radio_sink(
    radio: str = "sim",
    node: str = "a",
    profile: ProfileLike = "",
    frequency: float = 0.0,
    air: simulated_air | None = None,
) -> Any:
    """The transmitter of `node`: bursts tagged tx_time and packet_len in, UHD's `async_msgs` out.

    For "recording", the bursts go nowhere.
    """
    settings = _settings(radio, node, profile, frequency)
    if radio == "uhd":
        return usrp.open_transmitter(settings.radios[node], settings.frequency, settings.symbol_rate * SPS)
    if radio == "sim":
        return simulated_sink(air or default_air(settings, node, "sink"), node)
    return discarding_sink()


def _settings(radio: str, node: str, profile: ProfileLike, frequency: float) -> Profile:
    if radio not in RADIOS:
        raise UserError(f"radio must be one of {', '.join(RADIOS)}, not {radio!r}")
    if node not in NODES:
        raise UserError(f"node must be one of {', '.join(NODES)}, not {node!r}")
    return load_profile(profile).changed(frequency=frequency or None)
