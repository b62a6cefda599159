"""Ray-traced walks, and the CSI that any array and band would measure along one."""

import zipfile
from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np

from relaychart.dsp.phasors import phasor
from relaychart.errors import UserError
from relaychart.files import limits, npy
from relaychart.files.damage import refusing_damage
from relaychart.files.outputs import StrPath

_BUILT_IN = Path(__file__).with_name("walks")
_VALUES_A_STEP = 1 << 18  # bounds the temporaries of `measure`


@dataclass(frozen=True)
class Walk:
    """A transmitter's positions, and the rays from each to the array. `walk[a:b]` is a part of it."""

    t: np.ndarray  # [N] seconds
    pos: np.ndarray  # [N, 2] metres
    gain: np.ndarray  # [N, rays] complex amplitude at the carrier
    delay: np.ndarray  # [N, rays] seconds
    zenith: np.ndarray  # [N, rays] radians, at the array
    azimuth: np.ndarray  # [N, rays] radians from the array's broadside

    def __len__(self) -> int:
        return len(self.t)

    def __getitem__(self, positions: slice | np.ndarray) -> "Walk":
        return Walk(*(getattr(self, field.name)[positions] for field in fields(self)))

    @property
    def rate(self) -> float:
        """Positions a second."""
        return float((len(self) - 1) / (self.t[-1] - self.t[0]))

    def places(self, steps: np.ndarray) -> np.ndarray:
        """Where the given steps of an endless walk are, if it turns round at each end."""
        laps, index = np.divmod(steps, len(self) - 1)
        return np.where(laps % 2, len(self) - 1 - index, index)

    def there_and_back(self, steps: np.ndarray) -> "Walk":
        """The given steps of that endless walk, with a clock that runs on."""
        laps, index = steps // (len(self) - 1), self.places(steps)
        elapsed, duration = self.t - self.t[0], self.t[-1] - self.t[0]
        t = self.t[0] + laps * duration + np.where(laps % 2, duration - elapsed[index], elapsed[index])
        return replace(self[index], t=t)


def load_walk(name_or_path: StrPath = "square") -> Walk:
    """Load the built-in walk "square", or a NAME.rays.npz file."""
    built_in = {path.name.removesuffix(".rays.npz"): path for path in _BUILT_IN.glob("*.rays.npz")}
    path = built_in.get(str(name_or_path), Path(name_or_path))
    if not path.is_file():
        raise UserError(f"no walk {name_or_path}: give a .rays.npz file or {', '.join(built_in)}")
    names = [field.name for field in fields(Walk)]
    with refusing_damage(str(path), "a walk"), zipfile.ZipFile(path) as archive:
        missing = [name for name in names if f"{name}.npy" not in archive.namelist()]
        if missing:
            raise UserError(f"{path} is not a walk: it lacks {', '.join(missing)}")
        walk = Walk(*(npy.read_member(archive, archive.getinfo(f"{name}.npy")) for name in names))
    rays = {array.shape for array in (walk.gain, walk.delay, walk.zenith, walk.azimuth)}
    count = walk.t.size
    if count < 2 or len(rays) > 1 or walk.gain.shape[:-1] != (count,) or walk.pos.shape != (count, 2):
        raise UserError(f"{path} is not a walk: it needs t [N], pos [N, 2] and rays of one shape [N, rays]")
    if not (walk.t[0] >= 0 and (np.diff(walk.t) > 0).all()):
        raise UserError(f"{path} is not a walk: its times must rise, from zero or later")
    return walk


def ray_amplitudes(walk: Walk, rows: int, columns: int) -> np.ndarray:
    """Each ray's amplitude at each antenna of a half-wavelength planar array: [N, rows * columns, rays].

    Antenna r * columns + c sees the phase pi (r cos(zenith) + c sin(zenith) sin(azimuth)).
    """
    vertical = np.cos(walk.zenith)[:, None, :] * np.arange(rows)[:, None]
    horizontal = (np.sin(walk.zenith) * np.sin(walk.azimuth))[:, None, :] * np.arange(columns)[:, None]
    by_row = walk.gain[:, None, :] * phasor(np.pi * vertical)
    by_antenna = by_row[:, :, None, :] * phasor(np.pi * horizontal)[:, None, :, :]
    return by_antenna.reshape(len(walk), rows * columns, -1)


def frequency_response(
    walk: Walk, rows: int, columns: int, frequencies: np.ndarray, extra_delay: np.ndarray | float = 0.0
) -> np.ndarray:
    """The noiseless channel [N, antennas, F] at `frequencies` [F] Hz from the carrier.

    `extra_delay`, in seconds, is a scalar or [N].
    """
    delay = walk.delay.astype(np.float64) + np.reshape(extra_delay, (-1, 1))
    return ray_amplitudes(walk, rows, columns) @ phasor(-2 * np.pi * delay[:, :, None] * frequencies)


def check_array(rows: int, columns: int, subcarriers: int, bandwidth: float) -> None:
    """Refuse an array or band that can't be simulated."""
    if min(rows, columns, subcarriers) < 1 or not 0 < bandwidth < np.inf:
        raise UserError(
            "rows, columns, subcarriers and bandwidth must be positive, "
            f"not {rows}, {columns}, {subcarriers} and {bandwidth:g}"
        )
    limits.check_size("this array", rows * columns * subcarriers, limits.MAX_ROW_VALUES, "values a row")


def check_noise(snr_db: float, jitter_ns: float = 0.0) -> None:
    if not snr_db > -np.inf or not 0 <= jitter_ns < np.inf:
        raise UserError(f"the SNR must be a number and the jitter not negative, not {snr_db} and {jitter_ns}")


def measure(
    walk: Walk,
    rows: int = 8,
    columns: int = 8,
    subcarriers: int = 16,
    bandwidth: float = 20e6,
    snr_db: float = 20.0,
    jitter_ns: float = 0.0,
    rng: np.random.Generator | None = None,
) -> np.ndarray:
    """CSI [N, rows * columns, subcarriers] complex64, row i measured at walk.t[i] and walk.pos[i].

    The defaults are the charting paper's array and band. The transmitter runs free, so each row has a
    random phase, and a timing error of standard deviation `jitter_ns`. Its power is controlled, so each
    row has the same SNR. A position that no ray reaches gives zeros. The draws are made row by row:
    measuring a walk in pieces with one generator gives the same CSI as measuring it at once.
    """
    check_array(rows, columns, subcarriers, bandwidth)
    check_noise(snr_db, jitter_ns)
    rng = np.random.default_rng(rng)
    frequencies = (np.arange(subcarriers) - subcarriers // 2) * (bandwidth / subcarriers)
    csi = np.empty((len(walk), rows * columns, subcarriers), np.complex64)
    values = rows * columns * subcarriers
    step = max(1, _VALUES_A_STEP // values)
    for start in range(0, len(walk), step):
        part = walk[start : start + step]
        draws = rng.standard_normal((len(part), 2 * (values + 2)), np.float32).view(np.complex64)
        phase, timing, noise = np.angle(draws[:, 0]), draws[:, 1].real, draws[:, 2:]
        clean = frequency_response(part, rows, columns, frequencies, timing * (jitter_ns * 1e-9))
        clean = clean.reshape(len(part), values) * phasor(phase)[:, None]
        sigma = np.linalg.norm(clean, axis=1, keepdims=True) * np.sqrt(10 ** (-snr_db / 10) / (2 * values))
        csi[start : start + step] = (clean + sigma * noise).reshape(len(part), -1, subcarriers)
    return csi
