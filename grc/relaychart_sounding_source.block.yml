id: relaychart_sounding_source
label: Sounding Source
category: '[Relaychart]/Chart'
flags: [python]

parameters:
- id: subcarriers
  label: Subcarriers
  dtype: int
  default: '64'
- id: sample_rate
  label: Sample rate (S/s)
  dtype: real
  default: 10e6
- id: rate
  label: Rate (soundings/s)
  dtype: real
  default: '7.0'
- id: count
  label: Count
  dtype: int
  default: '0'
  hide: ${ 'none' if count else 'part' }
- id: timed
  label: Stream
  dtype: bool
  default: 'False'
  options: ['False', 'True']
  option_labels: [Continuous, Timed bursts]
- id: start_time
  label: Start time (s)
  dtype: real
  default: '1.0'
  hide: ${ 'none' if timed else 'all' }
- id: transmitter
  label: Transmitter number
  dtype: int
  default: '0'

outputs:
- dtype: complex

asserts:
- ${ 4 <= subcarriers <= 1024 }
- ${ sample_rate > 0 }
- ${ rate > 0 }
- ${ count >= 0 }
- ${ start_time >= 0 }
- ${ 0 <= transmitter <= 7 }

templates:
  imports: import relaychart.blocks
  make: >-
    relaychart.blocks.sounding_source(subcarriers=${subcarriers}, sample_rate=${sample_rate}, rate=${rate},
    count=${count}, timed=${timed}, start_time=${start_time}, transmitter=${transmitter})

documentation: |-
  Sends the OFDM soundings that the CSI Estimator measures. They fill 80 % of the sample rate and peak at 0.7.

  Input:
    None.

  Output:
    Complex samples for a radio sink or the Walk Channel.

  Parameters:
    Subcarriers, Sample rate: the same as in the CSI Estimator.
    Rate: how often to sound.
    Count: stop after this many. 0 never stops.
    Stream: Continuous has zeros between soundings and suits any sink. Timed bursts has only the soundings, tagged tx_time and packet_len, for the Walk Channel. A USRP would queue seconds of them, so use the Walker Node there.
    Start time: timed bursts leave at multiples of 1 / Rate on the radio's clock, from the one nearest to this.
    Transmitter number: 0 to 7, and another for each walker.

file_format: 1
