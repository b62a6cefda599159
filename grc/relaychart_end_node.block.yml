id: relaychart_end_node
label: Link End Node
category: '[Relaychart]/Link'
flags: [python]

parameters:
- id: node
  label: Node
  dtype: raw
  default: "'a'"
  options: ["'a'", "'b'"]
  option_labels: [A, B]
- id: profile
  label: Profile File
  dtype: file_open
  default: ''
  hide: part
- id: test_seed
  label: Test Seed
  dtype: raw
  default: None
  hide: ${ 'part' if test_seed is None else 'none' }
- id: send_path
  label: Send File
  dtype: file_open
  default: ''
  hide: ${ 'none' if test_seed is None else 'all' }
- id: receive_path
  label: Save As
  dtype: file_save
  default: ''
  hide: ${ 'none' if test_seed is None else 'all' }
- id: overwrite
  label: Overwrite
  dtype: bool
  default: 'False'
  options: ['False', 'True']
  option_labels: ['No', 'Yes']
  hide: ${ 'part' if receive_path else 'all' }
- id: seed
  label: Simulation Seed
  dtype: raw
  default: None
  hide: part

inputs:
- label: rx
  domain: stream
  dtype: complex
- id: in
  domain: message
  optional: true
- id: async_msgs
  domain: message
  optional: true

outputs:
- label: tx
  domain: stream
  dtype: complex
- id: out
  domain: message
  optional: true
- id: status
  domain: message
  optional: true

asserts:
- ${ node in ('a', 'b') }
- ${ test_seed is None or not (send_path or receive_path) }
- ${ seed is None or seed >= 0 }

templates:
  imports: import relaychart.blocks
  make: relaychart.blocks.end_node(node=${node}, profile=${profile}, send_path=${send_path}, receive_path=${receive_path}, overwrite=${overwrite}, test_seed=${test_seed}, seed=${seed})

documentation: |-
  One end of the two-way relay link. It follows the relay's beacon, sends when and how that says, and XORs its own frame out of the broadcast. Lost frames are sent again. It is silent until it hears the relay.

  Input:
    rx: samples from a Radio Source, at twice the symbol rate, with rx_time tags.
    in: PDUs of up to 1 MiB of bytes for the other node. Metadata is not carried. Other messages are counted and skipped.
    async_msgs: from the Radio Sink, to count late bursts and underflows.

  Output:
    tx: bursts for a Radio Sink, tagged tx_time and packet_len.
    out: the other node's PDUs, whole and in order. Without Save As, its file too, in pieces.
    status: a dict for each beacon: state, level, SNR, carrier offset, running totals, and files_done.

  Parameters:
    Node: A or B. The link needs one of each.
    Profile File: the link's symbol rate and lead. Empty means 250 kBd and 0.05 s.
    Test Seed: None, or a number to send seeded frames whose errors the relay counts.
    Send File: a file for the other node, or empty.
    Save As: where the other node's file goes. The name appears only once the file is whole.
    Overwrite: whether Save As may already exist.
    Simulation Seed: makes a simulation repeatable; give each node its own. Leave None on the air.

file_format: 1
