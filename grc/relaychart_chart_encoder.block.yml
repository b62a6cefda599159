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
- id: dims
  label: Dimensions
  dtype: int
  default: '2'
  options: ['2', '3']
  hide: part
- id: rate
  label: Rate (vectors/s)
  dtype: real
  default: '7.0'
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
- domain: message
  id: model
  optional: true

outputs:
- label: point
  dtype: float
  vlen: ${ dims }
- domain: message
  id: points
  optional: true

asserts:
- ${ min(antennas, subcarriers) >= 1 and antennas * subcarriers >= 2 }
- ${ rate > 0 }
- ${ dims in (2, 3) }

templates:
  imports: import relaychart.blocks
  make: >-
    relaychart.blocks.chart_encoder(antennas=${antennas}, subcarriers=${subcarriers},
    model_path=${model_path}, dims=${dims}, rate=${rate}, calibration_path=${calibration_path})

documentation: |-
  Maps each CSI vector to a point on a learned chart.

  Input:
    csi: antennas x subcarriers values a vector, antenna by antenna.
    model: models from CSI Sink. Each takes over whole, between two vectors.

  Output:
    point: one a vector, with its rx_time tag; in metres for a surveyed chart, else in seconds of walking. NaN until there is a model, and for a vector that is all zero or not finite.
    points: a dict for each chunk: time (s), points, match (0 to 1, the correlation with the best atom), and mismatch, true while the CSI doesn't fit the model.

  Parameters:
    Antennas, Subcarriers: the shape of a vector. A model of another shape is refused.
    Model file: loaded as soon as it exists. Empty takes models by message only.
    Dimensions: of the model.
    Rate: gives the times of vectors that have no rx_time.
    Calibration file: today's antenna phases, from `relaychart chart calibrate`.

file_format: 1
