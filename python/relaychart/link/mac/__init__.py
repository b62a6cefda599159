"""Who sends what, when and how: frames, the beacon, timing advance, power control and rate adaptation."""
