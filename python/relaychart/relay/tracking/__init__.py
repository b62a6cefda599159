"""Each source's complex gain at every symbol of a burst, from the pilots and the payload together.

`pilots` gives a first estimate, `carriers` fits a CFO to each source, `wander` follows what is left, and
`lock` says whether that worked. `tracker` takes those steps for a burst with its pilots in front.
"""
