"""Blocks that help to test others."""

import threading

from relaychart.blocks.base import Block


class Gate(Block):
    """Passes a stream on with the tags of these `keys`, and has it locked once `after` items have gone by."""

    def __init__(self, kind, after=1, keys=()):
        super().__init__("gate", [kind], [kind])
        self.after, self.keys = after, keys
        self.reached, self.released = threading.Event(), threading.Event()

    def process(self, items):
        self.emit(items, tags=[(index, key, value) for key in self.keys for index, value in self.tags(key)])
        if self.emitted >= self.after:
            self.reached.set()
            self.released.wait()

    def run_with_a_lock(self, graph, locks=1):
        graph.start()
        self.reached.wait()
        for _ in range(locks):
            graph.lock()
        self.released.set()
        for _ in range(locks):
            graph.unlock()
        graph.wait()
