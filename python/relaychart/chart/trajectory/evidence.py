"""All that is known of one walk, as factors."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from relaychart.chart.trajectory.angles import angle_factors, sideways_errors
from relaychart.chart.trajectory.arrays import Heard
from relaychart.chart.trajectory.closures import closure_factor
from relaychart.chart.trajectory.crossings import Crossings
from relaychart.chart.trajectory.delays import delay_difference_factors, range_errors, range_factors
from relaychart.chart.trajectory.fixes import Fixes, line_of_sight_fixes
from relaychart.chart.trajectory.motion import SPEED_SPREAD, motion_factors
from relaychart.chart.trajectory.phase_steps import PhaseSteps, phase_step_factors, phase_steps
from relaychart.chart.trajectory.power import power_factors
from relaychart.chart.trajectory.radio_map import radio_map_factor
from relaychart.chart.trajectory.solver import Factor, State
from relaychart.chart.trajectory.track import Edges

NEAR = 5.0  # Steps within which a path's range and angle must point at the walk, to be taken as direct.
STEADIEST = SPEED_SPREAD / 4  # However steady the speed is in sight, it may vary by this much elsewhere.


@dataclass(frozen=True, eq=False)
class Evidence:
    heard: Heard
    closures: Edges
    crossings: Crossings
    fixes: Fixes | None
    features: np.ndarray | None  # [n, width] for a radio map. Coherent ones change too fast for that.

    @classmethod
    def gathered(
        cls,
        hearings: list[Heard],
        closures: Edges,
        crossings: Crossings,
        features: np.ndarray | None,
        rng: np.random.Generator,
    ) -> "Evidence":
        """Under the reading, and from the array, that gives the best fixes; without any, under the first."""
        best = cls(hearings[0], closures, crossings, None, features)
        for heard in hearings:
            for array in range(len(heard.paths)):
                fixes = line_of_sight_fixes(heard, array, closures, rng)
                if fixes and not (best.fixes and best.fixes.credit >= fixes.credit):
                    best = cls(replace(heard, track=fixes.track), closures, crossings, fixes, features)
        return best

    def of_the_walk(self, mapped_at: State | None = None) -> list[Factor]:
        """With loop closures, or in their place with the radio map of the layout `mapped_at`."""
        spread = min(max(self.fixes.speed_spread, STEADIEST), SPEED_SPREAD) if self.fixes else SPEED_SPREAD
        return [
            *motion_factors(self.heard.track, spread),
            radio_map_factor(self.features, mapped_at)
            if mapped_at and self.features is not None
            else closure_factor(self.closures),
            self.crossings.factor(self.heard.track),
        ]

    def of_the_arrays(self, state: State) -> list[Factor]:
        heard, in_sight = self.heard, self.in_sight(state)
        factors = angle_factors(heard, state, in_sight)
        if self.fixes:
            factors += range_factors(heard, state, in_sight)
        elif heard.compares_delays:
            factors += delay_difference_factors(heard, state)
        if self.steps:
            factors += phase_step_factors(heard, self.steps, state)
        if heard.log_power is not None:
            factors += power_factors(heard, heard.log_power, state)
        return factors

    def in_sight(self, state: State) -> np.ndarray:
        """[n, arrays] whether the first path comes from where the walk now is. Without range, any may."""
        if not self.fixes:
            return np.ones((len(self.heard.track), self.heard.count), bool)
        missed = np.hypot(range_errors(self.heard, state), sideways_errors(self.heard, state))
        return missed < NEAR * np.exp(state["log_stride"].item())

    @cached_property
    def steps(self) -> PhaseSteps | None:
        return phase_steps(self.heard) if len(self.heard.paths) > 1 and self.heard.shared_clock else None
