"""With a `Geometry`: the walk moved into the room, and the arrays held near their known places."""

from collections.abc import Callable

import numpy as np
from scipy.constants import speed_of_light
from scipy.optimize import differential_evolution

from relaychart.chart.geometry import Geometry
from relaychart.chart.trajectory import angles, power
from relaychart.chart.trajectory.arrays import PRIOR_WEIGHT, UNEXPLAINED, distance
from relaychart.chart.trajectory.evidence import Evidence
from relaychart.chart.trajectory.motion import stride
from relaychart.chart.trajectory.self_survey import EXACT, with_offsets
from relaychart.chart.trajectory.solver import Factor, State, prior
from relaychart.dsp.phasors import from_turns, turns_of, wrapped
from relaychart.errors import UserError

TAPE = 0.05  # Metres by which an array's measured place may be off.
MOUNTING = np.radians(2)  # By which it may be turned.
ANTENNA_PHASES = 0.015  # Turns by which the phase across a calibrated baseline may be off.
UNCALIBRATED = 1 / 8  # Turns. No calibration leaves as much, and a retune mostly more.
USUAL_HEIGHT, HEIGHT_SPREAD = 1.2, 0.5  # Metres, of a transmitter that is carried.
USUAL_SPEED = 1.0  # Metres a second, to within a factor of e. It sets the scale where nothing else can.
SEARCHED_NODES = 64
SEARCH_NOISE = 0.05  # Turns that a phase may be off, for each unit of its doubt, before the walk is refitted.

NOT_PLACED = (
    "no angle, delay or power in this CSI fits the geometry, so the walk can't be placed in the room: "
    "check the order of the antennas and their `groups`, or walk for longer"
)
NO_SCALE = (
    f"one array with no range gives only directions, so the scale assumes a speed of {USUAL_SPEED:g} m/s"
)
MIRRORED = "one row of antennas can't tell its front from its back: give the geometry a facing"


