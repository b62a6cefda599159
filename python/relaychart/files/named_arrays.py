"""Finding the CSI, its times and its positions among a file's named arrays."""

import math
from typing import TYPE_CHECKING

import numpy as np

from relaychart.errors import UserError
from relaychart.files import limits
from relaychart.files.axes import has_parts, infer_layout, named_layout
from relaychart.files.csi import CsiFile
from relaychart.files.time_units import in_seconds
from relaychart.files.variables import Variable

if TYPE_CHECKING:
    from relaychart.files.readers import ReadOptions

_TIME_NAMES = ("t", "time", "times", "timestamp", "timestamps")
_POSITION_NAMES = ("pos", "position", "positions")
_SEGMENT_NAMES = ("segment", "segments")
_GROUP_NAMES = ("group", "groups")
_MASK_NAMES = ("valid_subcarriers",)
_TRANSMITTER_NAMES = ("transmitter", "transmitters", "tx_id", "mac")
_LISTED = 12  # variables named in one message


class _Finder:
    """Looks variables up by the last part of their name, in any case."""

    def __init__(self, file: str, variables: dict[str, Variable]) -> None:
        self.file, self.variables = file, variables

    def listing(self, names: list[str] | None = None) -> str:
        names = list(self.variables) if names is None else names
        shown = "; ".join(f"{name} {self.variables[name]}" for name in names[:_LISTED])
        return (shown or "no numeric array") + ("; ..." if len(names) > _LISTED else "")

    def called(self, usual: tuple[str, ...], folder: str = "") -> list[str]:
        """Those in the CSI's own `folder` of the file come before any others."""
        found = [name for name in self.variables if name.rpartition("/")[2].lower() in usual]
        return [name for name in found if name.rpartition("/")[0] == folder] or found

    def one(self, candidates: list[str], chosen: str | None = None, option: str | None = None) -> str | None:
        if chosen is not None:
            if chosen.lstrip("/") not in self.variables:
                raise UserError(
                    f"{self.file} has no variable {chosen!r} for {option}; it has {self.listing()}"
                )
            return chosen.lstrip("/")
        if len(candidates) > 1:
            remedy = f"choose one with {option}" if option else "keep only one"
            raise UserError(f"{self.file} is ambiguous, with {self.listing(candidates)}: {remedy}")
        return candidates[0] if candidates else None

    def csi(self, chosen: str | None) -> str:
        shaped = [name for name, v in self.variables.items() if v.dtype.kind == "c" or has_parts(v)]
        name = self.one(self.called(("csi",)) or shaped, chosen, "--csi-var")
        if name is None:
            raise UserError(
                f"{self.file} has no complex array, only {self.listing()}: name one with --csi-var"
            )
        return name

    def length(self, name: str | None) -> int | None:
        return None if name is None else math.prod(self.variables[name].shape)

    def is_vector(self, name: str, length: int) -> bool:
        variable = self.variables[name]
        return self.length(name) == length == max(variable.shape, default=1) and variable.dtype.kind != "c"

    def vector(self, name: str | None, length: int, each: str, dtype: type) -> np.ndarray | None:
        if name is None:
            return None
        if not self.is_vector(name, length):
            raise UserError(
                f"{self.file}: {self.listing([name])} should have one real value for each of {length} {each}"
            )
        values = self.variables[name].read(()).reshape(-1)
        if values.dtype.kind == "M":
            values = values - np.datetime64(0, "s")
        return values / np.timedelta64(1, "s") if values.dtype.kind == "m" else values.astype(dtype)

    def positions(self, name: str | None, rows: int) -> np.ndarray | None:
        if name is None:
            return None
        variable = self.variables[name]
        shape = [size for size in variable.shape if size != 1 or rows == 1][-2:]
        if variable.dtype.kind in "iuf" and self.length(name) == math.prod(shape):
            if shape in ([rows, 2], [rows, 3]):
                return variable.read(()).reshape(shape).astype(np.float64)
            if shape in ([2, rows], [3, rows]):
                return variable.read(()).reshape(shape).T.astype(np.float64)
        raise UserError(f"{self.file}: {self.listing([name])} should be [{rows}, 2] or [{rows}, 3] positions")


