"""The two-way relay: signal model, detectors, networks and their training."""

METHODS = ("ann", "p1", "p2", "p3", "ls", "em", "gmm", "genie", "distance")
