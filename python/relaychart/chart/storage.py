"""A chart as a header and named arrays, and back. docs/chart-model.md describes them."""

from dataclasses import asdict
from typing import Any

import numpy as np

from relaychart.chart.cleanup import Cleanup, energy
from relaychart.chart.encoder import Encoder
from relaychart.chart.keyframes import APART, FACTS, WALKED, Keyframes
from relaychart.chart.reduction import Reduction
from relaychart.chart.report import Report
from relaychart.chart.subcarriers import Order
from relaychart.errors import UserError

KIND = "chart"
VERSION = 2
MAX_ATOMS = 2**14
LARGEST = 1e24  # No time, count or coordinate comes near this; sums and squares of larger ones overflow.

Parts = tuple[Encoder, Report, Keyframes | None, Reduction | None]


def pack(
    encoder: Encoder, report: Report, keyframes: Keyframes | None, reduction: Reduction | None
) -> tuple[dict[str, object], dict[str, np.ndarray]]:
    cleanup = encoder.cleanup
    meta: dict[str, object] = {
        "reach": encoder.reach,
        "align_timing": cleanup.align_timing,
        "order": cleanup.order._asdict(),
        "resolution": keyframes.resolution if keyframes else None,
        "reduction": reduction.to_dict() if reduction else None,
        "report": asdict(report),
    }
    arrays = {
        "atoms": encoder.atoms,
        "points": encoder.points,
        "mask": cleanup.mask,
        "groups": cleanup.groups,
    }
    if keyframes:
        arrays["keyframe_norm"] = np.sqrt(energy(keyframes.rows))
        arrays |= {f"keyframe_{field}": keyframes.facts[field] for field in FACTS.names or ()}
    return meta, arrays


def unpack(meta: dict[str, Any], arrays: dict[str, np.ndarray], name: str) -> Parts:
    """The parts of a chart, all checked, or a UserError that calls its source `name`."""
    try:
        return _unpack(meta, arrays)
    except KeyError as error:
        raise UserError(f"{name} is not a valid chart: it has no {error}") from error
    except (ValueError, TypeError, OverflowError) as error:
        raise UserError(f"{name} is not a valid chart: {error}") from error


def _unpack(meta: dict[str, Any], arrays: dict[str, np.ndarray]) -> Parts:
    def array(key: str, dtype: Any, *shape: int) -> np.ndarray:
        found = arrays[key]
        if found.shape != shape or found.dtype.kind != np.dtype(dtype).kind:
            raise ValueError(f"{key} should be {np.dtype(dtype)} {shape}, not {found.dtype} {found.shape}")
        if not (np.abs(found) < LARGEST).all():
            raise ValueError(f"{key} holds NaN or numbers out of range")
        return np.ascontiguousarray(found, dtype)

    antennas, subcarriers, (count, dims) = arrays["groups"].size, arrays["mask"].size, arrays["points"].shape
    if not 1 <= count <= MAX_ATOMS or dims not in (2, 3):
        raise ValueError(f"it needs 1 to {MAX_ATOMS:,} points in 2 or 3 dimensions, not {count:,} in {dims}")
    given = Cleanup.for_shape(
        antennas, subcarriers, array("mask", bool, subcarriers), array("groups", int, antennas)
    )
    order = Order(*map(bool, Order(**meta.get("order", {}))))  # Version 1 has none.
    cleanup = Cleanup(given.mask, given.groups, bool(meta["align_timing"]), order)
    atoms = array("atoms", np.complex64, count, antennas * subcarriers)
    reach = None if meta["reach"] is None else float(meta["reach"])
    power = energy(atoms)
    if not 1e-12 < power.min() <= power.max() < 1e12 or not (reach is None or 1 / LARGEST < reach < LARGEST):
        raise ValueError("an atom's norm or the reach is out of range")
    reduction = None if meta["reduction"] is None else Reduction.from_dict(meta["reduction"])
    if reduction and reduction.subcarriers_out != subcarriers:
        raise ValueError(f"its reduction gives {reduction.subcarriers_out} subcarriers, not {subcarriers}")
    keyframes = None
    if meta["resolution"] is not None:
        facts: np.ndarray = np.zeros(count, FACTS)
        for field in FACTS.names or ():
            facts[field] = array(f"keyframe_{field}", FACTS[field], count)
        norm = array("keyframe_norm", np.float32, count)
        resolution, link = float(meta["resolution"]), facts["link"]
        sound = (facts["count"] >= 1) & (facts["span"] >= 0) & (norm > 1e-6) & (norm < 2)
        if not (sound & (link >= APART) & (link <= WALKED)).all() or not 0 <= resolution < LARGEST:
            raise ValueError("a keyframe's count, span, norm, link or resolution is out of range")
        keyframes = Keyframes(atoms * norm[:, None], facts, resolution)
    encoder = Encoder(cleanup, atoms, array("points", float, count, dims), reach)
    return encoder, _report(meta["report"]), keyframes, reduction


def _report(stored: dict[str, Any]) -> Report:
    return Report(
        rows=int(stored["rows"]),
        unusable_rows=int(stored["unusable_rows"]),
        dead_subcarriers=tuple(map(int, stored["dead_subcarriers"])),
        timing_aligned=bool(stored["timing_aligned"]),
        start=str(stored["start"]),
        units=str(stored["units"]),
        quality=float(stored["quality"]),
        usual_match=float(stored["usual_match"]),
        eras=int(stored["eras"]),
        warnings=tuple(map(str, stored["warnings"])),
        left_out=tuple(map(int, stored.get("left_out", ()))),  # Version 1 has none.
    )
