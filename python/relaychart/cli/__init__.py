"""The `relaychart` command."""
