id: relaychart_walker_node
label: Walker Node
category: '[Relaychart]/Chart'
flags: [python]

parameters:
- id: subcarriers
  label: Subcarriers
  dtype: int
  default: '64'
- id: sample_rate
  label: Sample rate (S/s)
  dtype: real
  default: 10e6
- id: rate
  label: Rate (soundings/s)
  dtype: real
  default: '7.0'
- id: clock
  label: Clock
  dtype: raw
  default: "'free'"
  options: ["'free'", "'shared'", "'round-trip'"]
  option_labels: [Free, Shared, Round trip]
- id: transmitter
  label: Transmitter number
  dtype: int
  default: '0'
- id: lead
  label: Lead (s)
  dtype: real
  default: '0.05'
  hide: part

inputs:
- dtype: complex
- domain: message
  id: async_msgs
  optional: true

outputs:
- dtype: complex

asserts:
- ${ 4 <= subcarriers <= 1024 }
- ${ sample_rate > 0 and rate > 0 }
- ${ 0 < lead <= 1 }
- ${ 0 <= transmitter <= 7 }

templates:
  imports: import relaychart.blocks
  make: >-
    relaychart.blocks.walker_node(subcarriers=${subcarriers}, sample_rate=${sample_rate}, rate=${rate},
    clock=${clock}, transmitter=${transmitter}, lead=${lead})

documentation: |-
  The walker's transmitter, between its Radio Source and its Radio Sink. It hands each sounding to the radio shortly before it is due, so the radio falls silent when the flowgraph stops. It has not run on hardware yet.

  Input:
    The radio's samples, which tell the time and hold the beacon.
    async_msgs: from the Radio Sink, to count late bursts.

  Output:
    Soundings, tagged tx_time and packet_len.

  Parameters:
    Subcarriers, Sample rate, Rate: the same as at the array.
    Clock: Free needs nothing, and gives no range. Shared needs GPS, or one 10 MHz and PPS, at both ends, and a whole number as Rate. Round trip answers the Array Beacon, and is silent without it.
    Transmitter number: 0 to 7, and another for each walker.
    Lead: the least time by which a burst goes to the radio early. It must cover the host's latency.

file_format: 1
