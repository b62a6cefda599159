"""Per-antenna phases, which each tune of a USRP draws anew. `Chart.calibrated` applies them."""

import os

import numpy as np

from relaychart.chart.csi.cleanup import Cleanup
from relaychart.chart.csi.detection import adapted
from relaychart.errors import UserError
from relaychart.files.archive import load_archive, save_archive
from relaychart.files.outputs import StrPath

KIND = "calibration"
VERSION = 1
MAX_ROWS = 512
MIN_AGREEMENT = 0.7


def measure_phases(csi: np.ndarray, reference: np.ndarray | None = None) -> np.ndarray:
    """[antennas] radians by which each antenna has turned, relative to the first.

    `csi` [n, antennas, subcarriers] is from today, with the transmitter standing still. `reference` was taken
    at the same marked spot when the chart was learned. Without one, `csi` is from a splitter that feeds every
    antenna alike, and the chart must have been learned with a splitter calibration too.
    """
    today = _steady_channel(csi, "the CSI")
    then = (
        np.broadcast_to(_principal(today), today.shape)
        if reference is None
        else _steady_channel(reference, "the reference")
    )
    if then.shape != today.shape:
        raise UserError(f"the reference has the shape {then.shape} but the CSI has {today.shape}")
    # The timing may differ between the two days.
    by_delay = np.fft.fft(today * then.conj(), 32 * today.shape[1])
    turn = by_delay[:, np.abs(by_delay).sum(axis=0).argmax()]
    agreement = np.abs(turn).sum() / (np.linalg.norm(today, axis=1) @ np.linalg.norm(then, axis=1))
    if agreement < MIN_AGREEMENT:
        source = "from a splitter" if reference is None else "from the reference's spot"
        raise UserError(f"antenna phases explain only {agreement:.0%} of this CSI, so it isn't {source}")
    return np.angle(turn * turn[0].conj())


def save_phases(path: StrPath, phases: np.ndarray) -> None:
    save_archive(path, KIND, VERSION, {}, {"phases": np.asarray(phases, float)})


def load_phases(path: StrPath) -> np.ndarray:
    phases = load_archive(path, KIND, VERSION)[1].get("phases")
    if phases is None or phases.ndim != 1 or phases.dtype.kind != "f" or not np.isfinite(phases).all():
        raise UserError(f"{os.fspath(path)} is not a valid calibration: it holds no list of phases")
    return phases


def antenna_turns(phases: np.ndarray, antennas: int) -> np.ndarray:
    """[antennas] complex64 phasors of a calibration's `phases`."""
    if np.shape(phases) != (antennas,) or not np.isfinite(phases).all():
        raise UserError(
            f"the calibration needs a phase for each of {antennas} antennas, and has {np.size(phases)}"
        )
    return np.exp(1j * np.asarray(phases, float)).astype(np.complex64)


def _principal(rows: np.ndarray) -> np.ndarray:
    """The unit vector that `rows` [n, values] are most nearly multiples of."""
    return np.linalg.svd(rows, full_matrices=False)[2][0]


def _steady_channel(csi: np.ndarray, name: str) -> np.ndarray:
    """[antennas, subcarriers] the one channel that all rows measure, up to phase, gain and timing."""
    if len(np.shape(csi)) != 3:
        raise UserError(f"{name} must have the shape [rows, antennas, subcarriers], not {np.shape(csi)}")
    csi = np.asarray(csi[:: 1 + len(csi) // MAX_ROWS])
    rows, norm, _ = adapted(Cleanup.for_shape(csi.shape[1], csi.shape[2]), csi).apply(csi)
    usable = norm > 0
    if not usable.any():
        raise UserError(f"{name} has no usable row")
    channel = _principal(rows[usable])
    if np.median(np.abs(rows[usable] @ channel.conj())) < MIN_AGREEMENT:
        raise UserError(f"{name} is not one steady channel: the transmitter moved, or the signal is too weak")
    return channel.reshape(csi.shape[1:])
