"""Which axis of a stored array is time, antenna, subcarrier, or the real and imaginary parts."""

import itertools
import math
from dataclasses import dataclass, replace

import numpy as np

from relaychart.errors import UserError
from relaychart.files.variables import Index, Variable

TIME, ANTENNA, SUBCARRIER, PARTS = ROLES = ("time", "antenna", "subcarrier", "parts")
PAIRS = "pairs"  # subcarriers, with the real and the imaginary part of each in turn
_USUAL = (TIME, ANTENNA, SUBCARRIER)
_FLAT: dict[int, list[tuple[str, ...]]] = {1: [(TIME,)], 2: [(TIME, SUBCARRIER), (SUBCARRIER, TIME)]}
# The axes along which a simulator may move, by its number of axes; and that of the subcarriers.
_SIMULATORS = {
    5: ((4, 0), 3),  # DeepMIMO 4: user, rx antenna, tx antenna, subcarrier, time
    6: ((4, 0, 2), 5),  # Sionna RT: rx, rx antenna, tx, tx antenna, time, frequency
    7: ((5, 0, 1, 3), 6),  # Sionna's OFDM channel: a batch of those
}
_OF_ONE_SIGN = 0.25  # I and Q are as often negative as positive, so neither sign is rarer than this.
_FEW = 4  # an axis this short is more likely a WiFi card's antennas than its subcarriers


