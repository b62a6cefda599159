id: relaychart_round_trip_source
label: Round-Trip Source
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
  default: '1'
- id: columns
  label: Array columns
  dtype: int
  default: '4'
- id: subcarriers
  label: Subcarriers
  dtype: int
  default: '64'
- id: sample_rate
  label: Sample rate (S/s)
  dtype: real
  default: 10e6
- id: snr_db
  label: SNR (dB)
  dtype: real
  default: '14.0'
- id: ppm
  label: Oscillators (ppm)
  dtype: real
  default: '2.5'
- id: wander
  label: Wander (ppm in 1 s)
  dtype: real
  default: '0.01'
- id: loss
  label: Beacons lost
  dtype: real
  default: '0.05'
- id: tone
  label: Interfering tone
  dtype: real
  default: '0.0'
  hide: ${ 'none' if tone else 'part' }
- id: count
  label: Count
  dtype: int
  default: '0'
  hide: ${ 'none' if count else 'part' }
- id: seed
  label: Seed
  dtype: int
  default: '0'
  hide: part

outputs:
- dtype: complex
  multiplicity: ${ rows * columns }

asserts:
- ${ min(rows, columns) >= 1 }
- ${ 4 <= subcarriers <= 1024 }
- ${ sample_rate > 0 }
- ${ 0 <= loss <= 1 and count >= 0 }

templates:
  imports: import relaychart.blocks
  make: >-
    relaychart.blocks.round_trip_source(walk=${walk}, rows=${rows}, columns=${columns}, subcarriers=${subcarriers},
    sample_rate=${sample_rate}, snr_db=${snr_db}, ppm=${ppm}, wander=${wander}, loss=${loss}, tone=${tone},
    count=${count}, seed=${seed})

documentation: |-
  Simulates what an array hears while a walker answers its beacon. Both radios have their own oscillator and hidden latencies. Follow it with a CSI Estimator set to Round trip, at the walk's rate: 7 for square.

  Input:
    None.

  Output:
    One stream an antenna. The silence between bursts is skipped; an rx_time tag on the first output marks each jump.

  Parameters:
    Walk: square (built in) or a .rays.npz file.
    Array rows, Array columns: the array has rows x columns antennas.
    Subcarriers, Sample rate: the same as in the CSI Estimator.
    SNR: of a sample during a burst, at both ends. The CSI's is 7 dB higher.
    Oscillators: each starts off by up to this much.
    Wander: how far each one's frequency walks in a second.
    Beacons lost: the share that the walker misses.
    Interfering tone: its amplitude, over the rms of a burst.
    Count: stop after this many beacons. 0 never stops.
    Seed: the same seed gives the same radios and noise.

file_format: 1
