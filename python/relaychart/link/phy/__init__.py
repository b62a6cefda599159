"""One slot's frames to samples and back.

Sending: `coding`, then `slot` (pilots and symbols, in a `mode`), then `waveform`. Receiving: `acquisition`
and `waveform`, then `receiver`, which goes round `estimation`, `equaliser`, a demapper and `coding`.
"""