class Room:
    """The known arrays, in metres from their middle, `origin`."""

    def __init__(self, evidence: Evidence, geometry: Geometry) -> None:
        self._evidence, self._geometry, antennas = evidence, geometry, evidence.heard.antennas
        self._facing = None if geometry.facing is None else geometry.facing[[own[0] for own in antennas]]
        self.height = USUAL_HEIGHT if geometry.height is None else geometry.height
        self.origin = geometry.xyz[:, :2].mean(axis=0)
        self._arrays = np.array([geometry.xyz[own].mean(axis=0) for own in antennas]) - [
            *self.origin,
            self.height,
        ]
        self._angles = angles.listed(evidence.heard)
        vectors = [each.vector for own in evidence.heard.baselines for each in own]
        self._baselines = np.reshape(np.array(vectors, float), (-1, 3)) * [1, 1, 0]
        self.calibrated = True  # Whether the antennas of each array have one phase, as `entered` finds.

    def entered(self, state: State, rng: np.random.Generator) -> State:
        """`state`, from a fit without the geometry, turned, scaled and shifted into the room."""
        walk = state["points"][:, 0] + 1j * state["points"][:, 1]
        (misfit, walk), (left, other) = (
            self._by_fixes(walk, state, free) if self._evidence.fixes else self._by_search(walk, rng, free)
            for free in (False, True)
        )
        offsets, baselines = self._phase_offsets(other, np.s_[:])[1][0], self._baselines.copy()
        self.calibrated = left >= UNEXPLAINED * misfit or np.abs(offsets).max(initial=0) < UNCALIBRATED
        if not self.calibrated:
            walk, baselines[:, 2] = other, offsets
        points = np.pad(np.c_[walk.real, walk.imag], ((0, 0), (0, state["points"].shape[1] - 2)))
        known = {
            "log_stride": np.log(stride(points, self._evidence.heard.track)),
            "delay_scale": self._geometry.spacing / speed_of_light,
            "wavenumber": 1 / self._geometry.wavelength,
        }
        state = {"points": points, "arrays": self._arrays, "baselines": baselines}
        return with_offsets(
            self._evidence, state | {name: np.full((1, 1), value) for name, value in known.items()}
        )

    def priors(self, state: State) -> list[Factor]:
        place = np.array([TAPE, TAPE, HEIGHT_SPREAD if self._geometry.height is None else TAPE])
        turned = MOUNTING * np.linalg.norm(self._baselines, axis=1)
        speed = np.full((1, 1), np.log(USUAL_SPEED * self._evidence.heard.track.seconds))
        return [
            prior("places", "arrays", self._arrays, place, PRIOR_WEIGHT),
            prior(
                "mounting",
                "baselines",
                self._baselines,
                np.c_[turned, turned, np.full(len(turned), ANTENNA_PHASES if self.calibrated else np.inf)],
                PRIOR_WEIGHT,
            ),
            prior("usual speed", "log_stride", speed, np.ones(1)),
            prior("path loss", "exponent", np.full((1, 1), power.FREE_SPACE), np.ones(1)),
            *(
                prior("band", name, state[name], EXACT * state[name] + 1e-12)
                for name in ("delay_scale", "wavenumber")
            ),
        ]

    def doubts(self, state: State, refuse: bool) -> tuple[str, ...]:
        """What the arrays leave open about the frame. With `refuse`, it is an error if they tell nothing."""
        used = {factor.name for factor in self._evidence.of_the_arrays(state) if factor.counts}
        if not used and refuse:
            raise UserError(NOT_PLACED)
        alone = self._evidence.heard.count == 1
        mirrored = alone and self._facing is None and len(self._baselines) == 1
        return (
            (NOT_PLACED,)
            if not used
            else (NO_SCALE,) * (alone and "ranges" not in used) + (MIRRORED,) * mirrored
        )

    def _by_fixes(self, walk: np.ndarray, state: State, free_phases: bool) -> tuple[float, np.ndarray]:
        """The fixes' frame is that of one array, whose delays give the scale."""
        assert self._evidence.fixes
        array, owners = self._evidence.fixes.array, self._angles[0]
        found, known = (
            complex(*each[np.searchsorted(owners, array), :2])
            for each in (state["baselines"], self._baselines)
        )
        metres = state["delay_scale"].item() * speed_of_light / self._geometry.spacing
        along = (walk - complex(*state["arrays"][array, :2])) * metres * abs(found) / found
        sides = [
            complex(*self._arrays[array, :2]) + each * known / abs(known) for each in (along, along.conj())
        ]
        misfit = self._misfit(np.s_[:], free_phases)
        return min(((float(misfit(side)), side) for side in sides), key=lambda found: found[0])

    def _by_search(
        self, walk: np.ndarray, rng: np.random.Generator, free_phases: bool
    ) -> tuple[float, np.ndarray]:
        some, track = np.s_[:: 1 + len(walk) // SEARCHED_NODES], self._evidence.heard.track
        walk, misfit = (
            (walk - walk.mean()) / stride(np.c_[walk.real, walk.imag], track),
            self._misfit(some, free_phases),
        )
        walk = walk * USUAL_SPEED * track.seconds
        reach = np.abs(self._arrays[:, :2]).max() + 2 * np.abs(walk).mean()

        def moved(walk: np.ndarray, pose: np.ndarray) -> np.ndarray:
            x, y, turn, log_speed = pose[..., None]
            return walk * np.exp(log_speed + 1j * turn) + x + 1j * y

        def searched(walk: np.ndarray) -> tuple[float, np.ndarray]:
            best = differential_evolution(
                lambda pose: misfit(moved(walk[some], pose)) + pose[3] ** 2,
                [(-reach, reach), (-reach, reach), (-np.pi, np.pi), (-3, 3)],
                popsize=25,
                maxiter=50,
                strategy="randtobest1bin",
                seed=rng,
                polish=False,
                vectorized=True,
                updating="deferred",
            )
            return best.fun, moved(walk, best.x)

        return min(map(searched, (walk, walk.conj())), key=lambda found: found[0])

    def _phase_offsets(self, walk: np.ndarray, some: slice) -> tuple[np.ndarray, np.ndarray]:
        """By how much `some` nodes' phases exceed those at complex places [..., nodes], and the means."""
        owners, rise, phase, doubt = self._angles
        points = np.stack([walk.real, walk.imag], axis=-1)[..., None, :]
        excess = phase[some] - angles.predicted_phase(points, self._arrays[owners], self._baselines, rise)
        return excess, turns_of(
            (from_turns(excess) / (1 + doubt[some] ** 2) ** 2).sum(axis=-2, keepdims=True)
        )

    def _misfit(self, some: slice, free_phases: bool) -> Callable[[np.ndarray], np.ndarray]:
        """The robust cost [...] of complex places [..., nodes] for `some` nodes, by angle and power."""
        heard, doubt = self._evidence.heard, self._angles[3]

        def misfit(walk: np.ndarray) -> np.ndarray:
            points = np.stack([walk.real, walk.imag], axis=-1)[..., None, :]
            turns, offsets = self._phase_offsets(walk, some)
            error = wrapped(turns - free_phases * offsets)
            cost = np.log1p((error / (SEARCH_NOISE * doubt[some])) ** 2).sum(axis=(-2, -1))
            if self._facing is not None:
                towards = walk[..., None] - self._arrays[:, :2] @ [1, 1j]
                cost += ((towards * np.exp(-1j * self._facing)).real < 0).sum(axis=(-2, -1))
            if heard.log_power is not None:
                excess = heard.log_power[some] + power.FREE_SPACE * np.log(distance(points, self._arrays))
                excess = excess - excess.mean(axis=-1, keepdims=True)
                cost += np.log1p((excess - excess.mean(axis=-2, keepdims=True)) ** 2).sum(axis=(-2, -1))
            return cost

        return misfit
