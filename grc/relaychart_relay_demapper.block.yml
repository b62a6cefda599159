id: relaychart_relay_demapper
label: Relay Demapper
category: '[Relaychart]/Relay'
flags: [python]

parameters:
- id: method
  label: Method
  dtype: raw
  default: "'ann'"
  options: ["'ann'", "'em'", "'map'", "'gmm'", "'ls'", "'p1'", "'p2'", "'p3'", "'genie'", "'distance'"]
  option_labels: [Learned (ann), EM, MAP (as EM), Gaussian mixture, Least squares, Paper P1, Paper P2, Paper P3, Genie, Distance]
- id: modulation
  label: Modulation
  dtype: enum
  default: "'bpsk'"
  options: ["'bpsk'", "'qpsk'", "'16qam'"]
  option_labels: [BPSK, QPSK, 16-QAM]
  option_attributes: {size: [2, 4, 16]}
- id: network_map
  label: Network map
  dtype: enum
  default: "'xor'"
  options: ["'xor'", "'adaptive'"]
  option_labels: [XOR, Adaptive]
  hide: ${ 'part' if 'bpsk' in str(modulation) else 'none' }
- {id: pilots_a, label: Pilots A, dtype: int_vector, default: '[0, 0, 1, 1] * 8', hide: part}
- {id: pilots_b, label: Pilots B, dtype: int_vector, default: '[0, 1, 0, 1] * 8', hide: part}
- {id: payload_len, label: Payload (symbols), dtype: int, default: '2048'}
- {id: tag_key, label: Tag key, dtype: string, default: pilot_burst, hide: "${ 'part' if tag_key == 'pilot_burst' else 'none' }"}
- {id: tag_offset, label: Tag offset (symbols), dtype: int, default: '0', hide: "${ 'none' if tag_offset else 'part' }"}
- {id: learning, label: Learning, dtype: bool, default: 'True', hide: "${ 'all' if method in ('em', 'map', 'gmm', 'ls', 'genie', 'distance') else 'part' }"}
- {id: state_path, label: State file, dtype: file_save, default: '', hide: "${ 'all' if method in ('em', 'map', 'gmm', 'ls', 'genie', 'distance') else 'part' }"}
- id: existing
  label: If it exists
  dtype: enum
  default: "'refuse'"
  options: ["'refuse'", "'resume'", "'overwrite'"]
  option_labels: [Refuse, Resume, Overwrite]
  hide: ${ 'part' if state_path else 'all' }
- {id: period, label: I (bursts), dtype: int, default: '3', hide: "${ 'part' if method in ('p1', 'p2', 'p3') else 'all' }"}
- {id: long_epochs, label: E1 (epochs), dtype: int, default: '30', hide: "${ 'part' if method in ('p1', 'p2', 'p3') else 'all' }"}
- {id: short_epochs, label: E2 (epochs), dtype: int, default: '20', hide: "${ 'part' if method in ('p1', 'p2', 'p3') else 'all' }"}
- {id: long_rate, label: Learning rate 1, dtype: real, default: '0.05', hide: "${ 'part' if method in ('p1', 'p2', 'p3') else 'all' }"}
- {id: short_rate, label: Learning rate 2, dtype: real, default: '0.07', hide: "${ 'part' if method in ('p1', 'p2', 'p3') else 'all' }"}
- {id: symbol_rate, label: Symbol rate (Bd), dtype: real, default: '0.0', hide: part}
- {id: seed, label: Seed, dtype: int, default: '0', hide: "${ 'all' if method in ('em', 'map', 'gmm', 'ls', 'genie', 'distance') else 'part' }"}

inputs:
- {label: symbols, domain: stream, dtype: complex}
- {id: confirmed, domain: message, optional: true, hide: "${ method in ('em', 'map', 'gmm', 'ls', 'genie', 'distance') or method in ('p1', 'p2', 'p3') }"}
- {id: control, domain: message, optional: true, hide: "${ method in ('em', 'map', 'gmm', 'ls', 'genie', 'distance') }"}

outputs:
- {label: llr, domain: stream, dtype: float}
- {id: report, domain: message, optional: true}
- {id: view, domain: message, optional: true}

asserts:
- ${ len(pilots_a) == len(pilots_b) }
- ${ set(pilots_a) | set(pilots_b) <= set(range(int(modulation.size))) }
- "${ 2 <= sum(map(lambda a, b: a != b, pilots_a, pilots_b)) <= len(pilots_a) - 2 }"
- ${ 1 <= payload_len <= 2**24 // int(modulation.size)**2 - len(pilots_a) }
- ${ min(period, long_epochs, short_epochs, long_rate, short_rate) > 0 }
- ${ min(symbol_rate, seed) >= 0 }

templates:
  imports: import relaychart.blocks
  make: |-
    relaychart.blocks.relay_demapper(
        pilots_a=${pilots_a}, pilots_b=${pilots_b}, payload_len=${payload_len}, method=${method},
        learning=${learning}, state_path=${'None' if str(method).strip('\'"') in ('em', 'map', 'gmm', 'ls', 'genie', 'distance') else state_path}, existing=${existing},
        period=${period}, long_epochs=${long_epochs}, short_epochs=${short_epochs},
        long_rate=${long_rate}, short_rate=${short_rate}, symbol_rate=${symbol_rate}, seed=${seed},
        modulation=${modulation}, network_map=${network_map}, tag_key=${tag_key}, tag_offset=${tag_offset})
  callbacks:
  - set_learning(${learning})

documentation: |-
  Demaps the XOR of two sources that transmit at once, and tracks the carrier of each. The learned methods retrain a small network at each pilot burst.

  Input:
      symbols: one complex sample a symbol, at any level. A tag marks each burst's first pilot. Symbols between bursts are skipped.
      confirmed: PDUs of payload XOR bits known to be right, one a byte, with the burst's number under "burst".
      control: freeze, learn or reset.

  Output:
      llr: a float for each bit of the payload; positive means 1. It is 0 where a symbol was missing, silent or not finite, or the carriers were lost. A payload tag on each burst's first LLR holds the burst's number, and with the adaptive map a network_map tag says xor or rotated.
      report: a dict a burst, with SNR, relative gain and phase, carrier offsets, pilot errors, loss and training time.
      view: symbols and decision regions for the Relay Display.

  Parameters:
      Method: Learned equals EM on a clean channel and beats it behind a distorting receiver. Gaussian mixture is the strongest classical method there. The paper's P1 to P3 need about 2,000 pilots. Genie and Distance read the true channel from the Two-Source Channel's tags. For your own demapper, type 'module:Class' in quotes.
      Modulation: of both sources.
      Network map: Adaptive picks the better of XOR and its rotated form for each burst, which QPSK and 16-QAM need where B arrives a quarter turn from A.
      Pilots A, Pilots B: the numbers of each source's pilot symbols, which for BPSK are bits. They must agree in two places and differ in two, at least. make_pilots(64, 'qpsk') of relaychart.relay.model gives good ones.
      Payload: symbols after the pilots.
      Tag key, Tag offset: a burst's first pilot comes so many symbols after a tag with this key. After a Correlation Estimator, use corr_est.
      Learning: False freezes the network. It can change while running.
      State file, If it exists: where the learned state is saved, every 30 s and at the end. Resume starts from it.
      I, E1, E2, Learning rates: the paper's schedule. One burst in I trains for E1 epochs at rate 1, the others for E2 at rate 2.
      Symbol rate: shows from rx_time tags that symbols were lost. At 0 it comes from rx_rate tags.
      Seed: for the first weights and the order of training.

file_format: 1
