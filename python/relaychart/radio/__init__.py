"""USRP, simulated and recorded radios, with the same ports, tags and messages, behind one switch."""

from relaychart.radio.recorded import sample_recorder
from relaychart.radio.simulated import simulated_air
from relaychart.radio.switch import radio_sink, radio_source

__all__ = ["radio_sink", "radio_source", "sample_recorder", "simulated_air"]
