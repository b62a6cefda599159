"""An end node of the relay link as a block."""

import numpy as np

from relaychart.blocks.messages import BadMessage, Pmt, from_pdu, to_pdu
from relaychart.blocks.station import StationBlock
from relaychart.errors import UserError
from relaychart.files.outputs import StrPath
from relaychart.files.profile import ProfileLike, load_profile
from relaychart.link.end_station import EndStation
from relaychart.link.station import Report
from relaychart.link.transport.traffic import SeededTraffic
from relaychart.link.transport.transfer import Transfer


class end_node(StationBlock):
    """Node "a" or "b". Byte PDUs on `in` come out of the other node's `out`, whole and in order.

    The file at `send_path` arrives at the other node's `receive_path`. With a `test_seed`, the node sends
    seeded frames and nothing else. `seed` makes a simulation repeatable; leave it None on the air, where
    the other node tells a restart by a new random number.
    """

    station: EndStation

    def __init__(
        self,
        node: str = "a",
        profile: ProfileLike = "",
        send_path: StrPath = "",
        receive_path: StrPath = "",
        overwrite: bool = False,
        test_seed: int | None = None,
        seed: int | None = None,
    ) -> None:
        if test_seed is not None and (send_path or receive_path):
            raise UserError("a node in test mode carries no files")
        transfer = Transfer(np.random.default_rng(seed), send_path, receive_path, overwrite)
        traffic = transfer if test_seed is None else SeededTraffic(node, test_seed)
        super().__init__("end_node", EndStation(node, load_profile(profile), traffic))
        self.transfer = transfer
        self._testing = test_seed is not None
        transfer.on_pdu = lambda pdu: self.publish("out", to_pdu({}, pdu))
        self.listen("in", self._queue_pdu)
        self.offer("out")

    def on_start(self) -> None:
        self.transfer.restart()

    def on_stop(self) -> None:
        self.transfer.close()

    def totals(self) -> dict[str, int]:
        transfer = self.transfer
        return super().totals() | {
            "sent_bytes": transfer.sent_bytes,
            "received_bytes": transfer.received_bytes,
            "retransmissions": transfer.retransmissions,
            "files_done": transfer.settled,
            "refused_pdus": self.bad_messages,
        }

    def status(self, report: Report) -> Report:
        return super().status(report) | {"testing": self._testing}

    def _queue_pdu(self, message: Pmt) -> None:
        _, data = from_pdu(message)
        if not isinstance(data, np.ndarray) or data.dtype != np.uint8:
            raise BadMessage("not a PDU of bytes")
        if self._testing:
            raise BadMessage("a node in test mode carries no PDUs")
        try:
            self.transfer.send(data.tobytes())
        except UserError as error:
            raise BadMessage(str(error)) from error
