"""The site file: where the arrays are, their band, and a floor plan. DICHASUS's spec.json is one."""

import difflib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.constants import speed_of_light

from relaychart.errors import UserError
from relaychart.files import limits
from relaychart.files.outputs import StrPath

MAX_ANTENNAS = 2**16
MAX_PIXELS = 50_000_000
_KEYS = {
    "site": ("frequency", "bandwidth", "subcarrier_spacing", "height", "antennas", "floor_plan"),
    "array": ("location", "azimuth", "direction", "assignments", "spacingx", "spacingy"),
    "plan": ("image", "extent"),
}


class FloorPlan(NamedTuple):
    image: np.ndarray  # [rows, columns, 3] uint8, with north at the top
    extent: tuple[float, float, float, float]  # west, east, south and north, in metres


@dataclass(frozen=True, eq=False)
class SiteFile:
    xyz: np.ndarray  # [antennas, 3] metres
    groups: np.ndarray | None  # [antennas] the array of each; None if each stands alone
    facing: np.ndarray | None  # [arrays] radians
    frequency: float  # Hz, of the middle subcarrier
    bandwidth: float | None = None  # Hz, which the subcarriers fill
    subcarrier_spacing: float | None = None  # Hz, if they don't
    height: float | None = None
    plan: FloorPlan | None = None

    def frequencies(self, subcarriers: int) -> np.ndarray:
        spacing = self.subcarrier_spacing or (self.bandwidth or 0) / subcarriers
        if subcarriers > 1 and not spacing:
            raise UserError(
                f"the site needs a bandwidth or a subcarrier_spacing for {subcarriers} subcarriers"
            )
        return self.frequency + (np.arange(subcarriers) - subcarriers // 2) * spacing


def read_site(path: StrPath) -> SiteFile:
    path = Path(path)
    if not path.is_file():
        raise UserError(f"there is no site file {path}")
    limits.check_size(str(path), path.stat().st_size, limits.MAX_TEXT_BYTES)
    try:
        stored = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not valid JSON: {error}") from error
    site = _Entry(stored, str(path), "site")
    frequency = site.positive("frequency")
    if frequency is None or frequency < 1e7:
        raise UserError(f"{path} needs the carrier's frequency in Hz, as in 2.412e9")
    listed = site.get("antennas")
    if not isinstance(listed, list) or not listed:
        raise UserError(f"{path} needs antennas, a list with an entry for each array")
    arrays = [
        _array(_Entry(each, f"{path}, array {number + 1}", "array"), speed_of_light / frequency)
        for number, each in enumerate(listed)
    ]
    numbers = np.concatenate([each.numbers for each in arrays])
    if sorted(numbers) != list(range(len(numbers))):
        raise UserError(f"{path}: the assignments must name each antenna from 0 to {len(numbers) - 1} once")
    order, facing = np.argsort(numbers), np.array([each.facing for each in arrays])
    groups = np.arange(len(arrays)).repeat([len(each.numbers) for each in arrays])[order]
    alone, height = len(arrays) == len(numbers), site.numbers("height", ())
    bandwidth = site.positive("bandwidth")
    if bandwidth is not None and bandwidth < 1e4:
        raise UserError(f"{path} needs the bandwidth in Hz, as in 20e6")
    return SiteFile(
        np.concatenate([each.xyz for each in arrays])[order],
        None if alone else groups,
        None if alone or np.isnan(facing).any() else facing,
        frequency,
        bandwidth,
        site.positive("subcarrier_spacing"),
        None if height is None else float(height),
        None
        if site.get("floor_plan") is None
        else _plan(_Entry(site.get("floor_plan"), f"{path}, floor_plan", "plan"), path.parent),
    )


class _Entry:
    """A JSON object whose keys match in any case. Others are ignored, unless they look like a slip."""

    def __init__(self, stored: Any, where: str, kind: str) -> None:
        if not isinstance(stored, dict):
            raise UserError(f"{where} must be a JSON object, with keys such as {_KEYS[kind][0]}")
        self.where = where
        self._values = {
            key.strip().lower().replace("-", "_").replace(" ", "_"): value for key, value in stored.items()
        }
        missing = [key for key in _KEYS[kind] if key not in self._values]
        for key in self._values.keys() - set(_KEYS[kind]):
            if close := difflib.get_close_matches(key, missing, 1, cutoff=0.8):
                raise UserError(f"{where} has the key {key!r}: did you mean {close[0]!r}?")

    def get(self, key: str) -> Any:
        return self._values.get(key)

    def numbers(self, key: str, shape: tuple[int, ...] | None) -> np.ndarray | None:
        if self.get(key) is None:
            return None
        try:
            values = np.array(self.get(key), float)
        except (ValueError, TypeError, OverflowError):
            values = np.array(np.nan)
        if not np.isfinite(values).all() or shape not in (None, values.shape):
            wanted = "rows of numbers" if shape is None else f"{shape[0]} numbers" if shape else "a number"
            raise UserError(f"{self.where}: {key} must be {wanted} with no unit, not {self.get(key)!r:.60}")
        return values

    def positive(self, key: str) -> float | None:
        value = self.numbers(key, ())
        if value is not None and value <= 0:
            raise UserError(f"{self.where}: {key} must be above zero")
        return None if value is None else float(value)


class _Array(NamedTuple):
    numbers: np.ndarray
    xyz: np.ndarray
    facing: float  # NaN if it isn't given


def _array(entry: _Entry, wavelength: float) -> _Array:
    """Assignments are as seen from the front: rows from the top, and each from left to right."""
    location, grid = entry.numbers("location", (3,)), entry.numbers("assignments", None)
    if location is None or grid is None or grid.ndim > 2 or not 0 < grid.size <= MAX_ANTENNAS:
        raise UserError(f"{entry.where} needs a location, and assignments: rows of antenna numbers")
    grid, azimuth, ahead = np.atleast_2d(grid), entry.numbers("azimuth", ()), entry.numbers("direction", (3,))
    if azimuth is not None:
        ahead = np.array([np.cos(np.radians(azimuth)), np.sin(np.radians(azimuth)), 0])
    if ahead is None or not ahead[:2].any():
        if grid.size > 1:
            raise UserError(f"{entry.where} needs an azimuth in degrees, or a direction that isn't vertical")
        return _Array(grid.ravel(), location[None], np.nan)
    right = np.cross([0, 0, 1], ahead)
    right, down = (each / np.linalg.norm(each) for each in (right, np.cross(right, ahead)))
    row, column = (each - each.mean() for each in np.indices(grid.shape).reshape(2, -1, 1))
    across, apart = (entry.positive(key) or wavelength / 2 for key in ("spacingx", "spacingy"))
    xyz = location + column * across * right + row * apart * down
    return _Array(grid.ravel(), xyz, float(np.arctan2(ahead[1], ahead[0])))


def _plan(entry: _Entry, folder: Path) -> FloorPlan:
    from PIL import Image

    name, extent = entry.get("image"), entry.numbers("extent", (4,))
    if not isinstance(name, str) or extent is None or extent[0] >= extent[1] or extent[2] >= extent[3]:
        raise UserError(f"{entry.where} needs an image, and its extent in metres: [west, east, south, north]")
    try:
        with Image.open(folder / name, formats=("PNG", "JPEG")) as image:
            limits.check_size(name, image.width * image.height, MAX_PIXELS, "pixels")
            on_white = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    except (OSError, Image.DecompressionBombError) as error:
        raise UserError(f"{entry.where}: {name} can't be read as a PNG or JPEG image ({error})") from error
    return FloorPlan(np.asarray(on_white.convert("RGB")), tuple(extent.tolist()))
