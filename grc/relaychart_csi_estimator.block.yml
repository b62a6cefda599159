id: relaychart_csi_estimator
label: CSI Estimator
category: '[Relaychart]/Chart'
flags: [python]

parameters:
- id: antennas
  label: Antennas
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
- id: schedule_rate
  label: Shared schedule (soundings/s)
  dtype: real
  default: '0.0'

inputs:
- dtype: complex
  multiplicity: ${ antennas }

outputs:
- label: csi
  dtype: complex
  vlen: ${ antennas * subcarriers }
- domain: message
  id: status
  optional: true

asserts:
- ${ 1 <= antennas <= 256 }
- ${ 4 <= subcarriers <= 1024 }
- ${ sample_rate > 0 }
- ${ schedule_rate >= 0 }

templates:
  imports: import relaychart.blocks
  make: >-
    relaychart.blocks.csi_estimator(antennas=${antennas}, subcarriers=${subcarriers},
    sample_rate=${sample_rate}, schedule_rate=${schedule_rate})

documentation: |-
  Finds the Sounding Source's bursts, removes their carrier offset, and estimates the channel by least squares.

  Input:
    One stream an antenna, sampled together. The first input's rx_time and rx_rate tags set the clock, so times stay exact after an overflow.

  Output:
    csi: one vector a sounding, antenna after antenna with ascending subcarriers. Its rx_time tag is the time of the burst's first sample.
    status: a dict a sounding, with time, snr_db and offset_hz, and the running counts soundings, rejected and gaps.

  Parameters:
    Antennas: the number of inputs.
    Subcarriers, Sample rate: the same as in the Sounding Source.
    Shared schedule: the Sounding Source's rate, if it sends timed bursts on a clock that it shares with this radio. The CSI then shows range, which makes a far better chart. 0 for a transmitter that runs free.

file_format: 1
