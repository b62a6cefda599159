"""The options that set a USRP, in `link` and in `chart-sim`. Each overrides the profile's setting."""

import argparse

from relaychart.cli.arguments import flag

HARDWARE = {
    "device": (str, "UHD's device arguments, such as serial=31AB2C4"),
    "tx_gain": (float, "dB (default 0)"),
    "rx_gain": (float, "dB (default 20)"),
    "tx_antenna": (str, "default TX/RX"),
    "rx_antenna": (
        str,
        "one name, or one for each channel (default RX2; TwinRX: RX1,RX2)",
    ),
    "tx_subdevice": (str, "UHD's subdevice specification, such as B:0"),
    "rx_subdevice": (str, "likewise, such as 'A:0 A:1'"),
    "clock_source": (str, "internal, external or gpsdo"),
    "time_source": (str, "internal, external or gpsdo"),
    "master_clock_rate": (
        float,
        "Hz (default: the radio's own, or for a B200 one that suits the sample rate)",
    ),
    "analog_bandwidth": (float, "Hz (default: the narrowest that passes the band)"),
    "lo_offset": (
        float,
        "Hz from the carrier to the LO (default: the sample rate, or what there is room for)",
    ),
    "lo_source": (str, "for each receiving channel: internal, companion, external or reimport"),
    "lo_export": (str, "the receiving channels that export their LO"),
    "frequency_trim": (float, "Hz added to the frequency, to take out this radio's oscillator error"),
}


def add_hardware_arguments(group: argparse._ActionsContainer) -> None:
    for name, (kind, text) in HARDWARE.items():
        group.add_argument(flag(name), type=kind, help=text)
