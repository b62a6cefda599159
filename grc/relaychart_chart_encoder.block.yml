id: relaychart_chart_encoder
label: Chart Encoder
category: '[Relaychart]/Chart'
flags: [python]

parameters:
- id: antennas
  label: Antennas
  dtype: int
  default: '64'
- id: subcarriers
  label: Subcarriers
  dtype: int
  default: '16'
- id: model_path
  label: Model file
  dtype: file_open
  default: walk.chart
- id: track
  label: Track
  dtype: bool
  default: 'False'
- id: dims
  label: Dimensions
  dtype: int
  default: '2'
  options: ['2', '3']
  hide: part
- id: rate
  label: Rate (vectors/s)
  dtype: real
  default: '0.0'
  hide: part
- id: calibration_path
  label: Calibration file
  dtype: file_open
  default: ''
  hide: part

inputs:
- label: csi
  dtype: complex
  vlen: ${ antennas * subcarriers }
  optional: true
- domain: message
  id: pdus
  optional: true
- domain: message
  id: model
  optional: true

outputs:
- label: point
  dtype: float
  vlen: ${ dims }
  optional: true
- label: radius
  dtype: float
  optional: true
- domain: message
  id: points
  optional: true

asserts:
- ${ min(antennas, subcarriers) >= 1 and antennas * subcarriers >= 2 }
- ${ rate >= 0 }
- ${ dims in (2, 3) }

templates:
  imports: import relaychart.blocks
  make: >-
    relaychart.blocks.chart_encoder(antennas=${antennas}, subcarriers=${subcarriers},
    model_path=${model_path}, dims=${dims}, rate=${rate}, calibration_path=${calibration_path}, track=${track})

documentation: |-
  Maps each CSI vector to a point on a learned chart, with an error bar. With a model from a file, it notices a retune and finds the new phases by itself.

  Input:
    csi: antennas x subcarriers values a vector, antenna by antenna. A transmitter tag names the sender from there on.
    pdus: the same as PDUs, as for CSI Sink. Their points come out as messages only.
    model: models from CSI Sink. Each takes over whole, between two vectors.

  Output:
    point: one a vector, with its rx_time and transmitter tags; in metres for a chart with a site or a survey, else in seconds of walking. NaN until there is a model, for a vector that holds nothing, and for one from a place that the chart doesn't know. While models come from a sink, such a place gets the nearest known point.
    radius: of the circle that holds the truth nine times in ten. Infinite for an unknown place.
    points: a dict for each chunk or PDU: time (s), points, radius, match (0 to 1), transmitter, and mismatch, true while the CSI doesn't fit the model.

  Parameters:
    Antennas, Subcarriers: the shape of a vector. A model of another shape is refused.
    Model file: loaded as soon as it exists. Empty takes models by message only.
    Track: follow each transmitter through time, which lowers the error.
    Dimensions: of the model.
    Rate: gives the times of vectors that have no rx_time. With 0, a stream has 7 a second and PDUs are timed as they arrive.
    Calibration file: today's antenna phases, from `relaychart chart calibrate`.

file_format: 1
