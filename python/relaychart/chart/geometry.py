"""What a lab knows of its own radios, which puts the chart in metres in the room's frame."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.constants import speed_of_light

from relaychart.errors import UserError
from relaychart.files.csi import Band
from relaychart.files.site import SiteFile

CARRIERS = (1e7, 1e12)  # Hz. Below this, the frequencies were given in MHz or relative to the carrier.
MAX_METRES = 1e8
SAME_BAND = 0.15  # WiFi's channels at 5 GHz span this share of their frequency.


@dataclass(frozen=True, eq=False, init=False)
class Geometry:
    """The antennas' places and the band.

    xyz: [antennas, 3] in metres, with z upwards. A few centimetres and degrees of error are fitted.
    frequencies: [subcarriers] in Hz, absolute, in the order of the CSI's last axis.
    facing: [groups] the azimuth in radians that each group looks towards, in the order of their numbers.
    height: of the transmitter, in metres.
    """

    xyz: np.ndarray
    frequencies: np.ndarray
    facing: np.ndarray | None
    height: float | None

    def __init__(
        self,
        xyz: ArrayLike,
        frequencies: ArrayLike,
        facing: ArrayLike | None = None,
        height: float | None = None,
    ) -> None:
        vars(self).update(
            xyz=_numbers("xyz", xyz),
            frequencies=_numbers("frequencies", frequencies).ravel(),
            facing=None if facing is None else _numbers("facing", facing).ravel(),
            height=None if height is None else float(_numbers("height", height).item()),
        )
        if self.xyz.ndim != 2 or self.xyz.shape[1] != 3 or np.abs(self.xyz).max(initial=0) > MAX_METRES:
            raise UserError(f"xyz must be metres in the shape [antennas, 3], not {list(self.xyz.shape)}")
        if not ((self.frequencies > CARRIERS[0]) & (self.frequencies < CARRIERS[1])).all():
            raise UserError(
                "frequencies must be absolute and in Hz, as in 2.412e9, not offsets from the carrier"
            )
        if len(np.unique(self.frequencies)) < len(self.frequencies):
            raise UserError("frequencies names one subcarrier twice (float32 may be too coarse for them)")
        if self.facing is not None and np.abs(self.facing).max(initial=0) > 2 * np.pi + 1e-6:
            raise UserError("facing must be in radians, not degrees")

    @classmethod
    def of_site(cls, site: SiteFile, subcarriers: int, band: Band | None = None) -> "Geometry":
        """A capture's own `band` says where its subcarriers are, and the site then needs only the carrier."""
        if band and band.carrier and abs(band.carrier - site.frequency) > SAME_BAND * site.frequency:
            raise UserError(
                f"the site is for {site.frequency:g} Hz, and the capture is on {band.carrier:g} Hz"
            )
        frequencies = (
            (band.carrier or site.frequency) + band.offsets if band else site.frequencies(subcarriers)
        )
        return cls(site.xyz, frequencies, site.facing, site.height)

    @property
    def wavelength(self) -> float:
        return float(speed_of_light / self.frequencies.mean())

    @property
    def spacing(self) -> float:
        """Hz from one subcarrier to the next; 0 for a single tone."""
        return float(np.median(np.diff(np.sort(self.frequencies)))) if len(self.frequencies) > 1 else 0.0

    def facing_by_group(self, groups: np.ndarray) -> np.ndarray | None:
        """[groups] again, of a geometry that `for_csi` has given a facing for each antenna."""
        return None if self.facing is None else self.facing[np.unique(groups, return_index=True)[1]]

    def for_csi(self, groups: np.ndarray, subcarriers: int, reduced: int) -> "Geometry":
        """This geometry with a facing for each antenna, and with the band `reduced` to so many subcarriers.

        Raises UserError unless it describes CSI with these `groups` [antennas] and `subcarriers`.
        """
        if len(self.xyz) != len(groups) or len(self.frequencies) not in (subcarriers, reduced):
            raise UserError(
                f"the geometry has {len(self.xyz)} antennas and {len(self.frequencies)} frequencies, "
                f"but the CSI has {len(groups)} x {subcarriers}"
            )
        if self.facing is not None and len(self.facing) != len(np.unique(groups)):
            raise UserError(
                f"facing needs an azimuth for each of {len(np.unique(groups))} groups, "
                f"not {len(self.facing)}: `groups` says which antennas form each array"
            )
        if not np.ptp(self.xyz[:, :2], axis=0).any():
            raise UserError(
                "the antennas in xyz are all above one spot, so they can't give the chart a frame"
            )
        frequencies = self.frequencies
        if len(frequencies) != reduced:
            frequencies = (
                frequencies.mean()
                + (np.arange(reduced) - (reduced - 1) / 2) * self.spacing * subcarriers / reduced
            )
        return Geometry(
            self.xyz, frequencies, None if self.facing is None else self.facing[groups], self.height
        )


def _numbers(name: str, values: ArrayLike) -> np.ndarray:
    given = np.asarray(values)
    if given.dtype.kind not in "iuf" or not given.size or not np.isfinite(given).all():
        raise UserError(f"{name} must hold finite real numbers")
    return given.astype(float)
