"""A chart as a header and named arrays, and back. docs/chart-model.md describes them."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from relaychart.chart.accuracy import Accuracy
from relaychart.chart.csi.cleanup import Cleanup, energy
from relaychart.chart.csi.features import KINDS, Features
from relaychart.chart.csi.subcarriers import Order
from relaychart.chart.encoder.fingerprints import Fingerprints
from relaychart.chart.encoder.hybrid import Encoder, K, Projection
from relaychart.chart.geometry import Geometry
from relaychart.chart.memory import MAX_ROWS, Memory
from relaychart.chart.reduction import Reduction
from relaychart.chart.report import Report
from relaychart.chart.resuming import MAX_TUNINGS
from relaychart.errors import UserError

KIND = "chart"
VERSION = 2
MAX_ATOMS = 2**14
LARGEST = 1e24  # No time, count or coordinate comes near this; sums and squares of larger ones overflow.
FLAGS = ("align_timing", "shared_clock", "shared_gain", "impulse_response", "free_phases")

Parts = tuple[Encoder, Report, Memory | None, Reduction | None, Geometry | None, Accuracy | None]


def pack(
    encoder: Encoder,
    report: Report,
    memory: Memory | None,
    reduction: Reduction | None,
    geometry: Geometry | None,
    accuracy: Accuracy | None,
) -> tuple[dict[str, object], dict[str, np.ndarray]]:
    cleanup, projection = encoder.cleanup, encoder.projection
    meta: dict[str, object] = {flag: getattr(cleanup, flag) for flag in FLAGS} | {
        "order": cleanup.order._asdict(),
        "reach": encoder.radius,
        "k": encoder.k,
        "features": asdict(projection.features) if projection else None,
        "reduction": reduction.to_dict() if reduction else None,
        "height": geometry.height if geometry else None,
        "report": asdict(report),
    }
    arrays = {
        "atoms": encoder.atoms,
        "points": encoder.points,
        "mask": cleanup.mask,
        "groups": cleanup.groups,
        "turns": cleanup.turns,
        "tunings": np.array(encoder.tunings) if encoder.tunings else None,
    }
    if projection:
        arrays |= {"matrix": projection.matrix, "offset": projection.offset}
    if encoder.fingerprints:
        prints = encoder.fingerprints
        arrays |= {"centre": prints.centre, "basis": prints.basis, "codes": prints.codes}
    if accuracy:
        meta["accuracy"] = numbers = asdict(accuracy)
        arrays["map_error"] = numbers.pop("map_error")
    if geometry:
        arrays |= {"xyz": geometry.xyz, "frequencies": geometry.frequencies, "facing": geometry.facing}
    if memory:
        surveyed = np.isfinite(memory.known[:, 0])
        arrays |= {
            "memory_csi": memory.csi.view(np.float32).astype(np.float16),
            "memory_level": memory.level,
            "memory_t": memory.t,
            "memory_segment": memory.segment,
            "memory_surveyed": surveyed,
            "memory_known": memory.known[surveyed],
        }
    return meta, {name: array for name, array in arrays.items() if array is not None}


def unpack(meta: dict[str, Any], arrays: dict[str, np.ndarray], name: str) -> Parts:
    """The parts of a chart, all checked, or a UserError that calls its source `name`."""
    try:
        return _Stored(meta, arrays).parts()
    except KeyError as error:
        raise UserError(f"{name} is not a valid chart: it has no {error}") from error
    except (ValueError, TypeError, OverflowError) as error:
        raise UserError(f"{name} is not a valid chart: {error}") from error


@dataclass(frozen=True)
class _Stored:
    """Version 1 lacks the keys that are read with a default here, and has keyframes in place of a memory."""

    meta: dict[str, Any]
    arrays: dict[str, np.ndarray]

    def parts(self) -> Parts:
        encoder, report = self._encoder(), self._report()
        antennas, subcarriers = encoder.cleanup.shape
        reduction = None if self.meta["reduction"] is None else Reduction.from_dict(self.meta["reduction"])
        if reduction and reduction.subcarriers_out != subcarriers:
            raise ValueError(
                f"its reduction gives {reduction.subcarriers_out} subcarriers, not {subcarriers}"
            )
        geometry = memory = None
        if "xyz" in self.arrays:
            facing = self._array("facing", float, antennas) if "facing" in self.arrays else None
            xyz, frequencies = (
                self._array("xyz", float, antennas, 3),
                self._array("frequencies", float, subcarriers),
            )
            geometry = Geometry(xyz, frequencies, facing, self.meta["height"])
        if "memory_t" in self.arrays:
            memory = self._memory(encoder)
        elif self.meta.get("resolution") is not None:
            memory = self._keyframes_as_memory(encoder, report)
        return (
            encoder,
            report,
            memory and Memory.joined([memory]),
            reduction,
            geometry,
            self._accuracy(encoder),
        )

    def _array(self, key: str, dtype: Any, *shape: int) -> np.ndarray:
        found = self.arrays[key]
        if found.shape != shape or found.dtype.kind != np.dtype(dtype).kind:
            raise ValueError(f"{key} should be {np.dtype(dtype)} {shape}, not {found.dtype} {found.shape}")
        with np.errstate(over="ignore"):
            found = np.ascontiguousarray(found, dtype)
        if not np.abs(found).max(initial=0) < LARGEST:
            raise ValueError(f"{key} holds NaN or numbers out of range")
        return found

    def _cleanup(self) -> Cleanup:
        antennas, subcarriers = self.arrays["groups"].size, self.arrays["mask"].size
        given = Cleanup.for_shape(
            antennas,
            subcarriers,
            self._array("mask", bool, subcarriers),
            self._array("groups", int, antennas),
        )
        order = Order(*map(bool, Order(**self.meta.get("order", {}))))
        if order.swapped and given.groups.any():
            raise ValueError("its groups don't go with swapped axes")
        turns = self._array("turns", np.complex64, antennas) if "turns" in self.arrays else None
        flags = {flag: bool(self.meta.get(flag)) for flag in FLAGS}
        return Cleanup(given.mask, given.groups, order=order, turns=turns, **flags)

    def _projection(self, cleanup: Cleanup) -> Projection | None:
        if (stored := self.meta.get("features")) is None:
            return None
        features = Features(stored["kind"], tuple(map(int, stored["taps"])), int(stored["lags"]))
        matrix, width = self.arrays["matrix"], self.arrays["offset"].size
        if features.kind not in KINDS or len(features.taps) * max(features.lags, 1) > matrix.size:
            raise ValueError("its features are of no known kind or size")
        none = features.of(cleanup, np.zeros((0, cleanup.columns[-1].stop), np.complex64))
        return Projection(
            features,
            self._array("matrix", none.dtype, none.shape[1], width),
            self._array("offset", none.dtype, width),
        )

    def _encoder(self) -> Encoder:
        count, dims = self.arrays["points"].shape
        if not 1 <= count <= MAX_ATOMS or dims not in (2, 3):
            raise ValueError(
                f"it needs 1 to {MAX_ATOMS:,} points in 2 or 3 dimensions, not {count:,} in {dims}"
            )
        cleanup = self._cleanup()
        projection = self._projection(cleanup)
        atoms = self._array(
            "atoms", np.complex64, count, len(projection.offset) if projection else cleanup.columns[-1].stop
        )
        radius, k, power = self.meta["reach"], int(self.meta.get("k", K)), energy(atoms)
        if not (
            1e-12 < power.min() <= power.max() < 1e12
            and (radius is None or 1 / LARGEST < radius < LARGEST)
            and 0 < k <= MAX_ATOMS
        ):
            raise ValueError("an atom's norm, the reach or k is out of range")
        points, prints = self._array("points", float, count, dims), self._fingerprints(projection, count)
        return Encoder(cleanup, atoms, points, radius, projection, k, prints, self._tunings(cleanup))

    def _fingerprints(self, projection: Projection | None, count: int) -> Fingerprints | None:
        if projection is None:
            return None
        dtype, features, (_, width) = (
            projection.matrix.dtype,
            len(projection.matrix),
            self.arrays["basis"].shape,
        )
        return Fingerprints(
            self._array("centre", dtype, features),
            self._array("basis", dtype, features, width),
            self._array("codes", dtype, count, width),
        )

    def _tunings(self, cleanup: Cleanup) -> tuple[np.ndarray, ...]:
        if "tunings" not in self.arrays:
            return ()
        return tuple(
            self._array(
                "tunings", np.complex64, min(len(self.arrays["tunings"]), MAX_TUNINGS), cleanup.shape[0]
            )
        )

    def _accuracy(self, encoder: Encoder) -> Accuracy | None:
        if "accuracy" not in self.meta:
            return None
        numbers = {name: float(value) for name, value in dict(self.meta["accuracy"]).items()}
        accuracy = Accuracy(**numbers, map_error=self._array("map_error", float, len(encoder.atoms)))
        sizes = accuracy.noise, accuracy.usual_spread, accuracy.speed, accuracy.node_seconds
        if not (
            min(sizes) > 0
            and 0 <= accuracy.lasting <= 1
            and all(abs(each) < LARGEST for each in numbers.values())
        ):
            raise ValueError("its accuracy is out of range")
        return accuracy

    def _memory(self, encoder: Encoder) -> Memory:
        count, (antennas, subcarriers), dims = (
            self.arrays["memory_t"].size,
            encoder.cleanup.shape,
            encoder.points.shape[1],
        )
        if not 1 <= count <= MAX_ROWS:
            raise ValueError(f"it can remember 1 to {MAX_ROWS:,} rows, not {count:,}")
        surveyed, known = self._array("memory_surveyed", bool, count), np.full((count, dims), np.nan)
        known[surveyed] = self._array("memory_known", float, surveyed.sum(), dims)
        csi = self._array("memory_csi", np.float32, count, antennas, 2 * subcarriers).view(np.complex64)
        return Memory(
            csi,
            self._array("memory_level", float, count),
            self._array("memory_t", float, count),
            self._array("memory_segment", int, count),
            known,
            np.arange(count),
        )

    def _keyframes_as_memory(self, encoder: Encoder, report: Report) -> Memory:
        """Each atom of version 1 is a mean of rows, with their time. A point in metres is a survey."""
        count, cleanup = len(encoder.atoms), encoder.cleanup
        link = self._array("keyframe_link", int, count)
        if not ((link >= 0) & (link <= 2)).all():
            raise ValueError("a keyframe's link is out of range")
        slope = np.angle(self._array("keyframe_slope", complex, count))[:, None].repeat(
            len(cleanup.columns), axis=1
        )
        known = encoder.points if report.units == "m" else np.full(encoder.points.shape, np.nan)
        t, segment = self._array("keyframe_time", float, count), np.cumsum(link == 0)
        return Memory(
            np.ascontiguousarray(cleanup.as_csi(encoder.atoms, slope)),
            np.zeros(count),
            t,
            segment,
            known,
            np.arange(count),
        )

    def _report(self) -> Report:
        stored = self.meta["report"]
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
            left_out=tuple(map(int, stored.get("left_out", ()))),
            evidence=tuple(map(str, stored.get("evidence", ()))),
            retunes=int(stored.get("retunes", 0)),
            error=None if stored.get("error") is None else float(stored["error"]),
        )
