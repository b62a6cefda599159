"""SigMF metadata, with the `relaychart` extension that adds CSI shapes and a radio's own clock."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from relaychart.dsp.radio_time import DeviceTime, to_device_time
from relaychart.errors import UserError
from relaychart.files import limits

FORMAT_VERSION = 1
SAMPLE = np.dtype("<c8")
CAPTURE = np.dtype([("start", "<i8"), ("seconds", "<i8"), ("fraction", "<f8")])
ROW_TIME = np.dtype([("time", "<f8"), ("segment", "<i8")])


@dataclass(frozen=True)
class Description:
    """What a recording holds: `shape` is (channels,) for sample streams, (antennas, subcarriers) for CSI."""

    shape: tuple[int, ...]
    rate: float | None = None
    frequency: float | None = None
    transmitters: dict[int, str] = field(default_factory=dict, compare=False)  # of CSI, by segment

    def __post_init__(self) -> None:
        if min(self.shape) < 1 or not (self.rate is None or 0 < self.rate < math.inf):
            raise UserError(f"a recording cannot hold {self}")
        limits.check_size("the recording", math.prod(self.shape), limits.MAX_ROW_VALUES, "values a sample")

    @property
    def is_csi(self) -> bool:
        return len(self.shape) == 2

    def __str__(self) -> str:
        if self.is_csi:
            return f"CSI of {self.shape[0]} antennas x {self.shape[1]} subcarriers"
        rate = "" if self.rate is None else f" at {self.rate:.10g} samples a second"
        tuning = "" if self.frequency is None else f" on {self.frequency:.10g} Hz"
        return f"{self.shape[0]}-channel samples{rate}{tuning}"

    def to_sigmf(self, captures: np.ndarray) -> dict[str, Any]:
        fields: dict[str, Any] = {
            "core:version": "1.2.0",
            "core:datatype": "cf32_le",
            "core:recorder": "gr-relaychart",
            "core:description": str(self),
            "core:extensions": [{"name": "relaychart", "version": f"{FORMAT_VERSION}.0.0", "optional": True}],
            "relaychart:version": FORMAT_VERSION,
        }
        if self.is_csi:
            # One SigMF channel, so that other tools still open a file that ends in part of a row.
            fields["relaychart:csi_shape"] = [int(size) for size in self.shape]
        else:
            fields["core:num_channels"] = int(self.shape[0])
        if self.transmitters:
            fields["relaychart:transmitters"] = self.transmitters
        if self.rate is not None:
            fields["core:sample_rate"] = float(self.rate)
        tuning = {} if self.frequency is None else {"core:frequency": float(self.frequency)}
        listed = [
            {"core:sample_start": start, "core:global_index": index, "relaychart:time": time, **tuning}
            for (start, *time), index in zip(captures.tolist(), self._global_indices(captures), strict=True)
        ]
        return {
            "global": fields,
            "captures": listed or [{"core:sample_start": 0, **tuning}],
            "annotations": [],
        }

    def _global_indices(self, captures: np.ndarray) -> list[int]:
        """Where each capture would start if no sample were lost. A clock that was set back loses none."""
        elapsed = np.diff(captures["seconds"]) + np.diff(captures["fraction"])
        lengths = np.maximum(np.rint(elapsed * (self.rate or 0)), np.diff(captures["start"]))
        return np.r_[0, np.cumsum(lengths.astype(np.int64))][: len(captures)].tolist()


def parse_metadata(
    path: Path, fields: dict[str, Any], captures: list[dict[str, Any]]
) -> tuple[Description, np.ndarray]:
    """The description in the global `fields`, and the `captures` that have a time, as CAPTURE records."""
    if (version := fields.get("relaychart:version", 0)) > FORMAT_VERSION:
        raise UserError(
            f"{path} has format version {version} and this relaychart reads up to {FORMAT_VERSION}: "
            "upgrade relaychart"
        )
    if not fields["core:datatype"].startswith("c"):
        raise UserError(
            f"the samples of {path} are {fields['core:datatype']}, which is real: I and Q are needed"
        )
    if any(capture.get("core:header_bytes") for capture in captures[1:]):
        raise UserError(f"the data of {path} has headers between the samples, which are not read")
    if "relaychart:csi_shape" in fields:
        antennas, subcarriers = fields["relaychart:csi_shape"]
        shape: tuple[int, ...] = (int(antennas), int(subcarriers))
    else:
        shape = (int(fields.get("core:num_channels", 1)),)
    frequency = captures[0].get("core:frequency") if captures else None
    names = {int(segment): str(name) for segment, name in fields.get("relaychart:transmitters", {}).items()}
    try:
        description = Description(shape, fields.get("core:sample_rate"), frequency, names)
    except UserError as error:
        raise UserError(f"{path}: {error}") from error
    starts = [capture["core:sample_start"] - fields.get("core:offset", 0) for capture in captures]
    times = _times(captures, description.rate)
    return description, np.array(
        [(at, *time) for at, time in zip(starts, times, strict=True) if time], CAPTURE
    )


def _times(captures: list[dict[str, Any]], rate: float | None) -> list[DeviceTime | None]:
    """Each capture's: by the radio's clock, else by its place in the stream, else by the recorder's dates."""
    if any("relaychart:time" in capture for capture in captures) or not rate:
        return [capture.get("relaychart:time") for capture in captures]
    if any("core:global_index" in capture for capture in captures):
        return [
            to_device_time(each.get("core:global_index", each["core:sample_start"]), rate)
            for each in captures
        ]
    if len(captures) < 2:
        return [None] * len(captures)
    dates = [np.datetime64(each.get("core:datetime", "NaT").removesuffix("Z"), "ns") for each in captures]
    return [None if np.isnat(date) else to_device_time(int(date.astype(np.int64)), 1e9) for date in dates]
