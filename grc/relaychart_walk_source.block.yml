id: relaychart_walk_source
label: Walk CSI Source
category: '[Relaychart]/Chart'
flags: [python]

parameters:
- id: walk
  label: Walk
  dtype: file_open
  default: square
- id: rows
  label: Array rows
  dtype: int
  default: '8'
- id: columns
  label: Array columns
  dtype: int
  default: '8'
- id: subcarriers
  label: Subcarriers
  dtype: int
  default: '16'
- id: bandwidth
  label: Bandwidth (Hz)
  dtype: real
  default: 20e6
- id: snr_db
  label: SNR (dB)
  dtype: real
  default: '20.0'
- id: jitter_ns
  label: Timing jitter (ns)
  dtype: real
  default: '0.0'
  hide: part
- id: seed
  label: Seed
  dtype: int
  default: '0'
  hide: part
- id: repeat
  label: Repeat
  dtype: bool
  default: 'False'
  options: ['False', 'True']
  option_labels: ['No', There and back]

outputs:
- label: csi
  dtype: complex
  vlen: ${ rows * columns * subcarriers }
- label: pos
  dtype: float
  vlen: 2
  optional: true

asserts:
- ${ min(rows, columns, subcarriers) >= 1 }
- ${ bandwidth > 0 }
- ${ jitter_ns >= 0 }

templates:
  imports: import relaychart.blocks
  make: >-
    relaychart.blocks.walk_source(walk=${walk}, rows=${rows}, columns=${columns}, subcarriers=${subcarriers},
    bandwidth=${bandwidth}, snr_db=${snr_db}, jitter_ns=${jitter_ns}, seed=${seed}, repeat=${repeat})
  callbacks:
  - set_snr_db(${snr_db})

documentation: |-
  The CSI that a half-wavelength planar array would measure of a transmitter on a ray-traced walk. It plays as fast as it is taken: add a Throttle to watch.

  Input:
    None.

  Output:
    csi: one vector a position, antenna after antenna with ascending subcarriers, each with an rx_time tag. It is zero where no ray arrives.
    pos: the true x and y in metres. It may be left unconnected.

  Parameters:
    Walk: square (built in, 5,910 positions, 7 a second) or a .rays.npz file.
    Array rows, Array columns: the array has rows x columns antennas.
    Subcarriers, Bandwidth: evenly spaced around the carrier.
    SNR: of each value. It can change while running.
    Timing jitter: standard deviation of each vector's timing error.
    Seed: the same seed gives the same noise.
    Repeat: turn round at each end for ever, with a clock that runs on.

file_format: 1
