id: relaychart_simulated_air
label: Simulated Air
category: '[Relaychart]/Radio'
flags: [show_id, python]

parameters:
- id: profile
  label: Profile File
  dtype: file_open
  default: ''
  hide: part
- id: snr_db
  label: SNR (dB)
  dtype: real
  default: '10'
- id: imbalance_db
  label: A over B (dB)
  dtype: real
  default: '6'
- id: ppm
  label: Oscillators (± ppm)
  dtype: real
  default: '2.5'
- id: host_latency
  label: Host Latency (s)
  dtype: real
  default: '0.03'
- id: loss
  label: Bursts Lost (share)
  dtype: real
  default: '0'
- id: late
  label: Bursts Late (share)
  dtype: real
  default: '0'
  hide: part
- id: overflows
  label: Overflows (1/s)
  dtype: real
  default: '0'
  hide: part
- id: seed
  label: Seed
  dtype: int
  default: '0'
  hide: part
- id: real_time
  label: Real Time
  dtype: bool
  default: 'False'
  options: ['False', 'True']
  option_labels: ['No', 'Yes']
- id: doppler
  label: Doppler (Hz)
  category: Real Air
  dtype: real
  default: '0'
  hide: ${ 'none' if doppler else 'part' }
- id: delay_spread
  label: Delay Spread (s)
  category: Real Air
  dtype: real
  default: '0'
  hide: ${ 'none' if delay_spread else 'part' }
- id: k_factor
  label: Rician K
  category: Real Air
  dtype: real
  default: '0'
  hide: ${ 'none' if k_factor else 'part' }
- id: channel
  label: Own Channel
  category: Real Air
  dtype: raw
  default: None
  hide: ${ 'none' if channel else 'part' }
- id: compression
  label: Compression
  category: Real Air
  dtype: real
  default: '0'
  hide: ${ 'none' if compression else 'part' }
- id: tone
  label: Tone
  category: Real Air
  dtype: real
  default: '0'
  hide: ${ 'none' if tone else 'part' }
- id: pulses
  label: Pulses
  category: Real Air
  dtype: real
  default: '0'
  hide: ${ 'none' if pulses else 'part' }
- id: pulse_length
  label: Pulse Length (s)
  category: Real Air
  dtype: real
  default: '0.5e-3'
  hide: ${ 'none' if pulses else 'part' }
- id: pulse_period
  label: Pulse Period (s)
  category: Real Air
  dtype: real
  default: '10e-3'
  hide: ${ 'none' if pulses else 'part' }
- id: iq_gain_db
  label: IQ Gain (dB)
  category: Real Air
  dtype: real
  default: '0'
  hide: ${ 'none' if iq_gain_db else 'part' }
- id: iq_phase_deg
  label: IQ Phase (degrees)
  category: Real Air
  dtype: real
  default: '0'
  hide: ${ 'none' if iq_phase_deg else 'part' }
- id: clipping
  label: Clipping
  category: Real Air
  dtype: real
  default: '0'
  hide: ${ 'none' if clipping else 'part' }

value: ${ 'air' }

asserts:
- ${ -100 <= snr_db <= 100 and -100 <= imbalance_db <= 100 }
- ${ 0 <= ppm <= 100 }
- ${ 0 <= host_latency <= 1 }
- ${ 0 <= loss <= 1 and 0 <= late <= 1 }
- ${ 0 <= overflows <= 100 }
- ${ seed >= 0 }
- ${ min(doppler, delay_spread, k_factor, compression, tone, pulses, pulse_length, clipping) >= 0 }
- ${ pulse_period > 0 }

templates:
  imports: import relaychart.radio
  var_make: self.${id} = ${id} = relaychart.radio.simulated_air(profile=${profile}, snr_db=${snr_db}, imbalance_db=${imbalance_db}, ppm=${ppm}, host_latency=${host_latency}, loss=${loss}, late=${late}, overflows=${overflows}, seed=${seed}, real_time=${real_time}, doppler=${doppler}, delay_spread=${delay_spread}, k_factor=${k_factor}, channel=${channel}, compression=${compression}, tone=${tone}, pulses=${pulses}, pulse_length=${pulse_length}, pulse_period=${pulse_period}, iq_gain_db=${iq_gain_db}, iq_phase_deg=${iq_phase_deg}, clipping=${clipping})
  callbacks:
  - set_snr_db(${snr_db})
  - set_loss(${loss})

documentation: |-
  The air that the simulated radios of a flowgraph share. Give its ID to each Radio Source and Radio Sink. Every radio has its own clock, carrier error, start time, latency, phase noise, leakage and clipping. The air's clock waits for the nodes, so the machine's load changes no result.

  Input:
    None.

  Output:
    None.

  Parameters:
    Profile File: the symbol rate, and the frequency (915 MHz if it names none).
    SNR (dB): a symbol, of the weaker source at the relay and of the relay at both ends. Can change live.
    A over B (dB): how much stronger A arrives at full power.
    Oscillators (± ppm): each carrier and sample clock is off by up to this much.
    Host Latency (s): a burst that reaches its radio less than this ahead of its time is late.
    Bursts Lost (share): from 0 to 1, drawn for each receiver. Can change live.
    Bursts Late (share): from 0 to 1.
    Overflows (1/s): at each radio; each loses 1 to 20 ms.
    Seed: draws the radios, the paths and the noise.
    Real Time: run no faster than the wall clock, to watch it. Results are the same.
    Doppler (Hz): makes each path fade, with this largest Doppler shift.
    Delay Spread (s): gives each path echoes, with this rms delay.
    Rician K: the power of a steady path over that of the fading ones; 0 is Rayleigh.
    Own Channel: None, or a function of (sender, receiver, samples, seconds) that returns what arrives.
    Compression: each amplifier's rms over its saturation; 1 is severe.
    Tone, Pulses: amplitudes of an interfering tone and of pulses of noise, over the signal's rms.
    Pulse Length (s), Pulse Period (s): of those pulses.
    IQ Gain (dB), IQ Phase (degrees): of Q against I, at each receiver.
    Clipping: the level at which each receiver clips I and Q, over the signal's rms; 0 is off.

file_format: 1
