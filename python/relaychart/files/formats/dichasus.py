"""DICHASUS datasets (University of Stuttgart): TFRecord files, streamed with protobuf and no TensorFlow."""

import json
import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import crc32c
import numpy as np
from google.protobuf import descriptor_pb2, message, message_factory
from tqdm import tqdm

from relaychart.errors import UserError
from relaychart.files import limits
from relaychart.files.csi import CsiFile
from relaychart.files.damage import refusing_damage

_MAX_RECORD_BYTES = 16 * limits.MAX_ROW_VALUES
_TENSOR_TYPES = {1: "<f4", 2: "<f8"}

# The fields that we need of TensorFlow's Example and TensorProto: (name, number, type, repeated).
_SCHEMA = {
    "Example": [("features", 1, "Features", False)],
    "Features": [("entries", 1, "Entry", True)],
    "Entry": [("key", 1, "string", False), ("value", 2, "Feature", False)],
    "Feature": [("bytes_list", 1, "BytesList", False), ("float_list", 2, "FloatList", False)],
    "BytesList": [("value", 1, "bytes", True)],
    "FloatList": [("value", 1, "float", True)],
    "Tensor": [("dtype", 1, "int32", False), ("shape", 2, "Shape", False), ("content", 4, "bytes", False)],
    "Shape": [("dim", 2, "Dim", True)],
    "Dim": [("size", 1, "int64", False)],
}


def _message_classes() -> dict[str, Any]:
    field = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="tfrecord.proto", package="tfrecord", syntax="proto3")
    for name, fields in _SCHEMA.items():
        described = file.message_type.add(name=name)
        for field_name, number, kind, repeated in fields:
            described.field.add(
                name=field_name,
                number=number,
                label=field.LABEL_REPEATED if repeated else field.LABEL_OPTIONAL,
                type=field.TYPE_MESSAGE if kind in _SCHEMA else getattr(field, f"TYPE_{kind.upper()}"),
                type_name=f".tfrecord.{kind}" if kind in _SCHEMA else None,
            )
    return message_factory.GetMessages([file])


_CLASSES = _message_classes()


def open_dichasus(path: Path, offsets: str | None = None) -> CsiFile:
    """Index the records in one pass. Rows come out with ascending subcarriers and the offsets removed.

    `offsets` is a path, "none", or None for reftx-offsets-NAME.json beside NAME.tfrecords.
    """
    offsets_path = None if offsets == "none" else Path(offsets or _usual_offsets(path))
    if offsets_path and not offsets_path.is_file():
        raise UserError(
            f"{path} needs its offsets file, and there is no {offsets_path}: "
            "name it with --offsets, or pass --offsets none to leave the CSI uncorrected"
        )
    starts, times, positions = [], [], []
    size = path.stat().st_size
    progress = tqdm(total=size, desc=f"indexing {path.name}", unit="B", unit_scale=True, delay=1, leave=False)
    with _opened(path) as file, progress:
        antennas, subcarriers = _csi(_next_record(file)).shape
        correction = _correction(offsets_path, antennas, subcarriers) if offsets_path else 1
        file.seek(0)
        while file.tell() < size:
            starts.append(file.tell())
            features = _next_record(file)
            times.append(features["time"].float_list.value[0])
            positions.append(_tensor(features["pos-tachy"]) if "pos-tachy" in features else [math.nan] * 3)
            progress.update(file.tell() - starts[-1])
        pos = np.array(positions, np.float64).reshape(len(starts), 3)

    def read_rows(start: int, stop: int) -> np.ndarray:
        with _opened(path) as file:
            file.seek(starts[start])
            rows = np.stack([_csi(_next_record(file)) for _ in range(start, stop)])
            return np.fft.fftshift(rows.reshape(stop - start, antennas, subcarriers), axes=-1) * correction

    shape = (len(starts), antennas, subcarriers)
    return CsiFile(str(path), shape, read_rows, np.array(times), pos if np.isfinite(pos).any() else None)


def masked_crc(data: bytes) -> int:
    """TFRecord's checksum: CRC-32C, rotated and offset."""
    crc = crc32c.crc32c(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def _usual_offsets(path: Path) -> Path:
    return path.with_name(f"reftx-offsets-{path.stem}.json")


def _correction(path: Path, antennas: int, subcarriers: int) -> np.ndarray:
    """exp(j (2 pi sto k / subcarriers + cpo)) [antennas, subcarriers], with k counted from the lowest."""
    limits.check_size(str(path), path.stat().st_size, limits.MAX_TEXT_BYTES)
    with refusing_damage(str(path), "a DICHASUS offsets file"):
        stored = json.loads(path.read_bytes())
        sto, cpo = (np.array(stored[key], np.float64).reshape(-1, 1) for key in ("sto", "cpo"))
    if not len(sto) == len(cpo) == antennas:
        raise UserError(f"{path} has offsets for {len(sto)} antennas, and the CSI has {antennas}")
    return np.exp(1j * (2 * np.pi * sto * np.arange(subcarriers) / subcarriers + cpo)).astype(np.complex64)


@contextmanager
def _opened(path: Path) -> Iterator[BinaryIO]:
    with path.open("rb") as file, refusing_damage(str(path), "a DICHASUS TFRecord file"):
        try:
            yield file
        except message.DecodeError as error:
            raise ValueError(error) from error
        except KeyError as error:
            raise ValueError(f"a record lacks {error}") from error


def _next_record(file: BinaryIO) -> dict[str, Any]:
    """A record is its length, that length's checksum, an Example, and the Example's checksum."""
    start = file.tell()
    (length,) = struct.unpack("<Q", _checked_read(file, 8, start))
    limits.check_size(f"the record at byte {start:,} of {file.name}", length, _MAX_RECORD_BYTES)
    example = _CLASSES["tfrecord.Example"].FromString(_checked_read(file, length, start))
    return {entry.key: entry.value for entry in example.features.entries}


def _checked_read(file: BinaryIO, length: int, record_start: int) -> bytes:
    data, checksum = file.read(length), file.read(4)
    if len(checksum) < 4:
        raise ValueError(f"it ends inside the record at byte {record_start:,}")
    if int.from_bytes(checksum, "little") != masked_crc(data):
        raise ValueError(f"the record at byte {record_start:,} fails its checksum")
    return data


def _tensor(feature: Any) -> np.ndarray:
    tensor = _CLASSES["tfrecord.Tensor"].FromString(feature.bytes_list.value[0])
    if tensor.dtype not in _TENSOR_TYPES:
        raise ValueError("a tensor is neither float32 nor float64")
    return np.frombuffer(tensor.content, _TENSOR_TYPES[tensor.dtype]).reshape(
        [d.size for d in tensor.shape.dim]
    )


def _csi(features: dict[str, Any]) -> np.ndarray:
    parts = _tensor(features["csi"])
    if parts.ndim != 3 or parts.shape[2] != 2:
        raise ValueError(f"its csi has shape {list(parts.shape)}, not [antennas, subcarriers, 2]")
    return parts.astype(np.float32, copy=False).view(np.complex64)[..., 0]
