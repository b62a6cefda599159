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
  options: ["'a'", "'b'", "'relay'"]
  option_labels: [A, B, Relay]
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

inputs:
- domain: stream
  dtype: complex

outputs:
- id: async_msgs
  domain: message
  optional: true

asserts:
- ${ radio in ('sim', 'uhd', 'recording') and node in ('a', 'b', 'relay') }
- ${ frequency == 0 or 1e6 <= frequency <= 1e11 }

templates:
  imports: import relaychart.radio
  make: relaychart.radio.radio_sink(radio=${radio}, node=${node}, profile=${profile}, frequency=${frequency}, air=${air})

documentation: |-
  The transmitter of one node of the link: a simulated radio or a USRP. Beside a recording it sends nothing. The USRP path has not run on hardware yet.

  Input:
    Bursts from a node block, each tagged tx_time and packet_len. Samples outside a burst are dropped.

  Output:
    async_msgs: UHD's messages, such as time_error for a late burst. Connect them to the node.

  Parameters:
    Radio: which kind. Use the same for the node's Radio Source.
    Node: whose radio this is, on the simulated air or in the profile.
    Profile File: symbol rate, frequency, and each USRP's device arguments, gains, antennas and references. The transmit gain is 0 dB unless it says otherwise.
    Frequency (Hz): overrides the profile's unless 0. Nothing is sent until you name one that you may use.
    Simulated Air: the ID of the Simulated Air block that all simulated radios share. With None, they share one at 10 dB SNR.

file_format: 1
