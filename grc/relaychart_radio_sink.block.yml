id: relaychart_radio_sink
label: Radio Sink
category: '[Relaychart]/Radio'
flags: [python]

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
  label: Receiving channels
  dtype: int
  default: '1'
  hide: ${ 'none' if node == 'array' or channels != 1 else 'all' }

inputs:
- domain: stream
  dtype: complex

outputs:
- id: async_msgs
  domain: message
  optional: true

asserts:
- ${ radio in ('sim', 'uhd', 'recording') and node in ('a', 'b', 'relay', 'array', 'walker') }
- ${ radio != 'sim' or node in ('a', 'b', 'relay') }
- ${ channels == 1 or channels > 1 and node == 'array' }
- ${ frequency == 0 or 1e6 <= frequency <= 1e11 }

templates:
  imports: import relaychart.radio
  make: relaychart.radio.radio_sink(radio=${radio}, node=${node}, profile=${profile}, frequency=${frequency}, air=${air}, device=${device}, sample_rate=${sample_rate}, channels=${channels})

documentation: |-
  The transmitter of one node: a simulated radio or a USRP. Beside a recording it sends nothing. The USRP path has not run on hardware yet.

  Input:
    Bursts from a node block, each tagged tx_time and packet_len. Samples outside a burst are dropped.

  Output:
    async_msgs: UHD's messages, such as time_error for a late burst. Connect them to the node.

  Parameters:
    Radio: which kind. Use the same for the node's Radio Source.
    Node: whose radio this is, on the simulated air or in the profile.
    Profile File: symbol rate, frequency, and each USRP's device arguments, gains, antennas, references and tuning. The transmit gain is 0 dB unless it says otherwise.
    Frequency (Hz): overrides the profile's unless 0. Nothing is sent until you name one that you may use.
    Simulated Air: the ID of the Simulated Air block that all simulated radios share. With None, they share one at 10 dB SNR.
    Device: UHD's device arguments, in place of the profile's.
    Sample rate: of the chart's Array or Walker, which need a USRP. The link's nodes run at twice the symbol rate.
    Receiving channels: as in the Array's Radio Source. It sends on one, but a B210 must open as many as it receives on.

file_format: 1
