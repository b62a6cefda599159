import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from relaychart.sim import site as sites
from relaychart.sim.site.route import route


@settings(max_examples=10)
@given(st.sampled_from(list(sites.SITES.values())), st.integers(0, 1000))
def test_a_route_keeps_to_the_floor_and_to_a_walking_pace(site, seed):
    pos = route(site, 600, site.speed, np.random.default_rng(seed))
    assert np.any([box.holds(pos, 0.3) for box in site.floor], axis=0).all()
    assert not any(box.holds(pos).any() for box in site.obstacles)
    assert np.linalg.norm(np.diff(pos, axis=0), axis=1).max() * site.rate < 4 * site.speed


def test_a_seed_gives_one_building_and_each_walk_its_own_route():
    first, again, other = (sites.Testbed(sites.SITES["lab"], seed) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first.record(0, 70).csi, again.record(0, 70).csi)
    assert first.record(0, 70).csi.shape == (70, 4, 32)
    assert not np.allclose(first.record(0, 70).pos, first.record(1, 70).pos)
    assert 0 < np.abs(first.xyz - other.xyz).max() < 0.2
