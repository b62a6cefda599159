id: relaychart_relay_node
label: Link Relay
category: '[Relaychart]/Link'
flags: [python]

parameters:
- id: profile
  label: Profile File
  dtype: file_open
  default: ''
  hide: part
- id: demapper
  label: Demapper
  dtype: raw
  default: "'ann'"
  options: ["'ann'", "'em'", "'map'", "'gmm'", "'ls'", "'p1'", "'p2'", "'p3'", "'distance'"]
  option_labels: [Learned (ann), EM, MAP (as EM), Gaussian mixture, Least squares, Paper P1, Paper P2, Paper P3, Distance]
- id: scheme
  label: Scheme
  dtype: enum
  default: "'auto'"
  options: ["'auto'", "'joint'", "'xor'", "'3-slot'", "'4-slot'"]
  option_labels: [Auto, 'Two slots, joint', 'Two slots, XOR', Three slots, Four slots]
- id: mode
  label: Sources' Mode
  dtype: string
  default: auto
- id: downlink_mode
  label: Downlink Mode
  dtype: string
  default: auto
  hide: ${ 'part' if downlink_mode == 'auto' else 'none' }
- id: model_path
  label: Model File
  dtype: file_save
  default: ''
  hide: part
- id: existing
  label: If It Exists
  dtype: enum
  default: "'refuse'"
  options: ["'refuse'", "'resume'", "'overwrite'"]
  option_labels: [Refuse, Resume, Overwrite]
  hide: ${ 'part' if model_path else 'all' }
- id: test_seed
  label: Test Seed
  dtype: raw
  default: None
  hide: ${ 'part' if test_seed is None else 'none' }
- id: seed
  label: Simulation Seed
  dtype: raw
  default: None
  hide: part

inputs:
- label: rx
  domain: stream
  dtype: complex
- id: async_msgs
  domain: message
  optional: true

outputs:
- label: tx
  domain: stream
  dtype: complex
- id: symbols
  domain: message
  optional: true
- id: status
  domain: message
  optional: true

asserts:
- ${ not model_path or demapper not in ('em', 'map', 'gmm', 'ls', 'genie', 'distance') }
- ${ seed is None or seed >= 0 }

templates:
  imports: import relaychart.blocks
  make: relaychart.blocks.relay_node(profile=${profile}, demapper=${demapper}, model_path=${model_path}, existing=${existing}, test_seed=${test_seed}, seed=${seed}, scheme=${scheme}, mode=${mode}, downlink_mode=${downlink_mode})

documentation: |-
  The relay of the two-way link. It sets the end nodes' timing and power, picks the scheme and the modes from what it measures, and forwards their frames. It sends its beacon from the start.

  Input:
    rx: samples from a Radio Source, at twice the symbol rate, with rx_time tags.
    async_msgs: from the Radio Sink, to count late bursts and underflows.

  Output:
    tx: bursts for a Radio Sink, tagged tx_time and packet_len.
    symbols: a PDU of up to 1,024 symbols a frame, over A's gain, for a constellation sink in message mode.
    status: a dict for each uplink slot: state, who was heard, the scheme and modes, each source's level, SNR, carrier offset and delay, and running totals.

  Parameters:
    Profile File: the link's symbol rate and lead. Empty means 250 kBd and 0.05 s.
    Demapper: the network, which learns from pilots and good frames, or another of the Relay Demapper's methods. For your own, type 'module:Class' in quotes.
    Scheme: how the frames cross the relay. Auto picks the one with the most goodput.
    Sources' Mode, Downlink Mode: auto, or a constellation and a code rate such as qpsk-3/4.
    Model File: where what the network has learned is saved when the flowgraph stops, or empty.
    If It Exists: refuse to run, start from that model, or replace it.
    Test Seed: None, or the end nodes' test seed, to add uncoded errors to status.
    Simulation Seed: makes a simulation repeatable. Leave None on the air.

file_format: 1
