"""A file or a pipe that is being sent: one version of it, which can be read again from its start."""

import os
import select
import stat
import tempfile
import weakref
from contextlib import ExitStack

from relaychart.errors import UserError
from relaychart.files.outputs import StrPath

CHUNK_BYTES = 1 << 14
SNAPSHOT_BYTES = 1 << 26  # of a file are copied at once: hours of air time, and a moment's work


class OutgoingFile:
    """Keeps what it has read from `path` in a temporary file, and never waits for a pipe.

    A file of up to SNAPSHOT_BYTES is sent as it is now, whatever becomes of it. A larger one is read as it is
    sent, and refused if it changes.
    """

    def __init__(self, path: StrPath) -> None:
        self._path = path
        with ExitStack() as files:
            self._source = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
            files.callback(os.close, self._source)
            self._copy = files.enter_context(tempfile.TemporaryFile())
            weakref.finalize(self, files.pop_all().close)
        self._readable = select.poll()
        self._readable.register(self._source, select.POLLIN)
        self.is_stream = not stat.S_ISREG(os.fstat(self._source).st_mode)
        self._version = self._present_version()
        self._size, self._ended = 0, False
        while not (self.is_stream or self._ended or self._size > SNAPSHOT_BYTES):
            self._copy_more()

    def read(self, offset: int, size: int) -> bytes | None:
        """Up to `size` bytes at `offset`: empty at the end, and None if a pipe has nothing more yet."""
        if offset == self._size and not self._ended:
            self._copy_more()
        self._copy.seek(offset)
        return self._copy.read(size) or (b"" if self._ended else None)

    def _copy_more(self) -> None:
        # Reading a named pipe that has had no writer yet would look like its end.
        if not self._readable.poll(0):
            return
        chunk = os.read(self._source, CHUNK_BYTES)
        if not self.is_stream and self._present_version() != self._version:
            raise UserError(f"{self._path} changed while it was being read: send it once it is complete")
        self._copy.seek(self._size)
        self._size += self._copy.write(chunk)
        self._ended = not chunk

    def _present_version(self) -> tuple[int, int]:
        status = os.fstat(self._source)
        return status.st_size, status.st_mtime_ns
