id: relaychart_csi_file_source
label: CSI File Source
category: '[Relaychart]/Chart'
flags: [python]

parameters:
- id: path
  label: File
  dtype: file_open
  default: csi.npz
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
  hide: ${ 'none' if rate else 'part' }
- id: axes
  label: Axes
  dtype: string
  default: ''
  hide: part
- id: csi_var
  label: CSI variable
  dtype: string
  default: ''
  hide: part
- id: time_var
  label: Time variable
  dtype: string
  default: ''
  hide: ${ 'all' if rate else 'part' }
- id: transmitter_var
  label: Transmitter variable
  dtype: string
  default: ''
  hide: part
- id: offsets
  label: DICHASUS offsets
  dtype: file_open
  default: ''
  hide: ${ 'part' if '.tfrecord' in str(path) else 'all' }
- id: time_unit
  label: Time unit
  dtype: string
  default: ''
  hide: ${ 'all' if rate else 'part' }
- id: sample_type
  label: Raw sample type
  dtype: string
  default: ''
  hide: part
- id: merge_with
  label: Merge with
  dtype: raw
  default: '[]'
  hide: ${ 'none' if merge_with else 'part' }

outputs:
- label: csi
  dtype: complex
  vlen: ${ antennas * subcarriers }

asserts:
- ${ min(antennas, subcarriers) >= 1 }
- ${ rate >= 0 }

templates:
  imports: import relaychart.blocks
  make: >-
    relaychart.blocks.csi_file_source(path=${path}, antennas=${antennas}, subcarriers=${subcarriers},
    rate=${rate}, axes=${axes}, csi_var=${csi_var}, time_var=${time_var}, offsets=${offsets},
    transmitter_var=${transmitter_var}, time_unit=${time_unit}, sample_type=${sample_type},
    merge_with=${merge_with})

documentation: |-
  Plays a CSI file once, as fast as it is taken: a WiFi capture, NumPy, MATLAB, HDF5, NetCDF, SigMF, DICHASUS or raw values. `relaychart chart info FILE` shows its shape.

  Input:
    None.

  Output:
    csi: one vector a row, in order of time, with rx_time tags if there are times or a rate, and transmitter tags if the file names the senders. Subcarriers that the file marks as invalid are zero.

  Parameters:
    Antennas, Subcarriers: the shape of a row. A file of another shape is refused.
    Rate: replaces the file's times. 0 keeps them.
    Axes: the order of the stored axes where it is ambiguous, as in antenna,subcarrier,time.
    CSI variable, Time variable, Transmitter variable: their names, where the file leaves a choice.
    DICHASUS offsets: the offsets file if it is not reftx-offsets-NAME.json beside the data, or none.
    Time unit: s, ms, us or ns, where the file's times could be in more than one.
    Raw sample type: int16 or int8, for a raw file that isn't floating point.
    Merge with: a list of captures of the same walk from other access points, such as ['b.dat', 'c.dat']. Antennas counts those of all.

file_format: 1
