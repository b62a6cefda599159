import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from relaychart.link import layout
from relaychart.link.acquisition import MAX_OFFSET, find
from relaychart.link.steering import RelayClock
from relaychart.link.tracking import track
from relaychart.link.waveform import SPS, TAIL, matched_filter, shape
from relaychart.sim.distortion import complex_noise


def frame_of(node, rng):
    return layout.with_pilots(node, rng.integers(0, 2, layout.FRAME), layout.FRAME_BLOCKS)


@given(st.floats(0, 1))
def test_the_matched_filter_undoes_the_shaping_at_any_delay(delay):
    symbols = frame_of("a", np.random.default_rng(0))
    samples = shape(symbols, delay)
    assert np.abs(layout.AMPLITUDE * samples).max() < 0.71
    assert (
        np.abs(matched_filter(np.pad(samples, 4), 4 + TAIL * SPS + delay, len(symbols)) - symbols).max()
        < 0.02
    )


@given(st.floats(0, 1), st.floats(-MAX_OFFSET, MAX_OFFSET), st.floats(-4, 2), st.floats(0, 6))
def test_a_preamble_is_measured_at_any_delay_offset_level_and_phase(delay, offset, log_level, phase):
    samples = np.pad(shape(layout.PREAMBLES["b"], delay), 300)
    samples = samples * np.exp(1j * (phase + 2 * np.pi * offset / SPS * np.arange(len(samples))))
    samples = (
        10**log_level * (samples + complex_noise(len(samples), 0.02, np.random.default_rng(1)))
    ).astype("c8")
    arrival = find("b", samples, 100, 500)
    assert arrival.position == pytest.approx(300 + TAIL * SPS + delay, abs=0.03)
    assert arrival.offset == pytest.approx(offset, abs=1e-4)
    assert arrival.level_db == pytest.approx(20 * log_level, abs=0.2)
    assert arrival.snr_db == pytest.approx(20, abs=1)
    assert find("a", samples, 100, 500) is None


def test_noise_and_silence_are_no_preamble():
    for samples in (complex_noise(9000, 1, np.random.default_rng(2)), np.zeros(9000, np.complex64)):
        assert find("a", samples, 100, 8000) is None


def test_a_weak_beacon_is_found_beside_another_nodes_strong_data():
    rng = np.random.default_rng(2)
    data = 100 * shape(frame_of("b", rng))
    samples = np.concatenate([data, np.pad(shape(layout.PREAMBLES["relay"]), 300)])
    samples += complex_noise(len(samples), 1, rng)
    arrival = find("relay", samples, 100, len(samples) - 400)
    assert arrival.position == pytest.approx(len(data) + 300 + TAIL * SPS, abs=0.2)


@pytest.mark.parametrize(("offset_b", "phase_b"), [(-0.02, 1), (0.018, 0), (0.018, np.pi / 2), (0.01805, 0)])
def test_both_gains_are_tracked_even_when_the_sources_turn_together(offset_b, phase_b):
    rng, time = np.random.default_rng(3), np.arange(layout.FRAME)
    gains = np.exp(1j * np.array([2 * np.pi * 0.018 * time, 2 * np.pi * offset_b * time + phase_b]))
    x = gains[0] * frame_of("a", rng) + gains[1] * frame_of("b", rng) + complex_noise(len(time), 0.16, rng)
    found = track(x.astype(np.complex64), {"a": 0.0185, "b": offset_b - 0.0005})
    assert np.mean(np.abs(found.gains - gains) ** 2) < 0.002
    assert found.offsets == pytest.approx([0.018, offset_b], abs=1e-5)
    assert found.noise == pytest.approx(0.16, rel=0.15)


def test_one_late_report_fixes_the_timing_and_a_changed_latency_replaces_it():
    rate, clock = 1 + 5e-6, RelayClock(100.0)
    for relay_time in (4e4, 8e4):
        clock.add_beacon(relay_time, 100 + rate * relay_time)
    for advance in (321.4, 80.2):
        ideal = 100 + rate * 6e4 - advance
        clock.add_report(6e4, sent_at=ideal + 55, late=55)
        assert clock.send_at(9e5) == pytest.approx(100 + rate * 9e5 - advance, abs=1e-6)
