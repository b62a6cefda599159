"""Keys of the stream tags that our blocks read and write."""

PILOT_BURST = "pilot_burst"  # on a burst's first pilot
PAYLOAD = "payload"  # on a burst's first LLR; the value is the burst's number

# UHD's own.
RX_TIME = "rx_time"
RX_RATE = "rx_rate"
RX_FREQ = "rx_freq"
TX_TIME = "tx_time"
TX_SOB = "tx_sob"
TX_EOB = "tx_eob"
