"""Signal processing that both halves need."""
