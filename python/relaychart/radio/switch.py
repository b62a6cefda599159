"""One switch between the radios. Each function returns the chosen radio's own block."""

from typing import Any

from relaychart.errors import UserError
from relaychart.files.outputs import StrPath
from relaychart.link.layout import NODES
from relaychart.link.profile import Profile, ProfileLike, load_profile
from relaychart.link.waveform import SPS
from relaychart.radio import usrp
from relaychart.radio.recorded import discarding_sink, recording_source
from relaychart.radio.simulated import simulated_air, simulated_sink, simulated_source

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
    and "recording" plays a SigMF file.
    """
    settings = _settings(radio, node, profile, frequency)
    if radio == "uhd":
        return usrp.open_receiver(settings.radios[node], settings.frequency, settings.symbol_rate * SPS)
    return simulated_source(_required(air), node) if radio == "sim" else recording_source(recording)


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
    return simulated_sink(_required(air), node) if radio == "sim" else discarding_sink()


def _settings(radio: str, node: str, profile: ProfileLike, frequency: float) -> Profile:
    if radio not in RADIOS:
        raise UserError(f"radio must be one of {', '.join(RADIOS)}, not {radio!r}")
    if node not in NODES:
        raise UserError(f"node must be one of {', '.join(NODES)}, not {node!r}")
    return load_profile(profile).changed(frequency=frequency or None)


def _required(air: simulated_air | None) -> simulated_air:
    if not isinstance(air, simulated_air):
        raise UserError("a simulated radio needs the simulated_air that it shares with the others: set `air`")
    return air
