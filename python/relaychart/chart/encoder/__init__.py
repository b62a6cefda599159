"""The paper's hybrid encoder, its dictionary on the top-k kernel, and its training."""

from relaychart.chart.encoder.hybrid import Encoder, Lookup, phase_insensitive_distance, similarity

__all__ = ["Encoder", "Lookup", "phase_insensitive_distance", "similarity"]
