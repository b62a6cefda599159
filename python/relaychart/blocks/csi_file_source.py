"""CSI from any file that `relaychart chart` reads."""

import logging
from collections.abc import Sequence

import numpy as np

from relaychart.blocks import keys
from relaychart.blocks.base import Block
from relaychart.blocks.messages import to_time
from relaychart.files.outputs import StrPath
from relaychart.files.readers import ReadOptions, open_csi

_log = logging.getLogger(__name__)


class csi_file_source(Block):
    """Plays a file once, in order of time, as vectors of antennas * subcarriers with rx_time tags.

    If the file names its transmitters, each vector has a `transmitter` tag too.

    A `rate` above zero replaces the file's times; a file with neither gives no tags. Subcarriers that the
    file marks as invalid are zero. The text parameters are those of `ReadOptions`, with "" for unset.
    The captures in `merge_with` are of the same walk, from other access points, and add their antennas.
    """

    def __init__(
        self,
        path: StrPath,
        antennas: int,
        subcarriers: int,
        rate: float = 0.0,
        axes: str = "",
        csi_var: str = "",
        time_var: str = "",
        offsets: str = "",
        transmitter_var: str = "",
        time_unit: str = "",
        sample_type: str = "",
        merge_with: Sequence[StrPath] = (),
    ) -> None:
        options = ReadOptions(
            antennas=antennas,
            subcarriers=subcarriers,
            rate=rate or None,
            axes=axes or None,
            csi_var=csi_var or None,
            time_var=time_var or None,
            offsets=offsets or None,
            transmitter_var=transmitter_var or None,
            time_unit=time_unit or None,
            sample_type=sample_type or None,
            merge=True,
        )
        self.file = open_csi([path, *([merge_with] if isinstance(merge_with, str) else merge_with)], options)
        for note in self.file.notes + (self.file.missing_times,) * (self.file.t is None):
            _log.warning("csi_file_source: %s", note)
        super().__init__("csi_file_source", out_sig=[(np.complex64, (antennas * subcarriers,))])
        self._order = self.file.time_order()
        t = np.full(len(self.file), np.nan) if self.file.t is None else self.file.t
        self._times = t - t[np.isfinite(t)].min(initial=0)  # a tag can't hold a negative time

    def generate(self, wanted: int) -> bool:
        rows = self._order[self.emitted :][: min(wanted, self.file.rows_a_chunk)]
        csi = self.file[rows]
        if self.file.mask is not None:
            csi[:, :, ~self.file.mask] = 0
        times = self._times[rows]
        tags = [(int(row), keys.RX_TIME, to_time(times[row])) for row in np.flatnonzero(np.isfinite(times))]
        if self.file.transmitters is not None:
            tags += [
                (row, keys.TRANSMITTER, name)
                for row, name in enumerate(self.file.transmitters[rows].tolist())
            ]
        self.emit(csi.reshape(len(rows), -1), tags=tags)
        return self.emitted < len(self.file)
