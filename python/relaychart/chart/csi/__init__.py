"""From raw rows to features: clean-up, timing and time stamps."""
