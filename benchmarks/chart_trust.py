"""Whether a lab can rely on the chart's positions. Each table is a row of Markdown for each case.

./run python benchmarks/chart_trust.py radius|new_ground|missing|retune|days|verdict [--seeds N ...]
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from multiprocessing import get_context
from typing import Any

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import spearmanr
from threadpoolctl import threadpool_limits

from chart_cases import WALKS, case
from relaychart.chart import Chart, Estimate, Geometry
from relaychart.chart.metrics import score
from relaychart.chart.report import MIN_QUALITY, NO_SHAPE
from relaychart.sim.csi_faults import FAULTS
from relaychart.sim.site import SITES, Recording, Testbed

LATER_ROWS, SURVEYED = 3000, 20
Row = dict[str, float]


@dataclass(frozen=True)
class Trial:
    """A walk to learn from, and other rows to score on: indoors a later walk, outdoors a random 30 %."""

    first: Recording
    later: Recording
    options: dict[str, Any]

    def fit(self, **options: Any) -> Chart:
        return Chart.fit(self.first.csi, self.first.t, **self.options | options)

    def part(self, rows: Any) -> "Trial":
        return replace(self, first=Recording(*(each[rows] for each in self.first)))

    def surveyed(self) -> np.ndarray:
        known, rows = (
            np.full(self.first.pos.shape, np.nan),
            np.linspace(0, len(self.first.t) - 1, SURVEYED).astype(int),
        )
        known[rows] = self.first.pos[rows]
        return known

    def in_metres(self) -> Chart:
        return self.fit() if "geometry" in self.options else self.fit(known=self.surveyed())

    def errors(self, fix: Estimate) -> np.ndarray:
        return np.linalg.norm(fix.points - self.later.pos, axis=1)

    def error(self, chart: Chart, csi: np.ndarray | None = None) -> float:
        return float(np.nanmean(self.errors(chart.estimate(self.later.csi if csi is None else csi))))


@cache
def trial(name: str, seed: int, fault: str = "", **array: int) -> Trial:
    if name in WALKS:
        *columns, train = case(name, seed, FAULTS.get(fault), **array)
        first, later = (Recording(*(each[rows] for each in columns)) for rows in (train, ~train))
        return Trial(first, later, {})
    site, testbed = SITES[name], Testbed(SITES[name], seed)
    geometry = Geometry(testbed.xyz, site.frequencies, site.facing, site.height)
    return Trial(
        testbed.record(), testbed.record(1, LATER_ROWS), {"groups": site.groups, "geometry": geometry}
    )


def new_phases(csi: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.exp(2j * np.pi * rng.random((csi.shape[1], 1))).astype(np.complex64)


def radius(name: str, seed: int) -> Iterator[tuple[str, Row]]:
    each = trial(name, seed)
    told = {
        "20 surveyed rows": {"geometry": None, "known": each.surveyed()},
        "every row surveyed": {"geometry": None, "known": each.first.pos},
    }
    ways: dict[str, dict[str, Any]] = {"geometry": {}, **told} if name in SITES else dict(told)
    for label, options in ways.items():
        chart, row = each.fit(**options), Row()
        for kind, t in (("alone", None), ("tracked", each.later.t)):
            fix = chart.estimate(each.later.csi, t)
            found = np.isfinite(fix.radius)
            errors, radii = each.errors(fix)[found], fix.radius[found]
            row |= {
                f"{kind} m": errors.mean(),
                f"{kind} % inside": 100 * np.mean(errors < radii),
                f"{kind} % NaN": 100 - 100 * found.mean(),
            }
            row.setdefault("rank correlation", spearmanr(errors, radii)[0])
        yield label, row | {"% gain": 100 - 100 * row["tracked m"] / row["alone m"]}


def new_ground(name: str, seed: int) -> Iterator[tuple[str, Row]]:
    """Indoors the eastern 30 % of the rows is left out of the fit, and outdoors the last 30 %."""
    each, (near, far) = trial(name, seed), (0.3, 2) if name in SITES else (1, 10)
    along = each.first.pos[:, 0] if name in SITES else each.first.t
    each = each.part(along < np.quantile(along, 0.7))
    chart, gap, row = each.fit(), KDTree(each.first.pos).query(each.later.pos)[0], Row()
    for kind, t in (("alone", None), ("tracked", each.later.t)):
        lost = np.isinf(chart.estimate(each.later.csi, t).radius)
        row |= {
            f"{kind} % of new": 100 * lost[gap > far].mean(),
            f"{kind} % of known": 100 * lost[gap < near].mean(),
        }
    yield "NaN", row


def missing(name: str, seed: int) -> Iterator[tuple[str, Row]]:
    each, rng = trial(name, seed), np.random.default_rng(seed)
    chart, groups = each.fit(), each.options["groups"]
    row = {"whole": each.error(chart)}
    for label, parts in (("an antenna", np.arange(len(groups))), ("an array", groups)):
        gone = parts == rng.integers(parts.max() + 1, size=(LATER_ROWS, 1))
        row[label] = each.error(chart, np.where(gone[:, :, None], np.nan, each.later.csi))
    gone = (rng.random((len(each.first.t), groups.max() + 1)) < 0.2)[:, groups, None]
    holed = replace(each, first=each.first._replace(csi=np.where(gone, np.nan, each.first.csi)))
    yield "m", row | {"fitted with 20 % of packets missed": each.error(holed.fit())}


def retune(name: str, seed: int) -> Iterator[tuple[str, Row]]:
    """Twenty retunes. A false alarm is one on the later rows, whole or in eighths, with no retune."""
    rng = np.random.default_rng(seed)
    for label, array in (
        {"": {}} if name in SITES else {"4 antennas": {"columns": 4}, "2 antennas": {"columns": 2}}
    ).items():
        each = trial(name, seed, **array | ({"rows": 1, "subcarriers": 64} if array else {}))
        chart, csi, found = each.in_metres(), each.later.csi, []
        for today in (csi * new_phases(csi, rng) for _ in range(20)):
            phases = chart.retuned(today)
            error = each.error(chart if phases is None else chart.calibrated(phases), today)
            found.append((phases is not None, error))
        alarms = [
            bool(chart.mismatch(chart.locate(part)[1], part)) for part in (csi, *np.array_split(csi, 8))
        ]
        yield (
            label,
            {
                "% found": 100 * np.mean(found, axis=0)[0],
                "% false alarms": 100 * float(np.mean(alarms)),
                "m before": each.error(chart),
                "m after": np.mean(found, axis=0)[1],
                "worst": np.max(found, axis=0)[1],
            },
        )


def days(name: str, seed: int) -> Iterator[tuple[str, Row]]:
    """The second half of the walk is a day later, from a retuned radio."""
    each = trial(name, seed)
    (csi, t, pos), later, turn = (
        each.first,
        each.later,
        new_phases(each.first.csi, np.random.default_rng(seed)),
    )
    second = np.arange(len(t)) >= len(t) // 2
    both = replace(
        each, first=Recording(np.where(second[:, None, None], csi * turn, csi), t + 86400 * second, pos)
    )
    chart = both.in_metres()
    row = {
        "one day": each.error(each.in_metres()),
        "first day": each.error(chart),
        "second day": each.error(chart, later.csi * turn),
    }
    before = each.part(~second).fit(geometry=None, known=pos[~second])
    after = Chart.fit(both.first.csi[second], t[second], resume=before)
    known = KDTree(pos[~second]).query(later.pos)[0] < 0.5
    for label, model in (("surveyed", before), ("then resumed", after)):
        row[label] = np.nanmean(each.errors(model.estimate(later.csi))[known])
    if name in SITES:
        row["uncalibrated"] = each.error(
            replace(each, first=Recording(csi * turn, t, pos)).fit(), later.csi * turn
        )
    yield "m", row


def verdict(name: str, seed: int) -> Iterator[tuple[str, Row]]:
    """A chart is good if its error after an affine fit is under 40 % of a guess at the walk's middle."""
    each = trial(name, seed)

    def changed(change: Callable[[np.ndarray], np.ndarray], **options: Any) -> Trial:
        first, later = (walk._replace(csi=change(walk.csi)) for walk in (each.first, each.later))
        return Trial(first, later, each.options | options)

    cases = {"as it is": each, "every tenth row": each.part(np.s_[::10]), "amplitudes": changed(np.abs)}
    cases["shuffled times"] = replace(
        each, first=each.first._replace(t=np.random.default_rng(seed).permutation(each.first.t))
    )
    if name in SITES:
        own = each.options["groups"] == 0
        cases |= {
            "one array": changed(lambda csi: csi[:, own], groups=None),
            "a short walk": each.part(np.s_[:2000]),
        }
    else:
        cases |= {fault: trial(name, seed, fault) for fault in ("random_timing", "uneven_speed")}
    for label, one in cases.items():
        chart, pos = one.fit(geometry=None), one.later.pos
        error = score(chart.encode(one.later.csi), pos)["error_m"]
        true = 1 - error / np.linalg.norm(pos - pos.mean(axis=0), axis=1).mean()
        good, trusted = true >= MIN_QUALITY, chart.report.quality >= MIN_QUALITY
        yield (
            label,
            {
                "true": true,
                "quality": chart.report.quality,
                "good": good,
                "false trust": trusted and not good,
                "false warning": good and not trusted,
                "no shape": NO_SHAPE in chart.report.warnings,
            },
        )


