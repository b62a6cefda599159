id: relaychart_csi_sink
label: CSI Sink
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
- id: rate
  label: Rate (vectors/s)
  dtype: real
  default: '0.0'
- id: model_path
  label: Model file
  dtype: file_save
  default: walk.chart
- id: existing
  label: If a file exists
  dtype: enum
  default: "'refuse'"
  options: ["'refuse'", "'resume'", "'overwrite'"]
  option_labels: [Refuse, Resume, Overwrite]
  hide: ${ 'none' if model_path or record_path else 'all' }
- id: when_busy
  label: When busy
  dtype: enum
  default: "'wait'"
  options: ["'wait'", "'drop'"]
  option_labels: [Wait (files), Drop (live radio)]
- id: dims
  label: Dimensions
  dtype: int
  default: '2'
  options: ['2', '3']
  hide: part
- id: site
  label: Site file
  dtype: file_open
  default: ''
- id: groups
  label: Antenna groups
  dtype: int_vector
  default: '[]'
  hide: part
- id: geometry
  label: Geometry
  dtype: raw
  default: None
  hide: part
- id: mask
  label: Subcarrier mask
  dtype: int_vector
  default: '[]'
  hide: part
- id: calibration_path
  label: Calibration file
  dtype: file_open
  default: ''
  hide: part
- id: record_path
  label: Record CSI to
  dtype: file_save
  default: ''
  hide: part
- id: seed
  label: Seed
  dtype: int
  default: '0'
  hide: part

inputs:
- label: csi
  dtype: complex
  vlen: ${ antennas * subcarriers }
  optional: true
- domain: message
  id: pdus
  optional: true

outputs:
- domain: message
  id: model
  optional: true
- domain: message
  id: status
  optional: true

asserts:
- ${ min(antennas, subcarriers) >= 1 and 2 <= antennas * subcarriers <= 65536 }
- ${ rate >= 0 }
- ${ dims in (2, 3) }
- ${ len(groups) in (0, antennas) }
- ${ len(mask) in (0, subcarriers) }

templates:
  imports: |-
    import relaychart.blocks
    import relaychart.chart
  make: >-
    relaychart.blocks.csi_sink(antennas=${antennas}, subcarriers=${subcarriers}, rate=${rate},
    model_path=${model_path}, existing=${existing}, when_busy=${when_busy}, dims=${dims}, groups=${groups},
    geometry=${geometry}, mask=${mask}, calibration_path=${calibration_path},
    record_path=${record_path}, seed=${seed}, site=${site})

documentation: |-
  Learns a channel chart from CSI as it arrives, in bounded memory. The first model comes after 64 vectors. It is saved as it goes and when the flowgraph stops.

  Input:
    csi: antennas x subcarriers values a vector, antenna by antenna. rx_time tags give the times; a clock that restarts begins a new segment. A transmitter tag names the sender from there on.
    pdus: the same as PDUs, with the CSI as the vector or under the key "csi" (gr-ieee802-11), and optionally "rx_time" and "transmitter". The sender of an 802.11 frame is read from its header. Others are counted and skipped.

  Output:
    model: each new model, for Chart Encoder.
    status: a dict with each model: received, unusable, dropped, bad_messages, segments, transmitters, updates, atoms, quality (0 to 1, without true positions), changed, warnings.

  Parameters:
    Antennas, Subcarriers: the shape of a vector.
    Rate: gives the times of vectors that have no rx_time. With 0, a stream has 7 a second and PDUs are timed as they arrive.
    Model file: empty saves nothing.
    If a file exists: applies to the model and to the recording.
    When busy: Wait loses nothing and holds up the source. Drop never holds it up, and counts what it skips.
    Dimensions: of the chart.
    Site file: the arrays' places and the band, which put the chart in metres in the room; or factory, office or lab for a simulated site. It gives the groups too.
    Antenna groups: a number for each antenna; groups need no common phase. Empty is one group.
    Geometry: None, or relaychart.chart.Geometry(xyz, frequencies, facing, height), in place of a site file.
    Subcarrier mask: 0 for each subcarrier to ignore, else 1. Dead ones are found anyway.
    Calibration file: today's antenna phases, from `relaychart chart calibrate`.
    Record CSI to: a SigMF recording of every vector as it came, with its time.
    Seed: of the learner's random draws.

file_format: 1
