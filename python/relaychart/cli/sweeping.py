"""What the commands that sweep have in common: where they run, and what they print and write."""

import argparse
import json
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from relaychart.cli.arguments import count
from relaychart.files.outputs import atomic_write, claim

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Results = Sequence[dict[str, Any]]
# Options that say where and how to run, and have no bearing on the results.
_NOT_SETTINGS = ("command", "json", "out", "jobs", "cluster", "overwrite")


def add_running_arguments(group: argparse._ArgumentGroup) -> None:
    group.add_argument("--jobs", type=count, help="processes (default: every core, for a long sweep)")
    group.add_argument("--cluster", metavar="ADDRESS", help="run on this Dask scheduler")


@dataclass(frozen=True)
class Presenter:
    """Prints a table or JSON, and with --out DIR writes `name`.json and `name`.png there."""

    args: argparse.Namespace
    name: str
    table: Callable[[Results], str]
    figure: Callable[[Results], "Figure"]
    existing: str = "overwrite"

    def follow(self, sweep: Generator[tuple[int, dict[str, Any]], None, None], points: int) -> None:
        """The points that have finished are presented even after Ctrl-C."""
        if self.args.out:
            Path(self.args.out).mkdir(parents=True, exist_ok=True)
            for suffix in ("json", "png"):
                claim(self._path(suffix), self.existing)
        finished: dict[int, dict[str, Any]] = {}
        try:
            with closing(sweep):
                for place, result in sweep:
                    finished[place] = result
        finally:
            if finished:
                self._present([finished[place] for place in sorted(finished)], len(finished) == points)

    def _present(self, results: Results, complete: bool) -> None:
        settings = {name: value for name, value in vars(self.args).items() if name not in _NOT_SETTINGS}
        document = json.dumps(
            {"settings": settings, "complete": complete, "results": results}, indent=1, default=str
        )
        print(document if self.args.json else self.table(results))
        if self.args.out:
            with atomic_write(self._path("json")) as file:
                file.write(document.encode())
            with atomic_write(self._path("png")) as file:
                self.figure(results).savefig(file, dpi=120)

    def _path(self, suffix: str) -> Path:
        return Path(self.args.out, f"{self.name}.{suffix}")
