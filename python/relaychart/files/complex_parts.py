"""Complex CSI that a file holds as two real arrays."""

import re
from collections.abc import Callable
from functools import partial

import numpy as np

from relaychart.files.variables import Index, Variable

_Combine = Callable[[np.ndarray, np.ndarray], np.ndarray]
# The last word or the first of a name, as in csi_real, RealCSI, H_re or run/I; and that of its other half.
_CARTESIAN = {"real": ("imag", "imaginary", "img"), "re": ("im",), "r": ("i",), "i": ("q",)}
_POLAR: dict[str, tuple[str, ...]] = dict.fromkeys(
    ("amp", "amplitude", "abs", "mag", "magnitude"), ("phase", "pha", "angle", "arg")
)


def with_halves_joined(variables: dict[str, Variable]) -> tuple[dict[str, Variable], dict[str, str]]:
    """Each pair becomes one variable, named first+second. Also gives that name for each half."""
    real = {
        name.lower(): name for name, each in variables.items() if each.dtype.kind in "iuf" and each.size > 1
    }
    found, owners = dict(variables), dict[str, str]()
    for lower, name in real.items():
        for words, combine in ((_CARTESIAN, _cartesian), (_POLAR, _polar)):
            other = next((real[each] for each in _other_halves(lower, words) if each in real), None)
            if (
                other is None
                or variables[other].shape != variables[name].shape
                or {name, other} & owners.keys()
            ):
                continue
            if combine is _polar and not _is_polar(variables[name], variables[other]):
                continue
            first, second = found.pop(name), found.pop(other)
            owners[name] = owners[other] = f"{name}+{other.rpartition('/')[2]}"
            found[owners[name]] = Variable(
                first.shape, np.dtype(np.complex64), partial(_read, combine, first, second)
            )
    return found, owners


def _other_halves(name: str, words: dict[str, tuple[str, ...]]) -> list[str]:
    places = (rf"(?<![^/]){word}|{word}$" for word in words)
    return [
        name[: found.start()] + other + name[found.end() :]
        for pattern, others in zip(places, words.values(), strict=True)
        for found in re.finditer(pattern, name)
        for other in others
    ]


def _is_polar(amplitude: Variable, phase: Variable) -> bool:
    """Not decibels, and not degrees."""
    return not ((amplitude.sample() < 0).any() or (np.abs(phase.sample()) > 2 * np.pi + 1e-3).any())


def _read(combine: _Combine, first: Variable, second: Variable, index: Index) -> np.ndarray:
    return combine(first.read(index), second.read(index))


def _cartesian(real: np.ndarray, imaginary: np.ndarray) -> np.ndarray:
    return real + np.complex64(1j) * imaginary


def _polar(amplitude: np.ndarray, phase: np.ndarray) -> np.ndarray:
    return amplitude * np.exp(1j * phase)
