"""Keys of the stream tags that our blocks read and write."""

PILOT_BURST = "pilot_burst"  # on a burst's first pilot
PAYLOAD = "payload"  # on a burst's first LLR; the value is the burst's number
NETWORK_MAP = "network_map"  # there too, if the map is adaptive: "xor" or "rotated"
TRANSMITTER = "transmitter"  # on a CSI vector, or in its PDU: who sent it, and those up to the next such tag
# The simulated air numbers the last sample of each step, and waits until the tag comes back to its sink.
AIR_STEP = "air_step"
RECORDED = "recorded"  # on the first sample that a recording plays: a relay then only listens

# UHD's own.
RX_TIME = "rx_time"
RX_RATE = "rx_rate"
RX_FREQ = "rx_freq"
TX_TIME = "tx_time"
BURST_LENGTH = "packet_len"  # with tx_time, on the first sample of a burst to send
