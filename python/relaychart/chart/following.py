"""A chart at work on an endless stream: it tracks across chunks, and notices and undoes a retune."""

from collections.abc import Hashable, Iterable

import numpy as np

from relaychart.chart import estimating
from relaychart.chart.estimating import Estimate
from relaychart.chart.mismatch import poor_match
from relaychart.chart.model import Chart
from relaychart.chart.retune import ROWS
from relaychart.chart.tracking import Tracker

JUDGED_ROWS = 128  # The match is judged over so many at a time.
LONGEST_SPAN = 2**14  # Rows. The phases are judged over spans that double up to this.


class Follower:
    """With `track`, its points are those of `Chart.estimate` with times, however the rows are cut up."""

    def __init__(self, track: bool) -> None:
        self.chart: Chart | None = None
        self.mismatch: str | None = None
        self.retunes = 0
        self._tracker = Tracker() if track else None
        self._matches: list[float] = []
        self._sample: list[np.ndarray] = []
        self._span, self._seen = 2 * JUDGED_ROWS, 0

    def use(self, chart: Chart) -> None:
        if self._tracker:
            estimating.trackable(chart.accuracy)
        self.chart = chart

    def follow(self, csi: np.ndarray, t: np.ndarray, names: Iterable[Hashable], learning: bool) -> Estimate:
        """Of `csi` [n, antennas, subcarriers] at times `t` [n], with a track for each of the `names`.

        While the chart is still `learning`, new ground is routine, and keeps the nearest known point. Its
        radius is infinite all the same. The learner then looks after the phases too.
        """
        assert self.chart
        found, accuracy = self.chart.look_up(csi), self.chart.accuracy
        if self._tracker:
            estimate = estimating.tracked(found, accuracy, self._tracker, t, names)
        else:
            estimate = estimating.each_alone(found, accuracy)
        self._matches += found.match.tolist()
        if len(self._matches) >= JUDGED_ROWS:
            self.mismatch, self._matches = poor_match(self.chart, np.array(self._matches), one_place=True), []
        if learning:
            return estimate._replace(
                points=np.where(np.isnan(estimate.points), found.points, estimate.points)
            )
        self._watch_phases(self.chart, csi)
        return estimate

    def _watch_phases(self, chart: Chart, csi: np.ndarray) -> None:
        """A short span shows a plain retune soon, and a long one shows what a pair of antennas can hide."""
        every = -(-self._span // ROWS)
        self._sample.append(csi[-self._seen % every :: every].copy())
        self._seen += len(csi)
        if self._seen < self._span:
            return
        sample = np.concatenate(self._sample)
        # The search is slow, and no other phases could help rows that already match better than is usual.
        fits = np.mean(chart.locate(sample)[1] > chart.report.usual_match) > 0.5
        phases = None if fits else chart.retuned(sample)
        self._sample, self._seen, self._span = [], 0, min(2 * self._span, LONGEST_SPAN)
        if phases is not None:
            self.chart, self.retunes, self._span = chart.calibrated(phases), self.retunes + 1, 4 * JUDGED_ROWS
            self.mismatch, self._matches = None, []
