"""Readers and writers: users' CSI files in; models, recordings and points out."""
