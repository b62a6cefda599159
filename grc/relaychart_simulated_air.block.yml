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

value: ${ 'air' }

asserts:
- ${ -100 <= snr_db <= 100 and -100 <= imbalance_db <= 100 }
- ${ 0 <= ppm <= 100 }
- ${ 0 <= host_latency <= 1 }
- ${ 0 <= loss <= 1 and 0 <= late <= 1 }
- ${ 0 <= overflows <= 100 }
- ${ seed >= 0 }

templates:
  imports: import relaychart.radio
  var_make: self.${id} = ${id} = relaychart.radio.simulated_air(profile=${profile}, snr_db=${snr_db}, imbalance_db=${imbalance_db}, ppm=${ppm}, host_latency=${host_latency}, loss=${loss}, late=${late}, overflows=${overflows}, seed=${seed}, real_time=${real_time})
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
    A over B (dB): how much stronger A arrives before the relay has steered it.
    Oscillators (± ppm): each carrier and sample clock is off by up to this much.
    Host Latency (s): a burst that reaches its radio less than this ahead of its time is late.
    Bursts Lost (share): from 0 to 1, drawn for each receiver. Can change live.
    Bursts Late (share): from 0 to 1.
    Overflows (1/s): at each radio; each loses 1 to 20 ms.
    Seed: draws the radios, the paths and the noise.
    Real Time: run no faster than the wall clock, to watch it. Results are the same.

file_format: 1
