"""Which axis of a stored array is time, antenna, subcarrier, or the real and imaginary parts."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from relaychart.errors import UserError
from relaychart.files.variables import Variable

TIME, ANTENNA, SUBCARRIER, PARTS = ROLES = ("time", "antenna", "subcarrier", "parts")
_USUAL = (TIME, ANTENNA, SUBCARRIER)
_FEW = 4  # an axis this short is more likely a WiFi card's antennas than its subcarriers


@dataclass(frozen=True)
class Layout:
    """A role for each axis of `variable`. Antenna axes merge, as do subcarrier axes, in C order."""

    variable: Variable
    roles: tuple[str, ...]

    @property
    def shape(self) -> tuple[int, int, int]:
        rows, antennas, subcarriers = (
            math.prod(
                size for size, role in zip(self.variable.shape, self.roles, strict=True) if role == wanted
            )
            for wanted in _USUAL
        )
        return rows, antennas, subcarriers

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
    roles = [role for word in words for role in ROLES if f"{role}s".startswith(word)]
    if len(roles) != len(words) or roles.count(TIME) != 1 or roles.count(PARTS) > 1:
        raise UserError(f"--axes takes {', '.join(ROLES)}, with time exactly once, not {axes!r}")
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


def has_parts(variable: Variable) -> bool:
    """Whether the last axis holds real and imaginary parts. [N, 2] is taken for positions."""
    return variable.dtype.kind in "if" and len(variable.shape) > 2 and variable.shape[-1] == 2


def infer_layout(
    what: str, variable: Variable, row_counts: set[int], antennas: int | None, subcarriers: int | None
) -> Layout:
    """The layout that the evidence leaves, or a UserError that says what would settle it.

    The evidence is the lengths of the file's times or positions (`row_counts`, which may be empty), and
    the numbers of antennas and subcarriers where a model, an option or another variable gives them.
    """
    parts = (PARTS,) if has_parts(variable) else ()
    if not parts and variable.dtype.kind != "c":
        raise UserError(
            f"{what} is {variable}: neither complex nor with a last axis of real and imaginary parts. "
            "Name its axes with --axes, as in --axes time,parts,antenna,subcarrier"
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
            bool(row_counts) or len(sizes) == 6 or rows == max(sizes) or bool(antennas and subcarriers)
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
        return Layout(variable, (*[TIME, SUBCARRIER][: len(sizes)], *parts))  # flat vectors

    def implausibility(order: tuple[str, ...]) -> tuple[int, int, int]:
        rows, antennas, subcarriers = layouts[order].shape
        return -len(set(order)), -rows, order.count(SUBCARRIER) * (1 + (antennas > subcarriers))

    examples = " or ".join(f"--axes {','.join(o)}" for o in sorted(fitting, key=implausibility)[:2])
    flat = ", or give --antennas if each row is one flat vector" if len(long_axes) <= 2 else ""
    raise UserError(
        f"{what} is {variable}, and its axis order is ambiguous: "
        f"name the axes longer than one, as in {examples or '--axes time,antenna,subcarrier'}{flat}"
    )


def _conventional_roles(sizes: tuple[int, ...], long_axes: list[int]) -> list[str] | None:
    if len(sizes) == 6:  # Sionna: [rx, rx antenna, tx, tx antenna, time, frequency]
        moving = [axis for axis in (0, 2, 4) if sizes[axis] > 1] or [4]
        roles = [TIME if axis in moving else ANTENNA for axis in range(5)] + [SUBCARRIER]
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
