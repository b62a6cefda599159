"""Noticing that an exchange has stalled, and naming the likely cause from what the node has counted."""

from collections import Counter

from relaychart.errors import UserError
from relaychart.link.downlink import MAX_CFO
from relaychart.link.end_station import EndStation
from relaychart.link.station import Station
from relaychart.link.transport.transfer import Transfer

# To find the beacon, range, and get a frame across and acknowledged, if no burst is lost.
_STARTING_CYCLES = 16
_FIRST_BEACON_CYCLES = 8  # by then, a node near a relay has heard more beacons than silence
_STARTING_LEADS = 6  # each of those three steps waits for an end node's radio and for the relay's


def starting_seconds(station: Station) -> float:
    """The longest that a good link takes to show any progress."""
    return _STARTING_CYCLES * station.cycle_seconds + _STARTING_LEADS * station.profile.lead


class Watchdog:
    """`check` raises once nothing has got through for `timeout` seconds on the caller's clock.

    Where the `relay` runs in the same process, what it has counted helps too.
    """

    def __init__(
        self, station: EndStation, transfer: Transfer, timeout: float, relay: Station | None = None
    ) -> None:
        self._relay_counts = relay.counts if relay else Counter()
        self._station, self.transfer, self._timeout = station, transfer, timeout
        self._progress: int | None = None

    def check(self, now: float) -> None:
        station = self._station
        if self.transfer.progress != self._progress or self.transfer.settled:
            self._progress, self._since = self.transfer.progress, now
            self._counts, self._seconds = Counter(dict(station.counts)), station.seconds
        elif now - self._since > self._timeout:
            raise UserError(
                f"node {station.source} got nothing through for {self._timeout:g} s: {self._cause()}"
            )

    def _cause(self) -> str:
        station, relay_counts = self._station, self._relay_counts
        counts = Counter(dict(station.counts)) - self._counts
        if station.seconds == self._seconds:
            return "its radio delivers no samples; check the cable to the host and UHD's messages"
        if relay_counts["clipped"] > relay_counts["slots"] / 2:
            return "the relay's receiver is clipping; lower its rx_gain or add attenuation"
        if relay_counts["late"] > relay_counts["sent"] / 2:
            return f"the relay's bursts reach its radio late; raise lead from {station.profile.lead:g} s"
        has_listened = self._timeout > _FIRST_BEACON_CYCLES * station.cycle_seconds
        hears_nothing = has_listened and counts["beacons"] <= counts["searches"]
        if self._timeout < (needed := starting_seconds(station)) and not hears_nothing:
            return f"a good link may need {needed:.1f} s at this symbol rate; raise the timeout"
        if self.transfer.starved and counts["frames"] > counts["bad_frames"]:
            return f"{self.transfer.send_path} gives no more data, and its writer hasn't closed it"
        return likely_cause(station, counts)


def likely_cause(station: EndStation, counts: Counter[str]) -> str:
    """The first broken step on the way from the relay's beacon to a good frame."""
    beacons, sent = counts["beacons"], counts["sent"]
    if counts["cut"] > max(beacons, counts["searches"]):
        return "its receiver keeps overflowing; lower the symbol rate or the host's load"
    if counts["clipped"] > max(beacons, counts["searches"]) / 2:
        return "its receiver is clipping; lower rx_gain or add attenuation"
    if beacons <= 2 * counts["bad_beacons"] and counts["bad_beacons"] > counts["searches"] / 10:
        return "it finds the relay's beacon but can't decode it; the SNR is too low, so raise the gains"
    if beacons <= counts["searches"] and counts["strange_bursts"] > counts["searches"] / 2:
        return (
            "it hears bursts, but no beacon in them; either the symbol rates differ, or an oscillator is too "
            f"far off: {_cfo_limit(station)}. Correct the frequency, or share a reference clock"
        )
    if beacons <= counts["searches"]:
        return (
            "it doesn't hear the relay; check that the relay runs with the same frequency and symbol rate, "
            f"that its bursts aren't late, the gains and cables, and the oscillators: {_cfo_limit(station)}"
        )
    if counts["late"] > sent / 2:
        return f"its bursts reach the radio late; raise lead from {station.profile.lead:g} s"
    if counts["heard_self"] < beacons / 4:
        return "it hears the relay, but the relay doesn't hear it; check its tx_gain, antenna and cable"
    if counts["heard_other"] < beacons / 4:
        return f"the relay doesn't hear node {station.other}; check that it runs, its tx_gain and its cable"
    if counts["frames"] - counts["bad_frames"] < beacons / 4:
        return "both nodes are heard, but their frames fail; the SNR is too low, or a receiver clips"
    return f"node {station.other}'s frames carry nothing new; is it in test mode, or waiting for a pipe?"


def _cfo_limit(station: Station) -> str:
    limit, frequency = MAX_CFO * station.profile.symbol_rate, station.profile.frequency
    in_ppm = f", which is {1e6 * limit / frequency:.1f} ppm" if frequency else ""
    return f"at this symbol rate its carrier and the relay's must be within {limit:.0f} Hz{in_ppm}"
