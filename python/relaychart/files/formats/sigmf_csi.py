"""CSI in a SigMF recording: our own, or another tool's with a channel for each value of a row."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from relaychart.errors import UserError
from relaychart.files.csi import CsiFile
from relaychart.files.options import ReadOptions
from relaychart.files.sigmf_reading import Recording, read_recording, recording_paths


def open_sigmf(path: Path, options: ReadOptions) -> CsiFile:
    recording = read_recording(path)
    if not recording.description.is_csi:
        return _of_another_tool(recording, options)
    source = CsiFile(recording.name, (recording.length, *recording.description.shape), recording.read)  # type: ignore[arg-type]
    if not len(recording.times):
        return replace(source, time_hint=f", or put {recording_paths(path).times.name} back beside it")
    segments = np.array(recording.times["segment"])
    source = replace(source, t=np.array(recording.times["time"]), segments=segments)
    if not (names := recording.description.transmitters):
        return source
    numbers, which = np.unique(segments, return_inverse=True)
    return replace(source, transmitters=np.array([names.get(each, "") for each in numbers.tolist()])[which])


def _of_another_tool(recording: Recording, options: ReadOptions) -> CsiFile:
    """Its sample rate is then that of the rows. One channel holds row after row, and has no such rate."""
    (channels,), rate = recording.description.shape, recording.description.rate
    antennas = options.antennas or channels // (options.subcarriers or channels + 1)
    subcarriers = options.subcarriers or channels // (options.antennas or channels + 1)
    values = antennas * subcarriers
    if not values or channels not in (1, values):
        raise UserError(
            f"{recording.name} holds {recording.description}, not CSI. If each sample has a channel for each "
            "antenna and subcarrier, give --antennas and --subcarriers"
        )
    each = values // channels
    shape = (recording.length // each, antennas, subcarriers)
    source = CsiFile(recording.name, shape, lambda start, stop: recording.read(start * each, stop * each))
    if each > 1 or not rate:
        return source
    rows, captures = np.arange(recording.length), recording.times
    if not len(captures):
        return replace(source, t=rows / rate)
    capture = captures[np.maximum(np.searchsorted(captures["start"], rows, "right") - 1, 0)]
    return replace(source, t=capture["seconds"] + capture["fraction"] + (rows - capture["start"]) / rate)
