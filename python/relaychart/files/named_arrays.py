"""Finding the CSI, its times and its positions among a file's named arrays."""

from dataclasses import replace
from functools import partial

import numpy as np

from relaychart.errors import UserError
from relaychart.files import limits
from relaychart.files.axes import Layout, infer_layout, named_layout
from relaychart.files.csi import CsiFile, mac_addresses
from relaychart.files.finder import Finder
from relaychart.files.options import ReadOptions
from relaychart.files.table import METRES_IN
from relaychart.files.time_units import SECONDS_IN, UnknownUnit, in_seconds, unit_of
from relaychart.files.variables import Variable

_TIME_STEMS = ("t", "time", "times", "timestamp", "timestamps")
# With the unit that each name gives away. The last two are the Intel 5300's and the ESP32's.
_TIME_NAMES: dict[str, str | None] = dict.fromkeys(_TIME_STEMS)
_TIME_NAMES |= {f"{stem}_{unit}": unit for stem in _TIME_STEMS for unit in ("s", "ms", "us", "ns")}
_TIME_NAMES |= {"timestamp_low": "us", "local_timestamp": "us"}
_POSITION_NAMES = ("pos", "position", "positions", "rx_pos")
_SEGMENT_NAMES = ("segment", "segments")
_GROUP_NAMES = ("group", "groups")
_MASK_NAMES = ("valid_subcarriers",)
_TRANSMITTER_NAMES = ("transmitter", "transmitters", "tx_id", "mac")


def from_variables(file: str, variables: dict[str, Variable], options: ReadOptions) -> CsiFile:
    find = Finder(file, variables)
    name = find.csi(options.csi_var)
    what, csi = f"{name} in {file}", find.variables[name]
    if not (csi.size and csi.shape):
        raise UserError(f"{what} holds no CSI: it is {csi}")
    layout = _layout(find, what, csi, options)
    rows, antennas, subcarriers = shape = layout.shape
    limits.check_csi_shape(what, shape)
    source = CsiFile(
        file,
        shape,
        layout.read,
        pos=_positions(find, rows, options.pos_var),
        segments=_labels(find, _SEGMENT_NAMES, rows, "rows"),
        groups=_labels(find, _GROUP_NAMES, antennas, "antennas"),
        mask=None if (mask := _labels(find, _MASK_NAMES, subcarriers, "subcarriers")) is None else mask != 0,
        transmitters=_transmitters(find, rows, options.transmitter_var),
    )
    source = _with_times(source, find, options) if options.rate is None else source
    return replace(source, notes=tuple(filter(None, [csi.note, layout.doubt(what), *find.notes])))


def _layout(find: Finder, what: str, csi: Variable, options: ReadOptions) -> Layout:
    """Other variables have a say only where the CSI's shape leaves doubt, since they may be strays."""

    def lengths(usual: tuple[str, ...], chosen: str | None = None) -> set[int]:
        names = [chosen.lstrip("/")] if chosen else find.called(usual)
        return {max(find.variables[name].shape, default=0) for name in names if name in find.variables} - {
            0,
            1,
        }

    told = options.antennas, options.subcarriers
    hinted = (
        options.antennas or min(lengths(_GROUP_NAMES), default=None),
        options.subcarriers or min(lengths(_MASK_NAMES), default=None),
    )
    if options.axes:
        return named_layout(what, csi, options.axes).unflattened(*hinted)
    clocks = [options.time_var.lstrip("/")] if options.time_var else find.called(tuple(_TIME_NAMES))
    times = {find.variables[name].size for name in clocks if name in find.variables} & set(csi.shape) - {1}
    try:
        return infer_layout(what, csi, times, *told)
    except UserError:
        return infer_layout(
            what, csi, times or lengths(_POSITION_NAMES, options.pos_var) & set(csi.shape), *hinted
        )


def _is_vector(length: int, kinds: str, variable: Variable) -> bool:
    return variable.size == length == max(variable.shape, default=1) and variable.dtype.kind in kinds


