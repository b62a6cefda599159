"""Side-by-side timing, for every speed benchmark."""

import time
from collections.abc import Callable, Mapping


def race(
    rivals: Mapping[str, Callable[[], object]], seconds: float = 0.1, rounds: int = 5
) -> dict[str, float]:
    """Seconds a call for each rival. They take turns, so that a busy moment hurts all alike, and the
    best round counts. Each runs for about `seconds` in all, and at least once a round."""
    repeats = {}
    for name, call in rivals.items():
        call()
        repeats[name] = max(1, int(seconds / rounds / _time(call, 1)))
    times = [{name: _time(call, repeats[name]) for name, call in rivals.items()} for _ in range(rounds)]
    return {name: min(turn[name] for turn in times) for name in rivals}


def _time(call: Callable[[], object], repeats: int) -> float:
    began = time.perf_counter()
    for _ in range(repeats):
        call()
    return (time.perf_counter() - began) / repeats
