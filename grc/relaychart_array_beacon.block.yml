id: relaychart_array_beacon
label: Array Beacon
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

templates:
  imports: import relaychart.blocks
  make: >-
    relaychart.blocks.array_beacon(subcarriers=${subcarriers}, sample_rate=${sample_rate}, rate=${rate}, lead=${lead})

documentation: |-
  Sends the beacon that Walker Nodes answer on a round trip, which gives range with no GPS. Put its antenna beside the array's first, and set the CSI Estimator to Round trip. It has not run on hardware yet.

  Input:
    Any one channel of the array's Radio Source, which tells the time.
    async_msgs: from the Radio Sink, to count late bursts.

  Output:
    Beacons for the array's Radio Sink, tagged tx_time and packet_len.

  Parameters:
    Subcarriers, Sample rate, Rate: the same as in the CSI Estimator and at the walkers.
    Lead: the least time by which a burst goes to the radio early. It must cover the host's latency.

file_format: 1