def _labels(find: Finder, usual: tuple[str, ...], length: int, each: str) -> np.ndarray | None:
    def fits(variable: Variable) -> bool:
        return _is_vector(length, "biuf", variable) and not (variable.read(()).astype(float) % 1).any()

    name = find.fitting(usual, fits, f"have a whole number for each of {length} {each}", None, "")
    return None if name is None else find.variables[name].read(()).ravel().astype(np.int64)


def _with_times(source: CsiFile, find: Finder, options: ReadOptions) -> CsiFile:
    rows = len(source)

    def fits(variable: Variable) -> bool:
        in_chunks = variable.size == rows and bool(variable.note)  # as a logger appended them
        return variable.dtype.kind in "iufmM" and (in_chunks or _is_vector(rows, "iufmM", variable))

    needs = f"have one real value for each of {rows} rows"
    if (name := find.fitting(tuple(_TIME_NAMES), fits, needs, options.time_var, "--time-var")) is None:
        untimed = [name for name, each in find.variables.items() if fits(each)]
        hint = f", or name them with --time-var (it has {find.listing(untimed)})" * bool(untimed)
        return replace(source, time_hint=hint)
    variable = find.variables[name]
    t = variable.read(()).ravel()
    if t.dtype.kind in "mM":
        return replace(
            source, t=(t - np.datetime64(0, "s") if t.dtype.kind == "M" else t) / np.timedelta64(1, "s")
        )
    stated = variable.unit.lower().partition(" since")[0].strip()
    unit = options.time_unit or (
        stated if stated in SECONDS_IN else _TIME_NAMES.get(name.rpartition("/")[2].lower())
    )
    try:
        if not unit and (unit := unit_of(t)) != "s":
            find.notes.append(f"{find.file}: {name} can't be in seconds, and is read in {unit}")
    except UnknownUnit as doubt:
        return replace(source, time_hint=f", or --time-unit: in {name}, {doubt}")
    return replace(source, t=in_seconds(t, unit))


def _positions(find: Finder, rows: int, chosen: str | None) -> np.ndarray | None:
    def shape_of(variable: Variable) -> list[int]:
        return [size for size in variable.shape if size != 1 or rows == 1]

    def fits(variable: Variable) -> bool:
        return variable.dtype.kind in "iuf" and shape_of(variable) in (
            [rows, 2],
            [rows, 3],
            [2, rows],
            [3, rows],
        )

    name = find.fitting(
        _POSITION_NAMES, fits, f"be [{rows}, 2] or [{rows}, 3] positions", chosen, "--pos-var"
    )
    if name is None:
        return None
    variable = find.variables[name]
    if (unit := variable.unit.lower().strip()) not in METRES_IN:
        find.notes.append(f"{find.file}: {name} is not used, as it is in {variable.unit!r} and not in metres")
        return None
    values = variable.read(()).reshape(shape_of(variable)).astype(np.float64) * METRES_IN[unit]
    return values if len(values) == rows else values.T


def _transmitters(find: Finder, rows: int, chosen: str | None) -> np.ndarray | None:
    """[rows] names, from text, from numbers, or from the six bytes of a MAC address."""

    def is_addresses(variable: Variable) -> bool:
        return [size for size in variable.shape if size != 1] == [rows, 6] and variable.dtype.kind in "iuf"

    is_names = partial(_is_vector, rows, "biufSU")
    needs = f"name the transmitter of each of {rows} rows"
    name = find.fitting(
        _TRANSMITTER_NAMES, lambda v: is_names(v) or is_addresses(v), needs, chosen, "--transmitter-var"
    )
    if name is None:
        return None
    values = find.variables[name].read(())
    if is_addresses(find.variables[name]):
        addresses, which = np.unique(values.reshape(rows, 6).astype(np.uint8), axis=0, return_inverse=True)
        return mac_addresses(addresses)[which.ravel()]
    names, which = np.unique(values, return_inverse=True)
    return np.array([_as_text(each) for each in names.tolist()])[which.ravel()]


def _as_text(name: str | bytes | float) -> str:
    if isinstance(name, float) and name.is_integer():
        name = int(name)
    return (name.decode(errors="replace") if isinstance(name, bytes) else str(name)).strip()
