"""SigMF metadata, with the `relaychart` extension that adds CSI shapes and a radio's own clock."""

import json
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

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
            {"core:sample_start": start, "relaychart:time": [seconds, fraction], **tuning}
            for start, seconds, fraction in captures.tolist()
        ]
        return {
            "global": fields,
            "captures": listed or [{"core:sample_start": 0, **tuning}],
            "annotations": [],
        }


def read_description(path: Path) -> tuple[Description, np.ndarray]:
    """A metadata file's description, and its captures that have a time, as CAPTURE records."""
    limits.check_size(str(path), path.stat().st_size, limits.MAX_TEXT_BYTES)
    try:
        return _parse(json.loads(path.read_bytes()))
    except UserError as error:
        raise UserError(f"{path}: {error}") from error
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise UserError(f"{path} is truncated, damaged or not SigMF metadata ({error})") from error


def _parse(metadata: dict[str, Any]) -> tuple[Description, np.ndarray]:
    fields, captures = metadata["global"], metadata["captures"]
    if fields.get("relaychart:version", 0) > FORMAT_VERSION:
        raise UserError(
            f"it has format version {fields['relaychart:version']} and this relaychart reads up to "
            f"{FORMAT_VERSION}: upgrade relaychart"
        )
    if fields["core:datatype"] != "cf32_le":
        raise UserError(f"its samples are {fields['core:datatype']}, and only cf32_le is read")
    if any(capture.get("core:header_bytes") for capture in captures):
        raise UserError("its data file has headers between the samples, which are not read")
    if "relaychart:csi_shape" in fields:
        antennas, subcarriers = fields["relaychart:csi_shape"]
        shape: tuple[int, ...] = (int(antennas), int(subcarriers))
    else:
        shape = (int(fields.get("core:num_channels", 1)),)
    frequency = captures[0].get("core:frequency") if captures else None
    timed = [(c["core:sample_start"], *c["relaychart:time"]) for c in captures if "relaychart:time" in c]
    names = {int(segment): str(name) for segment, name in fields.get("relaychart:transmitters", {}).items()}
    return Description(shape, fields.get("core:sample_rate"), frequency, names), np.array(timed, CAPTURE)
