id: relaychart_sample_recorder
label: Sample Recorder
category: '[Relaychart]/Radio'
flags: [python]

parameters:
- id: path
  label: Recording
  dtype: file_save
  default: capture
- id: sample_rate
  label: Sample Rate (S/s)
  dtype: real
  default: '500e3'
- id: frequency
  label: Frequency (Hz)
  dtype: real
  default: '0'
  hide: part
- id: existing
  label: If It Exists
  dtype: enum
  default: "'refuse'"
  options: ["'refuse'", "'resume'", "'overwrite'"]
  option_labels: [Refuse, Append, Overwrite]

inputs:
- domain: stream
  dtype: complex

asserts:
- ${ len(path) > 0 }
- ${ sample_rate > 0 and frequency >= 0 }

templates:
  imports: import relaychart.radio
  make: relaychart.radio.sample_recorder(path=${path}, sample_rate=${sample_rate}, frequency=${frequency}, existing=${existing})

documentation: |-
  Saves what a radio receives as SigMF, with its times. A Radio Source plays it back. After a kill, the recording reads up to its last whole sample.

  Input:
    Complex samples with rx_time tags. Each gap in time starts a new capture.

  Output:
    None.

  Parameters:
    Recording: NAME, for NAME.sigmf-data and NAME.sigmf-meta.
    Sample Rate (S/s): the radio's; twice the link's symbol rate.
    Frequency (Hz): noted in the metadata unless 0.
    If It Exists: refuse to run, add to it, or replace it.

file_format: 1
