"""Writing files without losing what was there."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from relaychart.errors import UserError

StrPath = str | os.PathLike[str]
EXISTING_CHOICES = ("refuse", "resume", "overwrite")


def claim(path: StrPath, existing: str = "refuse") -> bool:
    """Check, before any work is done, that `path` may be written. Nothing is changed.

    `existing` says what a file that is already there is for: "refuse", "resume" or "overwrite".
    Returns True if there is a file to resume.
    """
    if existing not in EXISTING_CHOICES:
        raise UserError(f"existing must be one of {', '.join(EXISTING_CHOICES)}, not {existing!r}")
    target = _target(path)
    found = target.exists()
    if found and existing == "refuse":
        raise UserError(f"{path} already exists: choose another name, or ask to resume or overwrite it")
    if found and not os.access(target, os.W_OK):
        raise UserError(f"cannot write {path}: the file is read-only")
    if not target.parent.is_dir():
        raise UserError(f"cannot write {path}: there is no folder {target.parent}")
    # Only a real write finds read-only mounts, quotas and full disks.
    probe = _scratch_beside(target)
    try:
        with probe.open("xb") as file:
            try:
                file.write(b"\0")
            finally:
                probe.unlink()
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from error
    return found and existing == "resume"


@contextmanager
def atomic_write(path: StrPath) -> Iterator[BinaryIO]:
    """Yield a binary file that replaces `path` once it is whole and on the disk.

    After an exception, a kill or a power cut, `path` holds either all of the old or all of the new.
    """
    target = _target(path)
    scratch = _scratch_beside(target)
    with naming_failures(path):
        file = scratch.open("xb")
        try:
            with file:
                if target.exists():
                    shutil.copymode(target, scratch)
                yield file
                file.flush()
                os.fsync(file.fileno())
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)


@contextmanager
def naming_failures(path: StrPath) -> Iterator[None]:
    """Make an OSError name `path`: a failed write names no file, and a scratch name means nothing."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error


def _target(path: StrPath) -> Path:
    """The file behind any links. Renaming over a link or a device would destroy it."""
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        kind = "a folder" if target.is_dir() else "not a regular file"
        raise UserError(f"cannot write {os.fspath(path) or repr('')}: it is {kind}")
    return target


def _scratch_beside(target: Path) -> Path:
    return target.with_name(f".{target.name[:40]}.{secrets.token_hex(4)}.partial")
