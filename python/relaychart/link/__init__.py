"""The two-way relay link as plain state machines: samples in, timed bursts out, no flowgraph needed.

From the air upwards: `waveform`, `layout`, `acquisition` and `tracking` handle symbols; `coding` and
`frames` handle bits; `steering` aligns the sources; `arq` and `transfer` deliver files and PDUs.
`relay_station` and `end_station` are the two kinds of node, and `simulation` runs them on the simulated air.
"""
