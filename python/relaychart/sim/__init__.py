"""Simulated channels and the simulated air."""
