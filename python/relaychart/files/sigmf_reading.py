"""SigMF recordings, ours and other tools', read by the `sigmf` library."""

import json
import math
import tarfile
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from relaychart.errors import UserError
from relaychart.files import limits
from relaychart.files.damage import refusing_damage
from relaychart.files.outputs import StrPath
from relaychart.files.sigmf_meta import CAPTURE, ROW_TIME, SAMPLE, Description, parse_metadata

_ARCHIVES = (".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip")


class RecordingPaths(NamedTuple):
    meta: Path
    data: Path
    times: Path


def recording_paths(path: StrPath) -> RecordingPaths:
    """The three files of the recording NAME, given NAME or its metadata or data file."""
    name = str(path).removesuffix(".sigmf-meta").removesuffix(".sigmf-data")
    return RecordingPaths(Path(f"{name}.sigmf-meta"), Path(f"{name}.sigmf-data"), Path(f"{name}.times"))


def is_recording(path: Path) -> bool:
    named = path.name.endswith((".sigmf-meta", ".sigmf-data", *_ARCHIVES))
    return named or (not path.exists() and recording_paths(path).meta.exists())


@dataclass(frozen=True)
class Recording:
    """A recording up to its last whole sample or row, of which it has `length`."""

    name: str
    description: Description
    length: int
    # A stream's CAPTURE records (start, seconds, fraction), or the ROW_TIME records (time, segment)
    # of CSI: one a row, or none at all if the times file was left behind.
    times: np.ndarray
    dataset: Any  # a `sigmf.SigMFFile`

    def read(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        """complex64 [n, channels], or [n, antennas, subcarriers] for CSI. Integers have a full scale of 1."""
        shape, count = self.description.shape, min(self.length if stop is None else stop, self.length) - start
        if count <= 0:
            return np.empty((0, *shape), SAMPLE)
        each = math.prod(shape) if self.description.is_csi else 1
        with refusing_damage(self.name, "a SigMF recording"):
            return np.asarray(self.dataset.read_samples(start * each, count * each)).reshape(count, *shape)


def read_recording(path: StrPath) -> Recording:
    """From an archive, or from NAME or its metadata or data file."""
    # It brings a schema validator, which other formats needn't wait for.
    from jsonschema import ValidationError
    from sigmf.error import SigMFError

    paths, archived = recording_paths(path), str(path).endswith(_ARCHIVES)
    name = Path(path) if archived else paths.meta
    if not name.is_file():
        raise UserError(f"there is no recording {name}")
    errors = (SigMFError, ValidationError, AttributeError)
    with refusing_damage(str(name), "a SigMF recording", *errors), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of a last sample that is cut, and of annotations past the end
        dataset = _archived(name) if archived else _beside(name)
        description, captures = parse_metadata(name, dataset.get_global_info(), dataset.get_captures())
    length = dataset.sample_count if dataset.data_file or archived else 0
    if description.is_csi:
        times, length = _journal(paths.times, ROW_TIME), length // math.prod(description.shape)
        # Only a power cut or an unfinished copy leaves rows without times.
        length = min(length, len(times) or length)
        return Recording(str(name), description, length, times[:length], dataset)
    if paths.times.exists():  # the writer never closed
        captures = _journal(paths.times, CAPTURE)
    return Recording(str(name), description, length, captures[captures["start"] < length], dataset)


def _archived(path: Path) -> Any:
    from sigmf import sigmffile

    if path.suffix != ".sigmf":
        limits.check_size(
            f"{path} (unpack it to have it streamed)", path.stat().st_size, limits.MAX_LOADED_BYTES
        )
    if path.suffix != ".zip":
        with tarfile.open(path) as archive:
            if sum(name.endswith(".sigmf-meta") for name in archive.getnames()) > 1:
                raise UserError(
                    f"the archive {path} holds several recordings: unpack it with tar, and name one"
                )
    return sigmffile.fromarchive(path, skip_checksum=True)


def _beside(path: Path) -> Any:
    """The library's `fromfile` refuses data that is empty or ends inside a sample, as a kill leaves it."""
    from sigmf import sigmffile

    limits.check_size(str(path), path.stat().st_size, limits.MAX_TEXT_BYTES)
    metadata = json.loads(path.read_bytes())
    fields, captures = metadata["global"], metadata["captures"]
    data = (
        path.with_name(Path(fields["core:dataset"]).name)
        if "core:dataset" in fields
        else recording_paths(path).data
    )
    parse_metadata(path, fields, captures)  # What it claims is checked before anything is mapped.
    if not data.is_file():
        raise UserError(f"the samples of {path} should be in {data}, and there is no such file")
    dataset = sigmffile.SigMFFile(metadata={"annotations": []} | metadata)
    header = captures[0].get("core:header_bytes", 0) if captures else 0
    size = data.stat().st_size - header - fields.get("core:trailing_bytes", 0)
    if (whole := size - size % (dataset.get_sample_size() * fields.get("core:num_channels", 1))) > 0:
        dataset.set_data_file(data, skip_checksum=True, offset=header, size_bytes=whole)
    return dataset


def _journal(path: Path, record: np.dtype) -> np.ndarray:
    count = path.stat().st_size // record.itemsize if path.exists() else 0
    return np.memmap(path, record, "r", shape=(count,)) if count else np.empty(0, record)
