"""From the antenna to CSI: the OFDM sounding, who sends it when, and its receiver."""

from relaychart.sounding.burst import Sounding

__all__ = ["Sounding"]
