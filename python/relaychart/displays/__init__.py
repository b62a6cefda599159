"""Plots and live Qt displays."""
