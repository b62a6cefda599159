import numpy as np

from relaychart.relay.constellation import QPSK
from relaychart.relay.demappers import Burst, Labels
from relaychart.relay.demappers.learned import Learned
from relaychart.relay.demappers.noise_level import NoiseLevel
from relaychart.relay.gaussian import Pilots
from relaychart.relay.model import Channel
from relaychart.sim.distortion import complex_noise

LENGTH = 4000
PULSED = np.where(np.arange(LENGTH) % 1000 < 100, 5.0, 0.02).astype(np.float32)


def burst_with(noise, rng):
    sent, channel = rng.integers(16, size=LENGTH), Channel(1 + 0j, 0.5j, float(noise.mean()))
    x = channel.points(QPSK)[sent, 0] + complex_noise(LENGTH, 1, rng) * np.sqrt(noise)
    at = np.arange(0, LENGTH, 16)
    return Burst(x, QPSK, channel, Labels.of_pilots(Pilots(at, sent[at]), QPSK))


def test_it_learns_each_symbols_noise_and_leaves_steady_noise_alone():
    rng = np.random.default_rng(0)
    level = NoiseLevel(rng)
    for _ in range(30):
        level.fit(burst_with(PULSED, rng))
        level.train()
    level.fit(burst := burst_with(PULSED, rng))
    found = burst.channel.noise / np.abs(level.levelled(burst).channel.gain_a) ** 2
    assert np.median(np.abs(10 * np.log10(found / PULSED))) < 1.5
    assert np.median(found[PULSED > 1]) > 50 * np.median(found)
    level.fit(steady := burst_with(np.full(LENGTH, 0.02, np.float32), rng))
    assert level.levelled(steady) is steady


def test_its_weights_are_part_of_the_saved_state():
    rng = np.random.default_rng(1)
    trained, fresh = Learned(rng), Learned(rng)
    untrained = trained.state()["noise_weights"]
    trained.fit(burst := burst_with(PULSED, rng))
    trained.train(burst)
    fresh.load_state(trained.state())
    assert np.array_equal(fresh.state()["noise_weights"], trained.state()["noise_weights"])
    assert not np.array_equal(untrained, trained.state()["noise_weights"])
