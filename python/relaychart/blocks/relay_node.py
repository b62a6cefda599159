"""The relay of the link as a block."""

import numpy as np

from relaychart.blocks import keys
from relaychart.blocks.messages import to_pdu
from relaychart.blocks.station import StationBlock
from relaychart.files.outputs import StrPath
from relaychart.files.profile import ProfileLike, load_profile
from relaychart.link.mac.planner import Policy
from relaychart.link.relay_station import RelayStation
from relaychart.link.replay import Replay
from relaychart.link.station import Report
from relaychart.relay.demappers import Demapper
from relaychart.relay.saved_state import SavedState


class relay_node(StationBlock):
    """Times the end nodes, picks the scheme and the modes, and forwards their frames.

    `demapper` is what `relay_demapper` takes as its `method`. What it learns is saved at `model_path` when
    the flowgraph stops; a file that is already there needs `existing="resume"` or `"overwrite"`. With the
    end nodes' `test_seed`, `status` also counts uncoded errors. `seed` makes a simulation repeatable.
    `scheme`, the sources' `mode` and the `downlink_mode` follow the channel, unless they are named.
    """

    def __init__(
        self,
        profile: ProfileLike = "",
        demapper: str | Demapper = "ann",
        model_path: StrPath = "",
        existing: str = "refuse",
        test_seed: int | None = None,
        seed: int | None = None,
        scheme: str = "auto",
        mode: str = "auto",
        downlink_mode: str = "auto",
    ) -> None:
        policy = Policy(scheme, mode, downlink_mode)
        relay = RelayStation(load_profile(profile), np.random.default_rng(seed), demapper, test_seed, policy)
        super().__init__("relay_node", relay)
        self._relay = relay
        self._replay: Replay | None = None
        self._model = SavedState(relay.receiver.runner, model_path, existing) if model_path else None
        relay.listeners.append(self._publish_symbols)
        self.offer("symbols")

    def process(self, samples: np.ndarray) -> None:
        if not self._replay and self.tags(keys.RECORDED):
            self._replay = Replay(self._relay)
        super().process(samples)

    def on_stop(self) -> None:
        if self._model:
            self._model.update()

    def _publish_symbols(self, report: Report) -> None:
        symbols = self._relay.symbols
        if symbols is not None and self.subscribed("symbols"):
            self.publish("symbols", to_pdu({}, symbols.astype(np.complex64)))
