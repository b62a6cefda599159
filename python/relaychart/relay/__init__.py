"""The two-way relay: signal model, carrier tracking, demappers and network-coding maps.

The command line reads these names, so this module doesn't import numpy.
"""

METHODS = ("ann", "em", "map", "gmm", "ls", "p1", "p2", "p3", "genie", "distance")
MODULATIONS = ("bpsk", "qpsk", "16qam")
NETWORK_MAPS = ("xor", "adaptive")
