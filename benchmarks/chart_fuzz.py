"""Feeds the model loader damaged charts. Each must be refused with a UserError, or load and then work.

./run python benchmarks/chart_fuzz.py [--seconds S] [--seed N]
"""

import argparse
import time
from collections import Counter
from typing import Any

import numpy as np

from chart_cases import case
from relaychart.chart import Chart, storage
from relaychart.chart.online import Learner
from relaychart.errors import UserError
from relaychart.files.archive import archive_from_bytes, archive_to_bytes

ODD_VALUES: list[Any] = [None, -1, 0, 1e-320, 1e308, 10**400, float("nan"), "text", [], [[1]], {}, True]


def damaged_bytes(data: bytes, rng: np.random.Generator) -> bytes:
    changed = np.frombuffer(data, np.uint8).copy()
    # The header is at the start and the archive's index at the end.
    changed[rng.integers(-1000, 1000, rng.integers(1, 4))] = rng.integers(256)
    return changed[: len(changed) if rng.random() < 0.8 else rng.integers(len(changed))].tobytes()


def damaged_contents(data: bytes, rng: np.random.Generator) -> bytes:
    """A sound archive with one wrong entry, which the checksums can't catch."""
    meta, arrays = archive_from_bytes(data, storage.KIND, storage.VERSION)
    part = [meta, meta["report"], arrays, arrays][rng.integers(4)]
    key = list(part)[rng.integers(len(part))]
    if rng.random() < 0.1:
        del part[key]
    elif part is not arrays:
        part[key] = ODD_VALUES[rng.integers(len(ODD_VALUES))]
    else:
        old = arrays[key]
        with np.errstate(all="ignore"):
            versions = [
                old[:0],
                old[1:],
                old[None],
                old.T,
                old.flat[:1].sum(),
                old.astype(str),
                old.real.astype(np.uint8),
                old[::-1],
            ]
            versions += [(old * factor).astype(old.dtype) for factor in (0, -1, 1e-30, 1e30, 1e300, np.nan)]
        arrays[key] = versions[rng.integers(len(versions))]
    return archive_to_bytes(storage.KIND, storage.VERSION, meta, arrays)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    csi, t, _, _ = case("square", 0, rows=1, columns=4, subcarriers=8)
    sound, generator = (
        Chart.fit(csi[:200], t[:200], groups=np.arange(4) // 2).to_bytes(),
        np.random.default_rng(arguments.seed),
    )
    outcomes, end = Counter[str](), time.monotonic() + arguments.seconds
    while time.monotonic() < end:
        try:
            chart = Chart.from_bytes(
                (damaged_bytes if generator.random() < 0.5 else damaged_contents)(sound, generator)
            )
        except UserError:
            outcomes["refused"] += 1
            continue
        assert np.isfinite(chart.encode(csi[:50])).all()
        outcomes["loaded"] += 1
        if chart.memory and generator.random() < 0.2:
            learner = Learner(4, 8, resume=chart)
            learner.add(csi[200:300], t[200:300])
            resumed = learner.update()
            assert resumed and np.isfinite(resumed.encode(csi[:50])).all()
            outcomes["resumed"] += 1
    print(dict(outcomes))
