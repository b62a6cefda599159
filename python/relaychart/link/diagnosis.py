"""Noticing that an exchange has stalled, and naming the likely cause from what the node has counted."""

from collections import Counter

from relaychart.errors import UserError
from relaychart.link.end_station import EndStation
from relaychart.link.station import Station
from relaychart.link.transfer import Transfer


class Watchdog:
    """`check` raises once nothing has got through for `timeout` seconds on the caller's clock.

    Where the `relay` runs in the same process, what it has counted helps too.
    """

    def __init__(
        self, station: EndStation, transfer: Transfer, timeout: float, relay: Station | None = None
    ) -> None:
        self._relay_counts = relay.counts if relay else Counter()
        self._station, self._transfer, self._timeout = station, transfer, timeout
        self._progress: int | None = None

    def check(self, now: float) -> None:
        station = self._station
        if self._transfer.progress != self._progress or self._transfer.settled:
            self._progress, self._since = self._transfer.progress, now
            self._counts, self._seconds = Counter(dict(station.counts)), station.seconds
        elif now - self._since > self._timeout:
            cause = likely_cause(station, Counter(dict(station.counts)) - self._counts)
            if self._relay_counts["late"] > self._relay_counts["sent"] / 2:
                cause = f"the relay's bursts reach its radio late; raise lead from {station.profile.lead:g} s"
            elif self._relay_counts["clipped"] > self._relay_counts["slots"] / 2:
                cause = "the relay's receiver is clipping; lower its rx_gain or add attenuation"
            if station.seconds == self._seconds:
                cause = "its radio delivers no samples; check the cable to the host and UHD's messages"
            raise UserError(f"node {station.source} got nothing through for {self._timeout:g} s: {cause}")


def likely_cause(station: EndStation, counts: Counter[str]) -> str:
    """The first broken step on the way from the relay's beacon to a good frame."""
    beacons, sent = counts["beacons"], counts["sent"]
    if counts["cut"] > max(beacons, counts["searches"]):
        return "its receiver keeps overflowing; lower the symbol rate or the host's load"
    if counts["clipped"] > max(beacons, counts["searches"]) / 2:
        return "its receiver is clipping; lower rx_gain or add attenuation"
    if beacons <= counts["bad_beacons"] and counts["bad_beacons"] > counts["searches"] / 10:
        return "it finds the relay's beacon but can't decode it; the SNR is too low, so raise the gains"
    if beacons <= counts["searches"]:
        return (
            "it doesn't hear the relay; check that the relay runs with the same frequency and symbol rate, "
            "that its bursts aren't late, and the gains and cables"
        )
    if counts["late"] > sent / 2:
        return f"its bursts reach the radio late; raise lead from {station.profile.lead:g} s"
    if counts["heard_self"] < beacons / 4:
        return "it hears the relay, but the relay doesn't hear it; check its tx_gain, antenna and cable"
    if counts["heard_other"] < beacons / 4:
        return f"the relay doesn't hear node {station.other}; check that it runs, its tx_gain and its cable"
    if counts["frames"] < beacons / 4:
        return "both nodes are heard, but their frames fail; the SNR is too low, or a receiver clips"
    return f"node {station.other}'s frames arrive but acknowledge nothing; is it in test mode?"
