"""Runs a demapper, ours or a user's, in the one order that the block and the link share."""

import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from relaychart.errors import UserError
from relaychart.files.archive import load_archive, save_archive
from relaychart.files.outputs import StrPath
from relaychart.relay import maps
from relaychart.relay.demappers import Burst, Demapper
from relaychart.relay.probability import IMPOSSIBLE

KIND, VERSION = "demapper", 1


class Runner:
    def __init__(self, demapper: Demapper) -> None:
        self.demapper = demapper
        self.trainings = 0  # Bursts that it has trained on, those behind a loaded state included.
        self._name = type(demapper).__name__
        self._one_thread: Callable[[], AbstractContextManager[None]] = nullcontext
        if "torch" in sys.modules:
            from relaychart.threads import one_torch_thread

            self._one_thread = one_torch_thread

    def adapt(self, burst: Burst, learn: bool) -> dict[str, Any]:
        """Comes before a burst's LLRs are asked for, and returns what the demapper reports."""
        with self._one_thread():
            report = (self.demapper.fit(burst) or {}) | {"training_time": 0.0}
            if learn:
                began = time.perf_counter()
                report |= self.demapper.train(burst) or {}
                report["training_time"] = time.perf_counter() - began
                self.trainings += 1
        return report

    def log_likelihoods(self, burst: Burst) -> np.ndarray:
        """The demapper's, checked."""
        with self._one_thread():
            found = np.asarray(self.demapper.log_likelihoods(burst), np.float32)
        if found.shape != (wanted := (burst.constellation.size**2, len(burst.x))):
            raise UserError(
                f"{self._name}.log_likelihoods must be [pairs, samples], {wanted}, not {found.shape}"
            )
        if not found.max() < np.inf:
            raise UserError(f"{self._name}.log_likelihoods gave NaN or +inf: has its training diverged?")
        return np.maximum(found, IMPOSSIBLE)

    def llrs(self, burst: Burst, names: tuple[str, ...] = ("xor",)) -> dict[str, np.ndarray]:
        """[n * bits] for each of the `maps` with these names."""
        found = self.log_likelihoods(burst)
        return {
            name: maps.llrs(found, burst.constellation, name, max_log=self.demapper.max_log) for name in names
        }

    @property
    def takes_confirmations(self) -> bool:
        return type(self.demapper).confirm is not Demapper.confirm

    def confirm(self, burst: Burst) -> None:
        with self._one_thread():
            self.demapper.confirm(burst)

    def reset(self) -> None:
        self.demapper.reset()
        self.trainings = 0

    def state(self) -> dict[str, np.ndarray]:
        if not (state := self.demapper.state()):
            raise UserError(f"{self._name} has no learned state to save or load: ann and p1 to p3 have one")
        return state

    def save(self, path: StrPath) -> None:
        if not _finite(state := self.state()):
            raise UserError(f"the state of {self._name} isn't all finite numbers, so {path} was not written")
        save_archive(path, KIND, VERSION, {"steps": self.trainings}, state)

    def load(self, path: StrPath) -> None:
        before, (meta, state) = self.state(), load_archive(path, KIND, VERSION)
        if not isinstance(steps := meta.get("steps"), int) or steps < 0:
            raise UserError(f"{path} doesn't say how many steps its demapper was trained for")
        if not _finite(state):
            raise UserError(f"{path} doesn't hold finite weights")
        try:
            self.demapper.load_state(state)
        except (KeyError, ValueError, RuntimeError) as error:
            self.demapper.load_state(before)  # torch keeps those of the arrays that did fit
            raise UserError(f"{path} doesn't hold a state of {self._name}: {error!r}") from error
        self.trainings = steps


def _finite(state: dict[str, np.ndarray]) -> bool:
    return all(np.asarray(each).dtype.kind in "biufc" and np.isfinite(each).all() for each in state.values())
