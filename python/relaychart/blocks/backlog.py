"""Work that a block hands to a thread of its own, so that its input never waits."""

import threading
from collections import deque
from collections.abc import Callable


class Backlog:
    """Runs jobs in order, and counts their sizes against `limit` so that the caller can bound them."""

    def __init__(self, limit: int) -> None:
        self._limit, self._waiting, self._closed = limit, 0, False
        self._jobs: deque[tuple[Callable[[], None], int]] = deque()
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._run, name="relaychart backlog", daemon=True)
        self._thread.start()

    @property
    def room(self) -> int:
        return self._limit - self._waiting

    def wait_for_room(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self.room > 0)

    def put(self, job: Callable[[], None], size: int) -> None:
        """Queue `job`, which must not raise. The caller looks at `room` first."""
        with self._changed:
            self._jobs.append((job, size))
            self._waiting += size
            self._changed.notify_all()

    def close(self) -> None:
        """Return once every queued job has run."""
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._jobs or self._closed)
                if not self._jobs:
                    return
                job, size = self._jobs.popleft()
                self._waiting -= size
                self._changed.notify_all()
            job()
