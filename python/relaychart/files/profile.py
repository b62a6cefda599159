"""The settings that all hosts share, and each host's radio, from one INI file."""

import configparser
import math
import os
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from relaychart.errors import UserError

RADIO_NAMES = ("a", "b", "relay", "array", "walker")
_BORROWS = {"array": "relay", "walker": "a"}  # whose radio each uses, if it has no section of its own
MAX_LEAD_SYMBOLS = 1_000_000  # the beacon's lag and a node's memory of its own frames are finite


@dataclass(frozen=True)
class Hardware:
    """One USRP. What is empty, 0 or None is chosen for the radio at hand; see `radio.usrp`."""

    device: str = ""
    tx_gain: float = 0.0  # dB; the lowest on every common front end
    rx_gain: float = 20.0  # dB
    tx_antenna: str = ""
    rx_antenna: str = ""  # one name, or one for each channel
    tx_subdevice: str = ""
    rx_subdevice: str = ""
    clock_source: str = ""
    time_source: str = ""
    master_clock_rate: float = 0.0  # Hz
    analog_bandwidth: float = 0.0  # Hz
    lo_offset: float | None = None  # Hz
    lo_source: str = ""  # one name, or one for each channel
    lo_export: str = ""  # channel numbers
    frequency_trim: float = 0.0  # Hz

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, float) and not math.isfinite(value):
                raise UserError(f"{name} must be a number, not {value}")


@dataclass(frozen=True)
class Profile:
    frequency: float = 0.0  # Hz. There is no default band: at 0, no USRP opens.
    symbol_rate: float = 250e3  # Bd
    lead: float = 0.05  # seconds by which a burst goes to the radio ahead of its time
    radios: dict[str, Hardware] = field(default_factory=lambda: dict.fromkeys(RADIO_NAMES, Hardware()))

    def __post_init__(self) -> None:
        if not (self.frequency == 0 or 1e6 <= self.frequency <= 1e11):
            raise UserError(f"frequency is in Hz, such as 915e6, and {self.frequency:g} is no radio's")
        if not 1e4 <= self.symbol_rate <= 1e7:
            raise UserError(f"symbol_rate must be from 1e4 to 1e7 Bd, not {self.symbol_rate:g}")
        longest = min(1.0, MAX_LEAD_SYMBOLS / self.symbol_rate)
        if not 0 < self.lead <= longest:
            raise UserError(f"lead must be above 0 and at most {longest:g} s at this rate, not {self.lead:g}")

    def changed(self, node: str | None = None, **settings: Any) -> "Profile":
        """A copy with each setting that isn't None. Those of `Hardware` go to `node`'s radio."""
        given = {key: value for key, value in settings.items() if value is not None}
        own = {key: given.pop(key) for key in _types(Hardware) if key in given}
        radios = {
            name: replace(radio, **own) if node in (None, name) else radio
            for name, radio in self.radios.items()
        }
        return replace(self, **given, radios=radios)


ProfileLike = Profile | str | os.PathLike[str]


def load_profile(source: ProfileLike = "") -> Profile:
    """The profile in a file; the defaults for ""; or `source` itself if it is one already.

    Section [link] holds the shared settings and those common to the radios. A section for each radio
    overrides the latter.
    """
    if isinstance(source, Profile):
        return source
    profile = Profile()
    if not source:
        return profile
    parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes="#;", default_section="")
    try:
        with Path(source).open(encoding="utf-8-sig") as file:
            parser.read_file(file)
        for name in sorted(parser.sections(), key=lambda name: name.lower() != "link"):
            node = None if name.lower() == "link" else name.lower()
            if node not in (None, *RADIO_NAMES):
                raise UserError(f"unknown section [{name}]; use [link], [{'], ['.join(RADIO_NAMES)}]")
            types = _types(Hardware) if node else _types(Profile) | _types(Hardware)
            settings = {key: _parse(name, key, text, types) for key, text in parser[name].items()}
            profile = profile.changed(node, **settings)
    except (configparser.Error, UnicodeDecodeError, UserError) as error:
        raise UserError(f"profile {source}: {' '.join(str(error).split())}") from None
    sections = {name.lower() for name in parser.sections()}
    borrowed = {name: profile.radios[owner] for name, owner in _BORROWS.items() if name not in sections}
    return replace(profile, radios=profile.radios | borrowed)


def _types(settings: type) -> dict[str, Any]:
    return {each.name: each.type for each in fields(settings) if each.name != "radios"}


def _parse(section: str, key: str, text: str, types: dict[str, Any]) -> str | float:
    if key not in types:
        raise UserError(f"[{section}] has no setting {key!r}; it takes {', '.join(types)}")
    text = text.strip("\"'")
    if types[key] is str:
        return text
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise UserError(f"{key} in [{section}] must be a number without a unit, such as 915e6, not {text!r}")
    return number
