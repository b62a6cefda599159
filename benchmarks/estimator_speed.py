"""Real-time factor of csi_estimator in a flowgraph: 4 channels at 10 MS/s, 100 soundings a second."""

import argparse
import time

import numpy as np
from gnuradio import blocks, gr

from relaychart.blocks.csi_estimator import csi_estimator
from relaychart.sim.walk import load_walk
from relaychart.sim.walk_air import WalkAir
from relaychart.sounding import Sounding

CHANNELS, SAMPLE_RATE, SOUNDINGS_A_SECOND = 4, 10e6, 100
LOOP = 5  # soundings in the stretch of air that is played over and over
RADIO_BUFFER = 1 << 21  # samples, about what `radio.usrp.open_receiver` gives the USRP source


def air(subcarriers: int, interference: bool) -> np.ndarray:
    """[channels, samples] of noise with soundings 10 dB above it."""
    rng, spacing = np.random.default_rng(0), round(SAMPLE_RATE / SOUNDINGS_A_SECOND)
    samples = 0.022 * rng.standard_normal((CHANNELS, 2 * LOOP * spacing), np.float32).view(np.complex64)
    if interference:  # alike on all antennas, which is what most often passes the detector's first test
        samples += 10 * samples[0]
    channel = WalkAir(load_walk(), 1, CHANNELS, SAMPLE_RATE, 10.0, 5e3, rng)
    for number in range(LOOP):
        heard = channel.propagate(Sounding(subcarriers).burst, 1000 * number)
        samples[:, number * spacing :][:, : heard.shape[1]] = heard
    return samples


def run(subcarriers: int, interference: bool, seconds: float) -> None:
    graph, estimator = gr.top_block(), csi_estimator(CHANNELS, subcarriers, SAMPLE_RATE)
    for channel, samples in enumerate(air(subcarriers, interference)):
        head = blocks.head(gr.sizeof_gr_complex, round(seconds * SAMPLE_RATE))
        head.set_min_output_buffer(0, RADIO_BUFFER)
        graph.connect(blocks.vector_source_c(samples.tolist(), True), head, (estimator, channel))
    graph.connect(estimator, blocks.null_sink(gr.sizeof_gr_complex * CHANNELS * subcarriers))
    wall, cpu = time.perf_counter(), time.process_time()
    graph.run()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    band = "busy" if interference else "quiet"
    print(
        f"| {subcarriers} | {band} | {seconds / wall:.1f} | {cpu / seconds:.2f} "
        f"| {estimator.soundings} of {seconds * SOUNDINGS_A_SECOND:.0f} |"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=10.0, help="of air for each case (default 10)")
    seconds = parser.parse_args().seconds
    print("| Subcarriers | Band | Times real time | Cores at real time, with the sources | Soundings found |")
    print("|---|---|---|---|---|")
    for subcarriers, interference in [(64, False), (1024, False), (64, True)]:
        run(subcarriers, interference, seconds)
