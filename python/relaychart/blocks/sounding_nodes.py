"""The two senders of soundings that sit between a USRP's source and its sink."""

from relaychart.blocks.radio_node import RadioNode
from relaychart.errors import UserError
from relaychart.files.profile import Profile
from relaychart.sounding.burst import BEACON, Sounding
from relaychart.sounding.schedule import check_transmitter
from relaychart.sounding.senders import Responder, ScheduledSender


class _SoundingNode(RadioNode):
    def __init__(self, name: str, sender: ScheduledSender | Responder) -> None:
        super().__init__(name, sender)
        self.counts = sender.counts


class walker_node(_SoundingNode):
    """Sends `rate` soundings a second as number `transmitter`, each `lead` seconds or more before it is due.

    On a "free" or a "shared" `clock`, the received samples only tell it the time. On a "round-trip", it
    answers the array's beacon, and is silent without one. `counts` has `sent`, `late` and `beacons`.
    """

    def __init__(
        self,
        subcarriers: int = 64,
        sample_rate: float = 10e6,
        rate: float = 7.0,
        clock: str = "free",
        transmitter: int = 0,
        lead: float = Profile.lead,
    ) -> None:
        sounding = Sounding(subcarriers, check_transmitter(transmitter))
        _check_lead(lead)
        super().__init__(
            "walker_node",
            Responder(sounding, sample_rate, rate, lead)
            if clock == "round-trip"
            else ScheduledSender(sounding, clock, sample_rate, rate, lead),
        )


class array_beacon(_SoundingNode):
    """Sends the beacon that walkers answer on a round trip. Any channel of the array tells it the time."""

    def __init__(
        self, subcarriers: int = 64, sample_rate: float = 10e6, rate: float = 7.0, lead: float = Profile.lead
    ) -> None:
        _check_lead(lead)
        beacon = Sounding(subcarriers, BEACON)
        super().__init__("array_beacon", ScheduledSender(beacon, "round-trip", sample_rate, rate, lead))


def _check_lead(lead: float) -> None:
    if not 0 < lead <= 1:
        raise UserError(f"lead must be above 0 and at most 1 s, not {lead:g}")
