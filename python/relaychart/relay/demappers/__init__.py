"""The demappers, behind one interface. `names` lists ours, and finds a user's own."""

from relaychart.relay.demappers.interface import Burst, Demapper, Labels

__all__ = ["Burst", "Demapper", "Labels"]
