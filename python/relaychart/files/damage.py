"""A parser's failure on a damaged file, as one line that names the file."""

import faulthandler
import os
import pickle
import signal
import struct
import tarfile
import tokenize
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from relaychart.errors import UserError

_Result = TypeVar("_Result")
# What the libraries raise on bytes that they can't make sense of.
_DAMAGE: tuple[type[Exception], ...] = (
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    struct.error,
    tokenize.TokenError,
    ArithmeticError,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
)


@contextmanager
def refusing_damage(name: str, expected: str, *others: type[Exception]) -> Iterator[None]:
    """`expected` says what the file should have been, and `others` are a library's own errors."""
    try:
        yield
    except UserError:
        raise
    except MemoryError as error:
        raise UserError(f"there is not enough memory to load {name}") from error
    except _DAMAGE + others as error:
        cause = str(error).partition("\n")[0]
        raise UserError(f"{name} is truncated, damaged or not {expected} ({cause})") from error


def in_a_child(name: str, expected: str, parse: Callable[[], _Result]) -> _Result:
    """`parse()` in a process of its own, for a compiled parser that can crash on a damaged file."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            os.close(reading)
            faulthandler.disable()
            with os.fdopen(writing, "wb") as pipe:
                pickle.dump(_outcome(name, expected, parse), pipe, pickle.HIGHEST_PROTOCOL)
        finally:
            os._exit(0)
    os.close(writing)
    try:
        with os.fdopen(reading, "rb") as pipe:
            outcome = pickle.load(pipe)
    except (EOFError, pickle.UnpicklingError):
        outcome = UserError(f"{name} is truncated, damaged or not {expected} (its parser crashed)")
    finally:
        with suppress(OSError):
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
    if isinstance(outcome, UserError):
        raise outcome
    return outcome


def _outcome(name: str, expected: str, parse: Callable[[], _Result]) -> _Result | UserError:
    try:
        with refusing_damage(name, expected, Exception):
            return parse()
    except UserError as error:
        return UserError(str(error))
