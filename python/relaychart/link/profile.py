"""The settings that all three hosts share, and each host's radio, from one INI file."""

import configparser
import math
import os
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from relaychart.errors import UserError

_NODES = ("a", "b", "relay")
MAX_LEAD_SYMBOLS = 1_000_000  # the beacon's lag and a node's memory of its own frames are finite


@dataclass(frozen=True)
class Hardware:
    """One USRP. An empty string leaves UHD's own choice."""

    device: str = ""
    tx_gain: float = 0.0  # dB; the lowest on every common front end
    rx_gain: float = 20.0  # dB
    tx_antenna: str = "TX/RX"
    rx_antenna: str = "RX2"
    clock_source: str = ""
    time_source: str = ""


@dataclass(frozen=True)
class Profile:
    frequency: float = 0.0  # Hz. There is no default band: at 0, no USRP opens.
    symbol_rate: float = 250e3  # Bd
    lead: float = 0.05  # seconds by which a burst goes to the radio ahead of its time
    radios: dict[str, Hardware] = field(default_factory=lambda: dict.fromkeys(_NODES, Hardware()))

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

    Section [link] holds the shared settings and those common to the radios; [a], [b] and [relay] override
    the latter.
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
            if node not in (None, *_NODES):
                raise UserError(f"unknown section [{name}]; use [link], [a], [b] and [relay]")
            types = _types(Hardware) if node else _types(Profile) | _types(Hardware)
            settings = {key: _parse(name, key, text, types) for key, text in parser[name].items()}
            profile = profile.changed(node, **settings)
    except (configparser.Error, UnicodeDecodeError, UserError) as error:
        raise UserError(f"profile {source}: {' '.join(str(error).split())}") from None
    return profile


def _types(settings: type) -> dict[str, Any]:
    return {each.name: each.type for each in fields(settings) if each.type in (str, float)}


def _parse(section: str, key: str, text: str, types: dict[str, Any]) -> str | float:
    if key not in types:
        raise UserError(f"[{section}] has no setting {key!r}; it takes {', '.join(types)}")
    if types[key] is str:
        return text.strip("\"'")
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise UserError(f"{key} in [{section}] must be a number without a unit, such as 915e6, not {text!r}")
    return number
