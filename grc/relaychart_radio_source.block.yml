id: relaychart_radio_source
label: Radio Source
category: '[Relaychart]/Radio'
flags: [python, throttle]

parameters:
- id: radio
  label: Radio
  dtype: raw
  default: "'sim'"
  options: ["'sim'", "'uhd'", "'recording'"]
  option_labels: [Simulated, USRP, Recording]
- id: node
  label: Node
  dtype: raw
  default: "'a'"
  options: ["'a'", "'b'", "'relay'", "'array'", "'walker'"]
  option_labels: [A, B, Relay, Array, Walker]
  hide: ${ 'all' if radio == 'recording' else 'none' }
- id: profile
  label: Profile File
  dtype: file_open
  default: ''
  hide: ${ 'none' if radio == 'uhd' else 'part' if radio == 'sim' and air is None else 'all' }
- id: frequency
  label: Frequency (Hz)
  dtype: real
  default: '0'
  hide: ${ 'none' if radio == 'uhd' else 'all' }
- id: air
  label: Simulated Air
  dtype: raw
  default: None
  hide: ${ 'none' if radio == 'sim' else 'all' }
- id: recording
  label: Recording
  dtype: file_open
  default: ''
  hide: ${ 'none' if radio == 'recording' else 'all' }
- id: device
  label: Device
  dtype: string
  default: ''
  hide: ${ 'all' if radio != 'uhd' else 'none' if device else 'part' }
- id: sample_rate
  label: Sample rate (S/s)
  dtype: real
  default: 10e6
  hide: ${ 'none' if node in ('array', 'walker') else 'all' }
- id: channels
  label: Channels
  dtype: int
  default: '1'
  hide: ${ 'none' if node == 'array' or channels != 1 else 'all' }

outputs:
- domain: stream
  dtype: complex
  multiplicity: ${ channels }

asserts:
- ${ radio in ('sim', 'uhd', 'recording') and node in ('a', 'b', 'relay', 'array', 'walker') }
- ${ radio != 'sim' or node in ('a', 'b', 'relay') }
- ${ channels == 1 or channels > 1 and node == 'array' }
- ${ frequency == 0 or 1e6 <= frequency <= 1e11 }
- ${ radio != 'recording' or len(recording) > 0 }

templates:
  imports: import relaychart.radio
  make: relaychart.radio.radio_source(radio=${radio}, node=${node}, profile=${profile}, frequency=${frequency}, air=${air}, recording=${recording}, device=${device}, sample_rate=${sample_rate}, channels=${channels})

documentation: |-
  The receiver of one node: a simulated radio, a USRP or a SigMF recording. The node blocks are the same for all three. The USRP path has not run on hardware yet.

  Input:
    None.

  Output:
    Complex samples, with UHD's rx_time and rx_rate tags at the start and rx_time after each overflow. It needs no Throttle.

  Parameters:
    Radio: which kind. Use the same for the node's Radio Sink.
    Node: whose radio this is, on the simulated air or in the profile.
    Profile File: symbol rate, frequency, and each USRP's device arguments, gains, antennas, references and tuning.
    Frequency (Hz): overrides the profile's unless 0. No USRP opens without one.
    Simulated Air: the ID of the Simulated Air block that all simulated radios share. With None, they share one at 10 dB SNR.
    Recording: a .sigmf-meta file from a Sample Recorder.
    Device: UHD's device arguments, in place of the profile's.
    Sample rate: of the chart's Array or Walker, which need a USRP. The link's nodes run at twice the symbol rate.
    Channels: the Array's antennas, with an output for each.

file_format: 1
