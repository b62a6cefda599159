import numpy as np
import pytest
from gnuradio import blocks, gr

from relaychart.blocks.csi_file_source import csi_file_source
from relaychart.blocks.messages import from_time
from relaychart.blocks.walk_source import walk_source
from relaychart.errors import UserError
from relaychart.sim.walk import load_walk, measure
from support.csi_files import random_csi

WALK = load_walk()[:100]


def play(*chain, chunk=10**6):
    graph, sink = gr.top_block(), blocks.vector_sink_c(8)
    graph.connect(*chain, sink)
    graph.run(chunk)
    return np.reshape(sink.data(), (-1, 2, 4)), [from_time(tag.value) for tag in sink.tags()]


@pytest.mark.parametrize("chunk", [1, 7, 10**6])
def test_walk_source_plays_what_measure_gives(chunk):
    csi, times = play(walk_source(WALK, 1, 2, 4, seed=3), chunk=chunk)
    np.testing.assert_allclose(csi, measure(WALK, 1, 2, 4, rng=np.random.default_rng(3)), rtol=1e-5)
    np.testing.assert_allclose(times, WALK.t)


def test_walk_source_repeats_with_true_positions():
    graph, sink = gr.top_block(), blocks.vector_sink_f(2)
    source = walk_source(WALK, 1, 2, 4, repeat=True)
    graph.connect(source, blocks.head(64, 199), blocks.null_sink(64))
    graph.connect((source, 1), blocks.head(8, 199), sink)
    graph.run()
    np.testing.assert_array_equal(np.reshape(sink.data(), (-1, 2)), np.r_[WALK.pos, WALK.pos[-2::-1]])


@pytest.mark.parametrize("chunk", [1, 10**6])
def test_file_source_plays_in_order_of_time_without_invalid_subcarriers(tmp_path, chunk):
    csi, t, mask = random_csi((30, 2, 4)), np.random.default_rng(0).permutation(30) - 5.5, np.arange(4) > 0
    np.savez(tmp_path / "a.npz", csi=csi, t=t, valid_subcarriers=mask)
    played, times = play(csi_file_source(tmp_path / "a.npz", 2, 4), chunk=chunk)
    np.testing.assert_array_equal(played, csi[np.argsort(t)] * mask)
    assert times == list(range(30))


def test_file_source_takes_a_rate_and_refuses_another_shape(tmp_path):
    np.save(tmp_path / "a.npy", random_csi((30, 2, 4)))
    assert play(csi_file_source(tmp_path / "a.npy", 2, 4))[1] == []
    assert play(csi_file_source(tmp_path / "a.npy", 2, 4, rate=4))[1] == [i / 4 for i in range(30)]
    with pytest.raises(UserError, match="wrong shape"):
        csi_file_source(tmp_path / "a.npy", 3, 4)
