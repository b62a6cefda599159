"""The two-way relay: signal model, detectors, networks and their training."""
