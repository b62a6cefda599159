"""The two-way relay link as plain state machines: samples in, timed bursts out, no flowgraph needed.

From the air upwards: `phy` gets a frame across one slot, `mac` decides who sends what and when, and
`transport` delivers files and PDUs. `relay_station` and `end_station` are the two kinds of node, and
`simulation` runs them on the simulated air.
"""

SOURCES = ("a", "b")
NODES = (*SOURCES, "relay")
# The command line reads these names, so this module doesn't import numpy.
SCHEMES = ("joint", "xor", "3-slot", "4-slot")
