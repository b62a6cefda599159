id: relaychart_relay_channel
label: Two-Source Channel
category: '[Relaychart]/Relay'
flags: [python]

parameters:
- id: modulation
  label: Modulation
  dtype: enum
  default: "'bpsk'"
  options: ["'bpsk'", "'qpsk'", "'16qam'"]
  option_labels: [BPSK, QPSK, 16-QAM]
  option_attributes: {size: [2, 4, 16]}
- {id: pilots_a, label: Pilots A, dtype: int_vector, default: '[0, 0, 1, 1] * 8', hide: part}
- {id: pilots_b, label: Pilots B, dtype: int_vector, default: '[0, 1, 0, 1] * 8', hide: part}
- {id: payload_len, label: Payload (symbols), dtype: int, default: '2048'}
- {id: snr_db, label: SNR of A (dB), dtype: real, default: '8.0'}
- {id: gain, label: Amplitude of B over A, dtype: real, default: '1.0'}
- {id: drift_deg, label: Drift (degrees/burst), dtype: real, default: '4.5'}
- {id: cfo_a, label: CFO of A (cycles/symbol), dtype: real, default: '0.0', hide: "${ 'none' if cfo_a else 'part' }"}
- {id: cfo_b, label: CFO of B (cycles/symbol), dtype: real, default: '0.0', hide: "${ 'none' if cfo_b else 'part' }"}
- {id: bursts, label: Bursts (0 = endless), dtype: int, default: '0', hide: part}
- {id: seed, label: Seed, dtype: int, default: '0', hide: part}
- {id: interferer, label: Tone (amplitude), category: Impairments, dtype: real, default: '0.0',
   hide: "${ 'none' if interferer else 'part' }"}
- {id: impulses, label: Impulses (share), category: Impairments, dtype: real, default: '0.0',
   hide: "${ 'none' if impulses else 'part' }"}
- {id: compression, label: Compression, category: Impairments, dtype: real, default: '0.0',
   hide: "${ 'none' if compression else 'part' }"}
- {id: iq_gain_db, label: IQ gain (dB), category: Impairments, dtype: real, default: '0.0',
   hide: "${ 'none' if iq_gain_db else 'part' }"}
- {id: iq_phase_deg, label: IQ skew (degrees), category: Impairments, dtype: real, default: '0.0',
   hide: "${ 'none' if iq_phase_deg else 'part' }"}
- {id: dc_offset, label: DC offset (amplitude), category: Impairments, dtype: complex, default: '0.0',
   hide: "${ 'none' if dc_offset else 'part' }"}
- {id: clipping, label: Clipping (amplitude), category: Impairments, dtype: real, default: '0.0',
   hide: "${ 'none' if clipping else 'part' }"}

outputs:
- {label: symbols, domain: stream, dtype: complex}
- {label: bits, domain: stream, dtype: byte, optional: true}
- {label: rotated, domain: stream, dtype: byte, optional: true, hide: "${ 'bpsk' in str(modulation) }"}

asserts:
- ${ 0 < len(pilots_a) == len(pilots_b) }
- ${ set(pilots_a) | set(pilots_b) <= set(range(int(modulation.size))) }
- ${ 1 <= payload_len <= 2**24 // int(modulation.size)**2 - len(pilots_a) }
- ${ -50 <= snr_db <= 100 }
- ${ 0 <= gain <= 100 }
- ${ max(abs(cfo_a), abs(cfo_b)) <= 0.5 }
- ${ 0 <= impulses <= 1 }
- ${ min(bursts, seed, interferer, compression, clipping) >= 0 }

templates:
  imports: import relaychart.blocks
  make: |-
    relaychart.blocks.relay_channel(
        pilots_a=${pilots_a}, pilots_b=${pilots_b}, payload_len=${payload_len},
        snr_db=${snr_db}, gain=${gain}, drift_deg=${drift_deg},
        interferer=${interferer}, impulses=${impulses}, compression=${compression},
        iq_gain_db=${iq_gain_db}, iq_phase_deg=${iq_phase_deg}, dc_offset=${dc_offset}, clipping=${clipping},
        bursts=${bursts}, seed=${seed}, modulation=${modulation}, cfo_a=${cfo_a}, cfo_b=${cfo_b})
  callbacks: # no keywords: GRC would rename any that is also the name of a variable
  - set_conditions(${snr_db}, ${gain}, ${drift_deg})
  - set_cfos(${cfo_a}, ${cfo_b})
  - set_impairments(${interferer}, ${impulses}, ${compression}, ${iq_gain_db}, ${iq_phase_deg}, ${dc_offset},
    ${clipping})

documentation: |-
  Simulates what a two-way relay receives, x = sA + h sB + w, in bursts of pilots and random payload. It runs as fast as it can: follow it with a Throttle to watch it.

  Input:
      None.

  Output:
      symbols: one complex sample a symbol. A pilot_burst tag marks each burst's first pilot, and holds the true channel.
      bits: the true XOR of the two sources' payload bits, one a byte, in step with the demapper's LLRs.
      rotated: the same under the rotated map, for an Error Counter with the adaptive map.

  Parameters:
      Modulation: of both sources.
      Pilots A, Pilots B: the numbers of the symbols that start each burst, which for BPSK are bits. Bit 0 is sent as +1.
      Payload: symbols after the pilots.
      SNR of A: source A's power over the total complex noise power.
      Amplitude of B over A: |h|.
      Drift: how far the phase of h turns from one burst to the next.
      CFO of A, of B: each carrier's frequency offset, in Hz over the symbol rate.
      Bursts: how many to send.
      Seed: the same seed gives the same bits and noise.
      Impairments: each is off at 0, with amplitudes relative to A's. Impulses are 10 dB above A. Compression is c in x / (1 + |c x|^4)^(1/4). Clipping acts on I and Q separately.
      SNR, amplitude, drift, CFOs and the impairments can change while running.

file_format: 1