def rows_of(table: Callable[[str, int], Iterator[tuple[str, Row]]], name: str, seed: int) -> dict[str, Row]:
    trial.cache_clear()
    with threadpool_limits(1):
        return dict(table(name, seed))


if __name__ == "__main__":
    every, with_square = [*SITES, *WALKS], [*SITES, "square"]
    places = {
        radius: every,
        new_ground: every,
        missing: list(SITES),
        retune: with_square,
        days: with_square,
        verdict: every,
    }
    tables = {table.__name__: table for table in places}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables, nargs="+")
    parser.add_argument("--seeds", nargs="+", type=int, default=[10, 11, 12])
    arguments = parser.parse_args()
    with get_context("spawn").Pool(2) as pool:
        for table in map(tables.__getitem__, arguments.table):
            jobs = {
                name: pool.map_async(partial(rows_of, table, name), arguments.seeds, 1)
                for name in places[table]
            }
            for name, job in jobs.items():
                runs = job.get()
                for label, row in runs[0].items():
                    values = {column: [float(run[label][column]) for run in runs] for column in row}
                    cells = [
                        f"{column} {np.mean(each):.2f} ({min(each):.2f} to {max(each):.2f})"
                        for column, each in values.items()
                    ]
                    print(f"| {name} | {label} | {' | '.join(cells)} |", flush=True)
