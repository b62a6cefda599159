"""What an end node carries, and the traffic of test mode."""

from typing import Protocol

from relaychart.link.mac import frames


class Traffic(Protocol):
    """Payloads of whatever size the present mode allows. Some get lost, and none is reordered."""

    @property
    def busy(self) -> bool:
        """Whether it wants long frames."""

    def next_payload(self, cycle: int, size: int) -> bytes: ...

    def receive(self, payload: bytes) -> None: ...


class SeededTraffic:
    """Frames that a relay with the same seed knows."""

    busy = True

    def __init__(self, source: str, seed: int) -> None:
        self._source, self._seed = source, seed

    def next_payload(self, cycle: int, size: int) -> bytes:
        return frames.seeded_bytes(self._seed, self._source, cycle, size)

    def receive(self, payload: bytes) -> None:
        """The station has counted it, and there is nothing in it."""
