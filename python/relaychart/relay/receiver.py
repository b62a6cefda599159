"""Bursts in, LLRs and a report out: the demapper block without GNU Radio."""

from collections import OrderedDict
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from relaychart.errors import UserError
from relaychart.relay import maps
from relaychart.relay.constellation import Constellation
from relaychart.relay.demappers import Burst, Demapper, Labels
from relaychart.relay.demappers.names import make_demapper
from relaychart.relay.demappers.schedule import Schedule
from relaychart.relay.gaussian import Pilots, energy
from relaychart.relay.model import Channel, check_burst
from relaychart.relay.runner import Runner
from relaychart.relay.tracking.acquisition import rough_search
from relaychart.relay.tracking.pilots import tell_apart
from relaychart.relay.tracking.samples import Samples
from relaychart.relay.tracking.tracker import Track, Tracker, from_pilots

OUTLIER_RATIO = 100.0  # a symbol this many times the usual pilot is a fault, not noise
LEVEL_RANGE = (1e-15, 1e15)  # where float32 can square a symbol
CONFIRMABLE_SYMBOLS = 2**20  # how long confirmed bits may take to come back


class Receiver:
    """Demaps bursts of `len(pilots_a)` pilots and `payload_len` payload symbols.

    `method` is one of `METHODS`, a `Demapper`, or "module:Class". The pilots are symbols' numbers.
    """

    def __init__(
        self,
        pilots_a: ArrayLike,
        pilots_b: ArrayLike,
        payload_len: int,
        method: str | Demapper = "ann",
        schedule: Schedule | None = None,
        seed: int = 0,
        modulation: str = "bpsk",
        network_map: str = "xor",
    ) -> None:
        self.constellation = constellation = Constellation.named(modulation)
        self._maps = maps.choices(constellation, network_map)
        self.pilots = constellation.pair(*check_burst(pilots_a, pilots_b, payload_len, constellation))
        if not tell_apart(self.pilots, constellation):
            raise UserError(
                "these pilots can't tell the two sources apart: A's and B's must agree in at least two "
                "places and differ in at least two, as those of make_pilots do"
            )
        self.runner = Runner(make_demapper(method, constellation, np.random.default_rng(seed), schedule))
        self.pilot_len, self.payload_len = len(self.pilots), int(payload_len)
        self.learning = True
        self.bursts = self.damaged_bursts = self.matched_bursts = 0
        self.last_burst: Burst | None = None  # that could be demapped
        self._tracker, self._last_map = Tracker(), "xor"
        self._recent: OrderedDict[int, tuple[Burst, str]] = OrderedDict()

    def demap(
        self, symbols: np.ndarray, true_channel: Channel | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """An LLR for each bit of one burst's payload, and its report. The burst may be cut short.

        A symbol that is missing, silent or not finite gets LLRs of 0, and so do those from where the carriers
        were lost. Such a burst is damaged, and is not trained on.
        """
        symbols, length = np.asarray(symbols, np.complex64), self.pilot_len + self.payload_len
        if symbols.ndim != 1 or len(symbols) > length:
            raise UserError(f"a burst is up to {length} symbols, not {symbols.shape}")
        samples = self._samples(symbols)
        track = self._track(samples, true_channel) if samples else None
        whole = bool(samples and track and len(samples.x) == length and track.followed)
        report: dict[str, Any] = {"burst": self.bursts, "damaged": not whole, "network_map": "xor"}
        llr = np.zeros((length, self.constellation.bits), np.float32)
        if samples and track:
            labels = Labels.of_pilots(samples.pilots, self.constellation)
            self.last_burst = burst = Burst(samples.x, self.constellation, track.channel, labels)
            report |= self.runner.adapt(burst, learn=whole and self.learning)
            candidates = self.runner.llrs(burst, self._maps)
            self._last_map = maps.surest(candidates)
            found = candidates[self._last_map].reshape(len(samples.x), -1)
            llr[samples.time[: track.lost_at]] = found[: track.lost_at]
            report |= self._describe(track, samples.pilots, found)
            if whole and self.learning and self.runner.takes_confirmations:
                self._keep(burst)
            self.matched_bursts += 1
        self.bursts += 1
        self.damaged_bursts += not whole
        return llr[self.pilot_len :].ravel(), report

    def rule(self, x: np.ndarray) -> np.ndarray:
        """[n * bits] the LLRs that any symbols `x` would have got at the start of the last burst."""
        assert self.last_burst
        trial = self.last_burst.unlabelled(x, self.last_burst.channel.at(0))
        return self.runner.llrs(trial, (self._last_map,))[self._last_map]

    def confirm(self, burst: int, xor_bits: np.ndarray, start: int = 0) -> bool:
        """Takes the true bits of a burst's payload under its map, from symbol `start` on, as further labels.

        Returns False where they are of no use: the method doesn't learn from them, or the burst was
        damaged or is too old.
        """
        count, spare = divmod(len(xor_bits), self.constellation.bits)
        if spare or not (0 <= start < start + count <= self.payload_len and np.isin(xor_bits, (0, 1)).all()):
            raise UserError(
                f"confirmed bits must be 0 or 1, one a byte, for whole symbols within the {self.payload_len} "
                "of a payload"
            )
        if not (self.learning and burst in self._recent):
            return False
        (earlier, name), at = self._recent[burst], self.pilot_len + start + np.arange(count)
        labels = Labels.of_map(at, np.asarray(xor_bits), self.constellation, name)
        self.runner.confirm(replace(earlier, labels=labels))
        return True

    def pilot_share(self, symbols: np.ndarray) -> float:
        """The share of the energy at the head of `symbols` that the pilots explain, at their best CFOs."""
        samples = self._samples(symbols[: self.pilot_len])
        return rough_search(samples).share if samples else 0.0

    def _samples(self, symbols: np.ndarray) -> Samples | None:
        """Those of a burst's `symbols` that are measurements, or None if too few pilots are."""
        time = _measured(symbols, self.pilot_len).nonzero()[0]
        sent = self.pilots[time[: np.searchsorted(time, self.pilot_len)]]
        if len(sent) < self.pilot_len and not tell_apart(sent, self.constellation):
            return None
        return Samples(symbols[time], time, Pilots(np.arange(len(sent)), sent), self.constellation)

    def _track(self, samples: Samples, true_channel: Channel | None) -> Track | None:
        match self.runner.demapper.gains:
            case "true" | "best" if true_channel:
                return Track(true_channel.at(samples.time))
            case "true":
                raise UserError("the genie needs the true channel, which only relay_channel's tags carry")
            case "pilots" | "none" as gains:
                return from_pilots(samples, must_match=gains == "pilots")
        return self._tracker.track(samples, whole=len(samples.x) == self.pilot_len + self.payload_len)

    def _keep(self, burst: Burst) -> None:
        self._recent[self.bursts] = replace(burst), self._last_map  # A copy, without what it has cached.
        if len(self._recent) > max(4, CONFIRMABLE_SYMBOLS // len(burst.x)):
            self._recent.popitem(last=False)

    def _describe(self, track: Track, pilots: Pilots, llr: np.ndarray) -> dict[str, Any]:
        gains, noise = track.channel.gains.astype(complex), track.channel.noise
        power_a, power_b = np.maximum(energy(gains).mean(axis=1), 1e-10 * noise)
        sent = self.constellation.bits_of(maps.mapped(self.constellation, self._last_map)[pilots.sent])
        return {
            "network_map": self._last_map,
            "snr_db": float(10 * np.log10(power_a / noise)),
            "gain": float(np.sqrt(power_b / power_a)),
            "phase_deg": float(np.angle(gains[1, 0] * gains[0, 0].conjugate(), deg=True)),
            "cfo_a": track.cfo[0],
            "cfo_b": track.cfo[1],
            "pilot_errors": int(np.count_nonzero((llr[pilots.at].ravel() > 0) != sent)),
        }


def _measured(symbols: np.ndarray, pilot_len: int) -> np.ndarray:
    """Which symbols are measurements."""
    size = np.abs(symbols)
    pilots = np.sort(size[:pilot_len][np.isfinite(size[:pilot_len])])
    usual = pilots[3 * len(pilots) // 4] if len(pilots) else 0
    if not LEVEL_RANGE[0] < usual < LEVEL_RANGE[1]:
        return np.zeros(len(symbols), bool)
    known = size < OUTLIER_RATIO * usual
    # Sources can cancel exactly, without noise. If no pilot did, a zero is a radio's silence.
    return known & (size > 0) if pilots[0] > 0 else known
