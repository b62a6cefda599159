"""Whole flowgraphs."""
