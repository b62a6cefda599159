id: relaychart_error_counter
label: Error Counter
category: '[Relaychart]/Relay'
flags: [python]

parameters:
- {id: payload_len, label: Payload (symbols), dtype: int, default: '2048'}
- id: modulation
  label: Modulation
  dtype: enum
  default: "'bpsk'"
  options: ["'bpsk'", "'qpsk'", "'16qam'"]
  option_labels: [BPSK, QPSK, 16-QAM]
- id: network_map
  label: Network map
  dtype: enum
  default: "'xor'"
  options: ["'xor'", "'adaptive'"]
  option_labels: [XOR, Adaptive]
  hide: ${ 'part' if 'bpsk' in str(modulation) else 'none' }
- {id: skip, label: Skip (bits), dtype: int, default: '0', hide: part}
- {id: max_errors, label: End at (errors), dtype: int, default: '0', hide: part}

inputs:
- {label: llr, domain: stream, dtype: float}
- {label: bits, domain: stream, dtype: byte}
- {label: rotated, domain: stream, dtype: byte, hide: "${ 'adaptive' not in str(network_map) }"}

outputs:
- {id: errors, domain: message, optional: true}

asserts:
- ${ payload_len >= 1 }
- ${ min(skip, max_errors) >= 0 }

templates:
  imports: import relaychart.blocks
  make: |-
    relaychart.blocks.error_counter(
        payload_len=${payload_len}, skip=${skip}, max_errors=${max_errors},
        modulation=${modulation}, network_map=${network_map})

documentation: |-
  Counts the demapper's errors against the true bits, burst by burst.

  Input:
      llr: from the Relay Demapper; positive means 1.
      bits: the true bits, one a byte.
      rotated: with the adaptive map, the true bits under its rotated form.

  Output:
      errors: a dict with the errors and the bits counted since the last one.

  Parameters:
      Payload, Modulation, Network map: as in the demapper.
      Skip: bits to ignore at the start, while a network learns.
      End at: ends the stream after the burst that reaches this many errors. 0 never does.

file_format: 1
