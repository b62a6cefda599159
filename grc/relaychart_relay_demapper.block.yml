id: relaychart_relay_demapper
label: Relay Demapper
category: '[Relaychart]/Relay'
flags: [python]

parameters:
- id: method
  label: Method
  dtype: enum
  default: "'ann'"
  options: ["'ann'", "'em'", "'gmm'", "'ls'", "'p1'", "'p2'", "'p3'", "'genie'", "'distance'"]
  option_labels: [Learned (ann), EM, Gaussian mixture, Least squares, Paper P1, Paper P2, Paper P3, Genie, Distance]
  option_attributes:
    ann: [part, all, all, all, all, all, all, all, all]
    paper: [all, all, all, all, part, part, part, all, all]
    learns: [part, all, all, all, part, part, part, all, all]
- {id: pilots_a, label: Pilots A (bits), dtype: int_vector, default: '[0, 0, 1, 1] * 8', hide: part}
- {id: pilots_b, label: Pilots B (bits), dtype: int_vector, default: '[0, 1, 0, 1] * 8', hide: part}
- {id: payload_len, label: Payload (symbols), dtype: int, default: '2048'}
- {id: learning, label: Learning, dtype: bool, default: 'True', hide: '${ method.learns }'}
- {id: state_path, label: State file, dtype: file_save, default: '', hide: '${ method.ann }'}
- id: existing
  label: If it exists
  dtype: enum
  default: "'refuse'"
  options: ["'refuse'", "'resume'", "'overwrite'"]
  option_labels: [Refuse, Resume, Overwrite]
  hide: ${ method.ann if state_path else 'all' }
- {id: period, label: I (bursts), dtype: int, default: '3', hide: '${ method.paper }'}
- {id: long_epochs, label: E1 (epochs), dtype: int, default: '30', hide: '${ method.paper }'}
- {id: short_epochs, label: E2 (epochs), dtype: int, default: '20', hide: '${ method.paper }'}
- {id: long_rate, label: Learning rate 1, dtype: real, default: '0.05', hide: '${ method.paper }'}
- {id: short_rate, label: Learning rate 2, dtype: real, default: '0.07', hide: '${ method.paper }'}
- {id: symbol_rate, label: Symbol rate (Bd), dtype: real, default: '0.0', hide: part}
- {id: seed, label: Seed, dtype: int, default: '0', hide: '${ method.learns }'}

inputs:
- {label: symbols, domain: stream, dtype: complex}
- {id: confirmed, domain: message, optional: true, hide: "${ method.ann == 'all' }"}
- {id: control, domain: message, optional: true, hide: "${ method.learns == 'all' }"}

outputs:
- {label: llr, domain: stream, dtype: float}
- {id: report, domain: message, optional: true}
- {id: view, domain: message, optional: true}

asserts:
- ${ len(pilots_a) == len(pilots_b) }
- ${ set(pilots_a) | set(pilots_b) <= {0, 1} }
- "${ 2 <= sum(map(lambda a, b: a != b, pilots_a, pilots_b)) <= len(pilots_a) - 2 }"
- ${ 1 <= payload_len <= 2**22 - len(pilots_a) }
- ${ min(period, long_epochs, short_epochs, long_rate, short_rate) > 0 }
- ${ min(symbol_rate, seed) >= 0 }

templates:
  imports: import relaychart.blocks
  make: |-
    relaychart.blocks.relay_demapper(
        pilots_a=${pilots_a}, pilots_b=${pilots_b}, payload_len=${payload_len}, method=${method},
        learning=${learning}, state_path=${state_path if method.ann != 'all' else None}, existing=${existing},
        period=${period}, long_epochs=${long_epochs}, short_epochs=${short_epochs},
        long_rate=${long_rate}, short_rate=${short_rate}, symbol_rate=${symbol_rate}, seed=${seed})
  callbacks:
  - set_learning(${learning})

documentation: |-
  Demaps the XOR of two BPSK sources that transmit at once. The learned methods retrain a small network at each pilot burst.

  Input:
      symbols: one complex sample a symbol, at any level. A pilot_burst tag marks each burst's first pilot. Symbols between bursts are skipped.
      confirmed: PDUs of payload XOR bits known to be right, one a byte, with the burst's number under "burst".
      control: freeze, learn or reset.

  Output:
      llr: one float a payload symbol; positive means 1. It is 0 where a symbol was missing, silent or not finite. A payload tag on each burst's first LLR holds the burst's number.
      report: a dict a burst, with SNR, relative gain and phase, pilot errors, loss and training time.
      view: symbols and decision regions for the Relay Display.

  Parameters:
      Method: Learned equals EM on a clean channel and beats it behind a distorting receiver. Gaussian mixture is the strongest classical method there. The paper's P1 to P3 need about 2,000 pilots. Genie and Distance read the true channel from the Two-Source Channel's tags.
      Pilots A, Pilots B: each source's pilot bits. They must agree in two places and differ in two, at least.
      Payload: symbols after the pilots.
      Learning: False freezes the network. It can change while running.
      State file, If it exists: where the learned state is saved, every 30 s and at the end. Resume starts from it.
      I, E1, E2, Learning rates: the paper's schedule. One burst in I trains for E1 epochs at rate 1, the others for E2 at rate 2.
      Symbol rate: shows from rx_time tags that symbols were lost. At 0 it comes from rx_rate tags.
      Seed: for the first weights and the order of training.

file_format: 1
