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
  label: Schedule (soundings/s)
  dtype: real
  default: '0.0'
- id: round_trip
  label: Schedule kept by
  dtype: bool
  default: 'False'
  options: ['False', 'True']
  option_labels: [Shared clock, Round trip]
  hide: ${ 'none' if schedule_rate or round_trip else 'part' }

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
- ${ schedule_rate > 0 or not round_trip }

templates:
  imports: import relaychart.blocks
  make: >-
    relaychart.blocks.csi_estimator(antennas=${antennas}, subcarriers=${subcarriers},
    sample_rate=${sample_rate}, schedule_rate=${schedule_rate}, round_trip=${round_trip})

documentation: |-
  Finds soundings, removes their carrier offset and any steady tones, and estimates the channel by least squares.

  Input:
    One stream an antenna, sampled together. The first input's rx_time and rx_rate tags set the clock, so times stay exact after an overflow.

  Output:
    csi: one vector a sounding, antenna after antenna with ascending subcarriers. Its rx_time tag is the time of the burst's first sample, and its transmitter tag the walker's number, unless that is 0.
    status: a dict a sounding, with time, transmitter, snr_db and offset_hz, and the running counts soundings, rejected and gaps.

  Parameters:
    Antennas: the number of inputs.
    Subcarriers, Sample rate: the same as the walker's.
    Schedule: the walker's rate, if it keeps this radio's time. The CSI then shows range, which makes a far better chart. 0 for a walker that runs free.
    Schedule kept by: Shared clock if both ends have GPS or one 10 MHz and PPS; Round trip if the walker answers this radio's Array Beacon.

file_format: 1
