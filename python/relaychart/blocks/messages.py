"""Python values to PMTs and back. Unlike pmt's own converters, these take numpy scalars and are quick."""

import math
from typing import Any

import numpy as np
import pmt

from relaychart.errors import UserError

Pmt = Any

_VECTORS = {
    np.dtype(dtype): [
        getattr(pmt, call.format(name)) for call in ("init_{}vector", "is_{}vector", "{}vector_elements")
    ]
    for name, dtype in [
        ("c32", np.complex64),
        ("u8", np.uint8),
        ("f32", np.float32),
        ("f64", np.float64),
        ("c64", np.complex128),
        ("s32", np.int32),
        ("s16", np.int16),
        ("s8", np.int8),
    ]
}


class BadMessage(ValueError):
    """Raised in a message handler to have the message counted and skipped."""


def to_pmt(value: Any) -> Pmt:
    """Dicts, sequences and scalars as usual; arrays are flattened, and bytes become a u8 vector."""
    if isinstance(value, pmt.pmt_base):
        return value
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return pmt.from_double(value)
    if isinstance(value, dict):
        result = pmt.make_dict()
        for key, item in value.items():
            result = pmt.dict_add(result, pmt.intern(key), to_pmt(item))
        return result
    if isinstance(value, bytes):
        value = np.frombuffer(value, np.uint8)
    if isinstance(value, np.ndarray):
        return _VECTORS[value.dtype][0](value.size, value.ravel().tolist())
    if isinstance(value, list | tuple):
        items = pmt.make_vector(len(value), pmt.PMT_NIL)  # `make_tuple` takes ten at most.
        for index, item in enumerate(value):
            pmt.vector_set(items, index, to_pmt(item))
        return pmt.to_tuple(items)
    return pmt.to_pmt(value)


def from_pmt(value: Pmt) -> Any:
    """The inverse of `to_pmt`. Arrays come back flat, and bytes as a uint8 array."""
    if pmt.is_uniform_vector(value):
        for dtype, (_, matches, elements) in _VECTORS.items():
            if matches(value):
                return np.array(elements(value), dtype)
    try:
        if pmt.is_dict(value) and not pmt.is_null(value):
            keys = pmt.dict_keys(value)
            names = [pmt.nth(i, keys) for i in range(pmt.length(keys))]
            return {str(name): from_pmt(pmt.dict_ref(value, name, pmt.PMT_NIL)) for name in names}
        return pmt.to_python(value)
    except (ValueError, TypeError, RuntimeError) as error:
        raise BadMessage(f"unreadable message: {error}") from error


def to_pdu(meta: dict[str, Any], data: np.ndarray | bytes) -> Pmt:
    return pmt.cons(to_pmt(meta), to_pmt(data))


def from_pdu(message: Pmt) -> tuple[Pmt, np.ndarray]:
    """A PDU's metadata, still a PMT dict (see `field`), and its vector."""
    if not (pmt.is_pair(message) and pmt.is_uniform_vector(pmt.cdr(message))):
        raise BadMessage("not a PDU")
    return pmt.car(message), from_pmt(pmt.cdr(message))


def field(meta: Pmt, key: str) -> Pmt | None:
    """One entry of a PMT dict, or None."""
    name = pmt.intern(key)
    if pmt.is_dict(meta) and pmt.dict_has_key(meta, name):
        return pmt.dict_ref(meta, name, pmt.PMT_NIL)
    return None


def to_time(seconds: float) -> Pmt:
    """A time as UHD's tags carry it: a tuple of whole and fractional seconds."""
    whole = math.floor(seconds)
    return to_time_tag((whole, seconds - whole))


def from_time(value: Pmt) -> float:
    """Seconds from UHD's tuple (tags) or pair (messages), or from a plain number."""
    try:
        time = pmt.to_python(value)
        return float(time[0] + time[1] if isinstance(time, tuple) else time)
    except (ValueError, TypeError, IndexError) as error:
        raise BadMessage(f"not a time: {value}") from error


def to_time_tag(time: tuple[int, float]) -> Pmt:
    return pmt.make_tuple(pmt.from_uint64(time[0]), pmt.from_double(time[1]))


def from_time_tag(value: Pmt) -> tuple[int, float]:
    """Whole and fractional seconds: one float is too coarse for samples on a clock that counts from 1970."""
    match pmt.to_python(value) if pmt.is_tuple(value) else None:
        case (int(whole), float(fraction)) if math.isfinite(fraction):
            return whole, fraction
    raise UserError(f"a time tag must be a tuple of whole and fractional seconds, not {value}")
