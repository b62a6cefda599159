"""Writing files without losing what was there."""

import fcntl
import itertools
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


class Output(os.PathLike[str]):
    """A path that one job has claimed, to hand to whatever saves through `atomic_write`.

    Unless `existing` is "overwrite", a save replaces only what the job resumed or saved there itself, and
    with `once` not even that. Whatever else has come to be there stays, and the save goes beside it.
    """

    def __init__(self, path: StrPath, existing: str = "refuse", once: bool = False) -> None:
        self._path, self._overwrites, self._once = os.fspath(path), existing == "overwrite", once
        self.resumes = claim(path, existing)
        self._own = _identity(Path(path)) if self.resumes else None

    def __fspath__(self) -> str:
        return self._path

    def __str__(self) -> str:
        return self._path

    def take(self, scratch: Path, target: Path) -> None:
        """Rename the finished file `scratch` to `target`, or else to a free name, and raise."""
        with _locked(target.parent):  # so that of two jobs, the second sees the first one's file
            if self._overwrites or _identity(target) in (None, self._own):
                scratch.replace(target)
                self._own = None if self._once else _identity(target)
                return
            spares = (target.with_stem(f"{target.stem}.{number}") for number in itertools.count(1))
            spare = next(name for name in spares if not os.path.lexists(name))
            scratch.replace(spare)
        raise UserError(
            f"{self} was written after this job began, and is not replaced: the new file is {spare} instead"
        )


@contextmanager
def atomic_write(path: StrPath) -> Iterator[BinaryIO]:
    """Yield a binary file that replaces `path`, as far as an `Output` allows, once it is on the disk.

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
            if isinstance(path, Output):
                path.take(scratch, target)
            else:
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


def _identity(target: Path) -> tuple[int, int, int] | None:
    """Differs whenever the file has been replaced or written to. None if there is no file."""
    try:
        status = target.stat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _scratch_beside(target: Path) -> Path:
    return target.with_name(f".{target.name[:40]}.{secrets.token_hex(4)}.partial")
