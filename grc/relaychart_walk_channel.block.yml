id: relaychart_walk_channel
label: Walk Channel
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
- id: sample_rate
  label: Sample rate (S/s)
  dtype: real
  default: 10e6
- id: snr_db
  label: SNR (dB)
  dtype: real
  default: '14.0'
- id: offset_hz
  label: Carrier offset (Hz)
  dtype: real
  default: 5e3
- id: seed
  label: Seed
  dtype: int
  default: '0'
  hide: part
- id: shared_clock
  label: Transmitter's clock
  dtype: bool
  default: 'True'
  options: ['True', 'False']
  option_labels: [Shared, Free]
- id: ppm
  label: Clock drift (ppm)
  dtype: real
  default: '0.0'
  hide: ${ 'none' if ppm else 'part' }
- id: tone
  label: Interfering tone
  dtype: real
  default: '0.0'
  hide: ${ 'none' if tone else 'part' }

inputs:
- dtype: complex

outputs:
- dtype: complex
  multiplicity: ${ rows * columns }

asserts:
- ${ min(rows, columns) >= 1 }
- ${ sample_rate > 0 }

templates:
  imports: import relaychart.blocks
  make: >-
    relaychart.blocks.walk_channel(walk=${walk}, rows=${rows}, columns=${columns}, sample_rate=${sample_rate},
    snr_db=${snr_db}, offset_hz=${offset_hz}, seed=${seed}, shared_clock=${shared_clock},
    ppm=${ppm}, tone=${tone})

documentation: |-
  Stands in for the air and a multi-channel USRP: carries bursts from a transmitter on a ray-traced walk to a half-wavelength array, with carrier offset, phase noise, DC offset and noise. As on a USRP, the head and the tail of each burst are cut.

  Input:
    Bursts tagged tx_time and packet_len, as from the Sounding Source set to Timed bursts.

  Output:
    One stream an antenna. The silence between bursts is skipped; an rx_time tag on the first output marks each jump.

  Parameters:
    Walk: square (built in) or a .rays.npz file. The walker sets off with the first burst and turns round at each end.
    Array rows, Array columns: the array has rows x columns antennas.
    Sample rate: the same as the transmitter's.
    SNR: of a sample during a burst. The CSI's is 7 dB higher.
    Carrier offset: of the transmitter.
    Seed: the same seed gives the same noise.
    Transmitter's clock: when it runs free, each burst arrives a random fraction of a sample off its time.
    Clock drift: of the transmitter. 0.01 is a GPSDO with no fix, and moves the range by 3 m a second.
    Interfering tone: its amplitude, over the rms of a burst.

file_format: 1
