"""Keeps torch's small operations on the calling thread."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from threadpoolctl import ThreadpoolController

_OPENMP = ThreadpoolController().select(user_api="openmp").lib_controllers


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """A context manager, or a decorator when called.

    Split among threads, each small operation waits for a core that the flowgraph is using, which makes
    training many times slower, and sums round differently. OpenMP's limit belongs to the calling thread,
    whereas `torch.set_num_threads` would change the whole program.
    """
    threads = torch.get_num_threads()  # this also makes torch set the thread up now, not after our limit
    for library in _OPENMP:
        library.set_num_threads(1)
    try:
        yield
    finally:
        for library in _OPENMP:
            library.set_num_threads(threads)
