"""The file in which a block keeps what its demapper has learned."""

from pathlib import Path
from typing import TYPE_CHECKING

from relaychart.files.outputs import Output, StrPath

if TYPE_CHECKING:
    from relaychart.relay.learner import Learner


class SavedState:
    """Claims `path` for `learner`, which starts from it if `existing` is "resume"."""

    def __init__(self, learner: "Learner", path: StrPath, existing: str) -> None:
        self._learner, self._output = learner, Output(path, existing)
        if self._output.resumes:
            learner.load(path)
        self._saved_steps = learner.steps

    def update(self) -> None:
        """Saves if there is progress, so an untrained network never replaces a trained one."""
        if self._learner.steps not in (0, self._saved_steps):
            self.save()

    def save(self) -> None:
        self._saved_steps = self._learner.steps
        self._learner.save(self._output)

    def is_at(self, path: StrPath) -> bool:
        return Path(path).resolve() == Path(self._output).resolve()
