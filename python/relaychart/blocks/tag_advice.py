"""What to tell a user whose demapper gets no bursts, or none that begin with its pilots."""

import logging
from collections.abc import Iterable

import numpy as np

from relaychart.relay.receiver import Receiver

PATIENCE = 10  # Bursts, or their length in symbols.
SEARCHED = 64  # Symbols either way, within which the pilots are looked for.
_log = logging.getLogger(__name__)


class TagAdvice:
    """Each complaint is logged once: when patience runs out, or when a shorter stream ends."""

    def __init__(self, receiver: Receiver, tag_key: str, tag_offset: int) -> None:
        self._receiver, self._key, self._offset = receiver, tag_key, tag_offset
        self._symbols, self._tagged, self._said = 0, False, False
        self._other_keys: set[str] = set()
        self._unmatched: list[np.ndarray] = []

    @property
    def wants_keys(self) -> bool:
        return not (self._tagged or self._said)

    def saw_stream(self, symbols: int, keys: Iterable[str]) -> None:
        """While it `wants_keys`: a chunk, and the keys of all its tags."""
        self._symbols += symbols
        self._other_keys.update(keys)
        self._tagged = self._key in self._other_keys
        if self._symbols >= PATIENCE * (self._receiver.pilot_len + self._receiver.payload_len):
            self._say_if_untagged()

    def saw_burst(self, symbols: np.ndarray) -> None:
        if not (self._receiver.matched_bursts or self._said):
            self._unmatched.append(symbols[: self._receiver.pilot_len + SEARCHED].copy())
            if len(self._unmatched) == PATIENCE:
                self._say_if_unmatched()

    def stream_ended(self) -> None:
        self._say_if_untagged()
        self._say_if_unmatched()

    def _say_if_untagged(self) -> None:
        if self.wants_keys and self._symbols:
            others = ", ".join(sorted(self._other_keys)[:10])
            self._say(
                f"{self._symbols:,} symbols came with no '{self._key}' tag, so nothing was demapped. "
                + (f"They had {others}: " if others else "They had no tags at all: ")
                + "set tag_key to the tag that marks each burst's first pilot"
            )

    def _say_if_unmatched(self) -> None:
        if self._unmatched and not (self._receiver.matched_bursts or self._said):
            self._say(
                f"the pilots matched in none of {len(self._unmatched)} bursts, so every LLR was 0. "
                + self._likely_cause()
            )

    def _likely_cause(self) -> str:
        early = min(self._receiver.pilot_len // 2, SEARCHED)
        padded = [np.r_[np.full(early, np.nan, np.complex64), each] for each in self._unmatched]
        shares = [
            np.median([self._receiver.pilot_share(each[first:]) for each in padded])
            for first in range(early + SEARCHED)
        ]
        if max(shares) > 0.5:
            return f"They do match with tag_offset={self._offset + int(np.argmax(shares)) - early}"
        return "Check the pilots, the modulation and tag_offset, and that there is one sample a symbol"

    def _say(self, text: str) -> None:
        self._said = True
        _log.warning("relay_demapper: %s.", text)