def _transmitters(
    file: str, variables: dict[str, Variable], folder: str, chosen: str | None, rows: int
) -> np.ndarray | None:
    """[rows] names, from text, from numbers, or from the six bytes of a MAC address."""
    find = _Finder(file, variables)
    candidates = [name for name in find.called(_TRANSMITTER_NAMES, folder) if rows in variables[name].shape]
    if (name := find.one(candidates, chosen, "--transmitter-var")) is None:
        return None
    values = np.squeeze(variables[name].read(()))
    if values.shape == (rows, 6) and values.dtype.kind in "iuf":
        addresses, which = np.unique(values.astype(np.uint8), axis=0, return_inverse=True)
        return np.array([address.tobytes().hex(":") for address in addresses])[which.ravel()]
    if values.size != rows or max(values.shape, default=1) != rows:
        raise UserError(f"{file}: {find.listing([name])} should name the transmitter of each of {rows} rows")
    names, which = np.unique(values, return_inverse=True)
    return np.array([_as_text(each) for each in names.tolist()])[which.ravel()]


def _as_text(name: str | bytes | float) -> str:
    if isinstance(name, float) and name.is_integer():
        name = int(name)
    return (name.decode(errors="replace") if isinstance(name, bytes) else str(name)).strip()


def from_variables(file: str, everything: dict[str, Variable], options: "ReadOptions") -> CsiFile:
    variables = {name: each for name, each in everything.items() if each.dtype.kind not in "SU"}
    find = _Finder(file, variables)
    csi = find.csi(options.csi_var)
    folder = csi.rpartition("/")[0]
    time = None
    if options.rate is None:
        time = find.one(find.called(_TIME_NAMES, folder), options.time_var, "--time-var")
    pos = find.one(find.called(_POSITION_NAMES, folder), options.pos_var, "--pos-var")
    segments, groups, mask = (
        find.one(find.called(names, folder)) for names in (_SEGMENT_NAMES, _GROUP_NAMES, _MASK_NAMES)
    )

    what = f"{csi} in {file}"
    if 0 in variables[csi].shape or not variables[csi].shape:
        raise UserError(f"{what} holds no CSI: it is {variables[csi]}")
    antennas, subcarriers = options.antennas or find.length(groups), options.subcarriers or find.length(mask)
    if options.axes:
        layout = named_layout(what, variables[csi], options.axes)
    else:
        witness = time or pos or next(iter(find.called(_TIME_NAMES, folder)), None)
        row_counts = {max(variables[witness].shape, default=1)} if witness else set()
        layout = infer_layout(what, variables[csi], row_counts, antennas, subcarriers)
    rows, antennas, subcarriers = shape = _unflattened(layout.shape, antennas, subcarriers)
    limits.check_csi_shape(what, shape)
    t = find.vector(time, rows, "rows", np.float64)
    untimed = [name for name, v in variables.items() if find.is_vector(name, rows) and v.dtype.kind != "b"]
    return CsiFile(
        file,
        shape,
        layout.read,
        t=None if t is None else in_seconds(t),
        pos=find.positions(pos, rows),
        segments=find.vector(segments, rows, "rows", np.int64),
        groups=find.vector(groups, antennas, "antennas", np.int64),
        mask=find.vector(mask, subcarriers, "subcarriers", bool),
        transmitters=_transmitters(file, everything, folder, options.transmitter_var, rows),
        time_hint=f", or name them with --time-var (it has {find.listing(untimed)})" if untimed else "",
    )


def _unflattened(
    shape: tuple[int, int, int], antennas: int | None, subcarriers: int | None
) -> tuple[int, int, int]:
    """Split rows that are flat vectors, antenna after antenna, if the sizes given allow it."""
    rows, found_antennas, values = shape
    if found_antennas == 1 and (antennas or subcarriers):
        antennas = antennas or values // (subcarriers or values)
        subcarriers = subcarriers or values // antennas
        if antennas * subcarriers == values:
            return rows, antennas, subcarriers
    return shape
