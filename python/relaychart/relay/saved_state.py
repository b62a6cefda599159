"""The file in which a block keeps what its demapper has learned."""

from pathlib import Path

from relaychart.files.outputs import Output, StrPath
from relaychart.relay.runner import Runner


class SavedState:
    """Claims `path` for the demapper of `runner`, which starts from it if `existing` is "resume"."""

    def __init__(self, runner: Runner, path: StrPath, existing: str) -> None:
        runner.state()  # One that has none is refused now, and not when its work is done.
        self._runner, self._output = runner, Output(path, existing)
        if self._output.resumes:
            runner.load(path)
        self._saved_trainings = runner.trainings

    def update(self) -> None:
        """Saves if there is progress, so an untrained network never replaces a trained one."""
        if self._runner.trainings not in (0, self._saved_trainings):
            self.save()

    def save(self) -> None:
        self._saved_trainings = self._runner.trainings
        self._runner.save(self._output)

    def is_at(self, path: StrPath) -> bool:
        return Path(path).resolve() == Path(self._output).resolve()
