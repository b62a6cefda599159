"""What a tracker is given."""

from typing import NamedTuple

import numpy as np

from relaychart.relay.constellation import Constellation
from relaychart.relay.gaussian import Pilots


class Samples(NamedTuple):
    x: np.ndarray  # complex64 [n], one a symbol
    time: np.ndarray  # [n] each one's number within the burst, ascending; lost symbols leave a gap
    pilots: Pilots
    constellation: Constellation

    def first(self, count: int) -> "Samples":
        early = self.pilots.at < count
        pilots = Pilots(self.pilots.at[early], self.pilots.sent[early])
        return Samples(self.x[:count], self.time[:count], pilots, self.constellation)