@dataclass(frozen=True)
class Layout:
    """A role for each axis of `variable`. Antenna axes merge, as do subcarrier axes, in C order."""

    variable: Variable
    roles: tuple[str, ...]
    split: int = 1  # into how many antennas the subcarriers fall, if each row is one flat vector

    @property
    def shape(self) -> tuple[int, int, int]:
        rows, antennas, subcarriers = (
            math.prod(
                size for size, role in zip(self.variable.shape, self.roles, strict=True) if role == wanted
            )
            for wanted in _USUAL
        )
        return rows, antennas * self.split, subcarriers // self.split

    def unflattened(self, antennas: int | None, subcarriers: int | None) -> "Layout":
        """With flat vectors split antenna after antenna, if the sizes given allow it."""
        _, found_antennas, values = self.shape
        antennas = antennas or values // (subcarriers or values)
        fits = found_antennas == 1 and antennas and antennas * (subcarriers or values // antennas) == values
        return replace(self, split=antennas) if fits else self

    def doubt(self, what: str) -> str:
        """Real values are amplitudes, as far as a chart can tell. Those that can't be are refused."""
        if self.variable.dtype.kind == "c" or PARTS in self.roles:
            return ""
        values = self.variable.sample()
        if not _has_both_signs(self.variable):
            decibels = "; if they are in dB, convert them" * bool((values < 0).any())
            return f"{what} is real, so it is read as amplitudes with no phase{decibels}"
        remedy = f"if they are interleaved real and imaginary parts, call that axis {PAIRS} in --axes"
        if values.dtype.kind == "i":
            raise UserError(f"{what} is real, with both signs, so its values are no amplitudes: {remedy}")
        return f"{what} is real, with both signs, so it has no phase or lacks its imaginary part; {remedy}"

    def read(self, start: int, stop: int) -> np.ndarray:
        """Rows start to stop, as complex [rows, antennas, subcarriers]."""
        values = self.variable.read(
            tuple(slice(start, stop) if r == TIME else slice(None) for r in self.roles)
        )
        values = values.transpose(np.argsort([ROLES.index(role) for role in self.roles], kind="stable"))
        if PARTS in self.roles:
            values = values[..., 0] + np.complex64(1j) * values[..., 1]
        return values.reshape(-1, *self.shape[1:])


def named_layout(what: str, variable: Variable, axes: str) -> Layout:
    """The layout that `axes` spells out, as in "antenna,subcarrier,time" or "a,s,t".

    Axes of length one may be left out, and so may a last axis of real and imaginary parts.
    """
    words = axes.lower().replace(",", " ").split()
    if words[-1:] == [PAIRS]:
        return named_layout(what, _paired(what, variable), ",".join([*words[:-1], SUBCARRIER]))
    roles = [role for word in words for role in ROLES if f"{role}s".startswith(word)]
    if len(roles) != len(words) or roles.count(TIME) != 1 or roles.count(PARTS) > 1:
        raise UserError(
            f"--axes takes {', '.join(ROLES)}, with time exactly once, and {PAIRS} last; not {axes!r}"
        )
    long_axes = [axis for axis, size in enumerate(variable.shape) if size != 1]
    if has_parts(variable) and PARTS not in roles and len(roles) != len(variable.shape):
        roles.append(PARTS)
    if len(roles) != len(variable.shape):
        if len(roles) != len(long_axes):
            raise UserError(f"{what} is {variable}, but --axes names {len(words)} axes")
        roles = _spread(roles, long_axes, len(variable.shape))
    if PARTS in roles and (variable.shape[roles.index(PARTS)] != 2 or variable.dtype.kind == "c"):
        raise UserError(f"{what} is {variable}, but an axis of parts must be real and of length 2")
    return Layout(variable, tuple(roles))


def _has_both_signs(variable: Variable) -> bool:
    """As I and Q have, and neither amplitudes nor levels in dBm."""
    values = variable.sample()
    return bool(min(np.sum(values < 0), np.sum(values > 0)) > _OF_ONE_SIGN * np.count_nonzero(values))


def _paired(what: str, variable: Variable) -> Variable:
    """Complex values from the real and imaginary parts that take turns along the last axis."""
    if variable.dtype.kind not in "if" or variable.shape[-1] % 2:
        raise UserError(f"{what} is {variable}, but an axis of {PAIRS} must be real and of even length")

    def read(index: Index) -> np.ndarray:
        index = index + (slice(None),) * (len(variable.shape) - len(index))
        parts = variable.read((*index[:-1], slice(None)))
        return (parts[..., ::2] + np.complex64(1j) * parts[..., 1::2])[..., index[-1]]

    return Variable((*variable.shape[:-1], variable.shape[-1] // 2), np.dtype(np.complex64), read)


def has_parts(variable: Variable) -> bool:
    """Whether the last axis holds real and imaginary parts. [N, 2] is taken for positions.

    Values that are all positive are the amplitudes of two antennas, or amplitudes and phases.
    """
    if not (
        variable.dtype.kind in "if" and len(variable.shape) > 2 and variable.shape[-1] == 2 and variable.size
    ):
        return False
    first, second = np.moveaxis(variable.sample(), -1, 0)
    return bool((first < 0).any() or not (first > 0).any() or not second.any())


def infer_layout(
    what: str, variable: Variable, row_counts: set[int], antennas: int | None, subcarriers: int | None
) -> Layout:
    """The layout that the evidence leaves, or a UserError that says what would settle it.

    The evidence is the lengths of the file's times or positions (`row_counts`, which may be empty), and
    the numbers of antennas and subcarriers where a model, an option or another variable gives them.
    """
    parts = (PARTS,) if has_parts(variable) else ()
    if not parts and variable.dtype.kind != "c":
        twice = subcarriers and variable.shape[-1] in (2 * subcarriers, 2 * subcarriers * (antennas or 1))
        if twice and _has_both_signs(variable):
            return infer_layout(what, _paired(what, variable), row_counts, antennas, subcarriers)
        raise UserError(
            f"{what} is {variable}: neither complex nor with a last axis of real and imaginary parts. Name "
            f"its axes with --axes: time,antenna,subcarrier for amplitudes, time,{PAIRS} for interleaved "
            "parts, or as in time,parts,antenna,subcarrier"
        )
    sizes = variable.shape[: len(variable.shape) - len(parts)]
    long_axes = [axis for axis, size in enumerate(sizes) if size != 1]

    def fits(layout: Layout) -> bool:
        rows, found_antennas, found_subcarriers = layout.shape
        if row_counts and rows not in row_counts:
            return False
        return antennas in (None, found_antennas) and subcarriers in (None, found_subcarriers)

    if roles := _conventional_roles(sizes, long_axes):
        usual = Layout(variable, (*roles, *parts))
        rows, usual_antennas, usual_subcarriers = usual.shape
        rows_sure = (
            bool(row_counts) or len(sizes) >= 6 or rows == max(sizes) or bool(antennas and subcarriers)
        )
        order_sure = not 1 < usual_subcarriers <= _FEW < usual_antennas or bool(antennas or subcarriers)
        if fits(usual) and rows_sure and order_sure:
            return usual
    orders = itertools.product(_USUAL, repeat=len(long_axes)) if len(long_axes) <= 6 else ()
    possible = [order for order in orders if order.count(TIME) == 1]
    layouts = {
        order: Layout(variable, (*_spread(order, long_axes, len(sizes)), *parts)) for order in possible
    }
    fitting = [order for order in possible if fits(layouts[order])]
    if len(fitting) == 1:
        return layouts[fitting[0]]
    if not fitting and roles:
        return usual  # the caller says which size is wrong
    if len(long_axes) <= 2 and (antennas or subcarriers) and len(sizes) <= 2:
        # Flat vectors, with a row for each packet or, as MATLAB users have them, a column.
        flat = [Layout(variable, (*order, *parts)) for order in _FLAT[len(sizes)]]
        flat = [layout.unflattened(antennas, subcarriers) for layout in flat]
        told = bool(row_counts or (antennas and subcarriers))
        return next((layout for layout in flat if told and fits(layout)), flat[0])

    def implausibility(order: tuple[str, ...]) -> tuple[int, int, int]:
        rows, antennas, subcarriers = layouts[order].shape
        return -len(set(order)), -rows, order.count(SUBCARRIER) * (1 + (antennas > subcarriers))

    examples = " or ".join(f"--axes {','.join(o)}" for o in sorted(fitting, key=implausibility)[:2])
    advice = ", or give --antennas if each row is one flat vector" if len(long_axes) <= 2 else ""
    raise UserError(
        f"{what} is {variable}, and its axis order is ambiguous: "
        f"name the axes longer than one, as in {examples or '--axes time,antenna,subcarrier'}{advice}"
    )


def _conventional_roles(sizes: tuple[int, ...], long_axes: list[int]) -> list[str] | None:
    if len(sizes) in _SIMULATORS:
        may_move, frequency = _SIMULATORS[len(sizes)]
        moving = [axis for axis in may_move if sizes[axis] > 1] or [may_move[0]]
        roles = [
            TIME if axis in moving else SUBCARRIER if axis == frequency else ANTENNA
            for axis in range(len(sizes))
        ]
        return roles if len(moving) == 1 else None
    if len(sizes) == 3:
        return list(_USUAL)
    if len(long_axes) == 3:
        return _spread(_USUAL, long_axes, len(sizes))
    if len(sizes) == 4:  # DeepMIMO: [user, rx antenna, tx antenna, subcarrier]
        return [TIME, ANTENNA, ANTENNA, SUBCARRIER]
    return None


def _spread(roles: tuple[str, ...] | list[str], long_axes: list[int], count: int) -> list[str]:
    """Roles for all `count` axes. One of length one can merge into the antennas unnoticed."""
    by_axis = dict(zip(long_axes, roles, strict=True))
    return [by_axis.get(axis, ANTENNA) for axis in range(count)]
