"""One file and any number of PDUs each way, as records in the reliable byte stream."""

import hashlib
import os
import struct
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from relaychart.errors import UserError
from relaychart.files.outgoing import OutgoingFile
from relaychart.files.outputs import Output, StrPath, atomic_write
from relaychart.link.transport.arq import Arq

MAX_PDU_BYTES = 1 << 20
MAX_QUEUED_BYTES = 1 << 26  # half an hour of air time or more at 250 kBd
_IDLE_BYTES = 256
# A PDU waits for the chunk that is being sent, and each chunk costs a record's header. This is 0.1 s at a low
# rate, and 0.5 %.
_CHUNK_BYTES = 1024
_PDU_OVERHEAD = 64  # what a queued PDU costs beyond its bytes
_RECORD = struct.Struct("<BI")  # kind, length
# A stream opens with OFFER or NO_FILE. After an OFFER come the file's CHUNKs, and its SHA-256 in END.
_NO_FILE, _OFFER, _CHUNK, _END, _PDU = range(5)


class Transfer:
    """Sends the file at `send_path`, if any, and saves the peer's at `receive_path`.

    That name appears only once the file is whole and its SHA-256 is right. With no `receive_path`, the
    peer's file goes to `on_pdu` in pieces. When either end restarts, both files start again. One that has
    been saved is then replaced only with `overwrite`.
    """

    def __init__(
        self,
        rng: np.random.Generator,
        send_path: StrPath = "",
        receive_path: StrPath = "",
        overwrite: bool = False,
    ) -> None:
        if send_path and (Path(send_path).is_dir() or not os.access(send_path, os.R_OK)):
            cause = "it is not a readable file" if Path(send_path).exists() else "there is no such file"
            raise UserError(f"cannot send {send_path}: {cause}")
        existing = "overwrite" if overwrite else "refuse"
        self._output = Output(receive_path, existing, once=True) if receive_path else None
        self._saved_digest = b""
        self._outgoing_file: OutgoingFile | None = None
        self.send_path, self.receive_path = send_path, receive_path
        self.on_pdu: Callable[[bytes], None] = lambda pdu: None
        self._rng = rng
        self._pdus: deque[bytes] = deque()
        self._queued_bytes = 0
        self._unconfirmed: deque[tuple[int, int, bytes]] = deque()  # end in the stream, kind, content
        self._saver: Generator[None, bytes | None, None] | None = None
        self.restart()

    def close(self) -> None:
        """Drop a file that is only partly received."""
        if self._saver:
            self._saver.close()

    def restart(self) -> None:
        """Begin a new session, which still owes the PDUs that were never confirmed."""
        if self.send_path and not (self._outgoing_file and self._outgoing_file.is_stream):
            self._outgoing_file = OutgoingFile(self.send_path)
        self._arq = Arq(int(self._rng.integers(1, 2**32)), self._read, self._deliver, self._begin_streams)
        self._begin_streams()

    def _begin_streams(self) -> None:
        self.close()
        self._pdus.extendleft(content for _, kind, content in reversed(self._unconfirmed) if kind == _PDU)
        self._unconfirmed.clear()
        self._saver, self._file = None, self._file_records()
        self._outgoing, self._incoming, self._stream_bytes = bytearray(), bytearray(), 0
        self._digest = hashlib.sha256()
        self.sent_bytes = self.received_bytes = 0  # of files and PDUs; sent ones count once confirmed
        self.sent_all = self.received_all = False  # of the files, or that there is none
        self.saved = False
        self.starved = False  # whether the pipe that is being sent had nothing more when it was last asked

    @property
    def settled(self) -> bool:
        """Both files have arrived, as far as this end can know."""
        return self.sent_all and self.received_all

    @property
    def busy(self) -> bool:
        """Whether more is waiting or unconfirmed than the short frames of an idle link would soon carry."""
        waiting = self._stream_bytes - self._arq.acknowledged_bytes
        return bool(self._pdus or self._outgoing) or waiting > _IDLE_BYTES

    @property
    def retransmissions(self) -> int:
        return self._arq.retransmissions

    @property
    def progress(self) -> int:
        """Grows whenever anything gets through, either way."""
        return self._arq.acknowledged_bytes + self.received_bytes + len(self._incoming)

    def send(self, pdu: bytes) -> None:
        """Queue a PDU, which goes ahead of the rest of the file."""
        if len(pdu) > MAX_PDU_BYTES:
            raise UserError(f"a PDU of {len(pdu)} bytes is over the limit of {MAX_PDU_BYTES}")
        if self._queued_bytes + len(pdu) > MAX_QUEUED_BYTES:
            raise UserError(
                f"PDUs come faster than the link carries them: {MAX_QUEUED_BYTES} bytes are waiting"
            )
        self._pdus.append(pdu)
        self._queued_bytes += len(pdu) + _PDU_OVERHEAD

    def next_payload(self, cycle: int, size: int) -> bytes:
        return self._arq.next_payload(size)

    def receive(self, payload: bytes) -> None:
        self._arq.receive(payload)
        while self._unconfirmed and self._unconfirmed[0][0] <= self._arq.acknowledged_bytes:
            _, kind, content = self._unconfirmed.popleft()
            self.sent_all |= kind in (_NO_FILE, _END)
            self.sent_bytes += len(content) * (kind in (_CHUNK, _PDU))
            self._queued_bytes -= (len(content) + _PDU_OVERHEAD) * (kind == _PDU)

    def _file_records(self) -> Iterator[tuple[int, bytes] | None]:
        """Gives None while a pipe has nothing more."""
        if not self._outgoing_file:
            yield _NO_FILE, b""
            return
        yield _OFFER, b""
        digest, offset = hashlib.sha256(), 0
        while (chunk := self._outgoing_file.read(offset, _CHUNK_BYTES)) != b"":
            self.starved = chunk is None
            digest.update(chunk or b"")
            offset += len(chunk or b"")
            yield None if chunk is None else (_CHUNK, chunk)
        self.starved = False
        yield _END, digest.digest()

    def _read(self, size: int) -> bytes:
        while len(self._outgoing) < size:
            record = (_PDU, self._pdus.popleft()) if self._pdus else next(self._file, None)
            if record is None:
                break
            kind, content = record
            self._outgoing += _RECORD.pack(kind, len(content)) + content
            self._stream_bytes += _RECORD.size + len(content)
            self._unconfirmed.append((self._stream_bytes, kind, content))
        data = bytes(self._outgoing[:size])
        del self._outgoing[:size]
        return data

    def _deliver(self, data: bytes) -> None:
        self._incoming += data
        while len(self._incoming) >= _RECORD.size:
            kind, length = _RECORD.unpack_from(self._incoming)
            if kind > _PDU or length > MAX_PDU_BYTES:
                raise UserError("the other node sends records that this one doesn't know: is it relaychart?")
            if len(self._incoming) < _RECORD.size + length:
                return
            content = bytes(self._incoming[_RECORD.size : _RECORD.size + length])
            del self._incoming[: _RECORD.size + length]
            self._take(kind, content)

    def _take(self, kind: int, content: bytes) -> None:
        if kind == _OFFER and self._output:
            self._saver = _save(self._output)
            next(self._saver)
        elif kind in (_CHUNK, _PDU):
            self.received_bytes += len(content)
            if kind == _CHUNK:
                self._digest.update(content)
            (self._saver.send if kind == _CHUNK and self._saver else self.on_pdu)(content)
        elif kind == _END:
            if content != self._digest.digest():
                raise UserError("the other node's file arrived with a wrong SHA-256, and was not saved")
            if self._saver and content == self._saved_digest and Path(self.receive_path).exists():
                self._saver.close()  # the same file again, after a restart
            elif self._saver:
                with suppress(StopIteration):
                    self._saver.send(None)
            self._saver, self._saved_digest, self.saved = None, content, bool(self._saver)
        self.received_all |= kind in (_NO_FILE, _END)


def _save(path: StrPath) -> Generator[None, bytes | None, None]:
    """Takes chunks until it is sent None. Closed before that, it leaves nothing behind."""
    with atomic_write(path) as file:
        while (chunk := (yield)) is not None:
            file.write(chunk)
