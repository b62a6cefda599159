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
- id: number
  label: Walk number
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
  vlen: ${ dict(factory=4, office=4, lab=2).get(walk, 1) * rows * columns * subcarriers }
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
    bandwidth=${bandwidth}, snr_db=${snr_db}, jitter_ns=${jitter_ns}, seed=${seed}, repeat=${repeat},
    number=${number})
  callbacks:
  - set_snr_db(${snr_db})

documentation: |-
  The CSI that a half-wavelength planar array would measure of a transmitter on a ray-traced walk, or that the arrays of an indoor site would. It plays as fast as it is taken: add a Throttle to watch.

  Input:
    None.

  Output:
    csi: one vector a position, antenna after antenna with ascending subcarriers, each with an rx_time tag. It is zero where no ray arrives.
    pos: the true x and y in metres. It may be left unconnected.

  Parameters:
    Walk: square (built in, 5,910 positions, 7 a second) or a .rays.npz file outdoors. Indoors: factory (4 arrays, usually 2 x 4 with 32 subcarriers over 50 MHz), office (4 arrays, 1 x 4, 32, 40 MHz) or lab (2 arrays, 1 x 2, 32, 20 MHz). Give the CSI Sink the same name as its Site file.
    Array rows, Array columns: each array has rows x columns antennas.
    Subcarriers, Bandwidth: evenly spaced around the carrier.
    SNR: of each value. It can change while running.
    Timing jitter: standard deviation of each vector's timing error. It must be 0 indoors.
    Seed: the same seed gives the same noise, and indoors the same building and walk.
    Walk number: indoors, another walk through the same building. It must be 0 outdoors.
    Repeat: turn round at each end for ever, with a clock that runs on. Indoors, one new walk follows another.

file_format: 1
