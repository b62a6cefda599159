import numpy as np
import pytest

from relaychart.chart.csi.timeline import timeline
from relaychart.errors import UserError

T = np.arange(400) / 4


@pytest.mark.parametrize(
    "order", [np.random.default_rng(0).permutation(400), np.roll(np.arange(400), 100), np.arange(400)[::-1]]
)
def test_disorder_is_sorted_into_one_segment(order):
    line = timeline(400, T[order], None, None)
    assert (order[line.order] == np.arange(400)).all() and not line.segment.any()


def test_a_restarted_clock_begins_a_segment():
    line = timeline(800, np.r_[T, T], None, None)
    assert (line.order == np.arange(800)).all() and line.segment.tolist() == [0] * 400 + [1] * 400


def test_coarse_constant_and_calendar_times_give_the_same_steps():
    calendar = np.datetime64("2020-01-01") + np.arange(400) * np.timedelta64(250, "ms")
    for t, rate in [(np.floor(T), None), (np.ones(400), 4), (calendar, None), (T[:, None], 99)]:
        assert timeline(400, t, rate, None).t == pytest.approx(T)


@pytest.mark.parametrize("ticks_a_second", [10**3, 10**6, 10**9])
def test_a_date_in_a_finer_unit_gives_seconds(ticks_a_second):
    t = 1_700_000_000 * ticks_a_second + np.arange(400) * (ticks_a_second // 4)
    assert timeline(400, t, None, None).t - 1.7e9 == pytest.approx(T, abs=1e-5)


def test_a_date_in_float32_is_refused_unless_there_is_a_rate():
    t = np.float32(1.7e9 + 4 * T)
    with pytest.raises(UserError, match=r"every 128 s \(float32"):
        timeline(400, t, None, None)
    assert timeline(400, t, 4, None).t == pytest.approx(T)
