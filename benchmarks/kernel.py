"""Dictionary.top_k against the fastest of numpy, torch and SimSIMD, called from Python.

./run python benchmarks/kernel.py [--avx2] [--main-only]
"""

import argparse
import os
import sys
from collections.abc import Callable
from functools import partial
from itertools import product

import numpy as np
import simsimd
import torch
from threadpoolctl import threadpool_info, threadpool_limits

from relaychart.chart import Dictionary
from relaychart.sim.walk import load_walk, measure
from stopwatch import race

ARRAYS = {
    128: (2, 4, 16),
    1023: (3, 11, 31),
    1024: (8, 8, 16),
    32768: (4, 8, 1024),
}  # rows, columns, subcarriers
HELD_TO_AVX2 = {
    "OPENBLAS_CORETYPE": "Haswell",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
}


def vectors(count: int, length: int, structured: bool = True) -> np.ndarray:
    """Unit vectors in random order: CSI from the built-in walk, or white noise."""
    rng = np.random.default_rng(0)
    if structured:
        csi = measure(load_walk(), *ARRAYS[length], rng=rng).reshape(-1, length)
        x = csi[rng.permutation(np.flatnonzero(csi.any(axis=1)))[:count]]
    else:
        x = rng.standard_normal((count, 2 * length), np.float32).view(np.complex64)
    return x / np.linalg.norm(x, axis=1, keepdims=True)


def best_first(scores: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    rows = np.arange(len(scores))[:, None]
    index = np.argpartition(scores, -k, axis=1)[:, -k:]
    index = index[rows, np.argsort(-scores[rows, index], axis=1)]
    return index, scores[rows, index]


def peers(atoms: np.ndarray, queries: np.ndarray, k: int, threads: int) -> dict[str, Callable[[], object]]:
    """Each prepares its atoms beforehand, as the kernel does."""
    conjugate = atoms.conj()
    in_torch, queries_in_torch = torch.from_numpy(conjugate), torch.from_numpy(queries)
    rivals: dict[str, Callable[[], object]] = {
        "numpy": lambda: best_first(np.abs(queries @ conjugate.T), k),
        "torch": lambda: (queries_in_torch @ in_torch.T).abs().topk(k),
    }
    if len(queries) <= 32:  # it has no matrix kernel, and falls far behind on larger batches
        rivals["simsimd"] = lambda: best_first(
            np.abs(np.asarray(simsimd.cdist(queries, atoms, metric="vdot", threads=threads))),  # type: ignore[arg-type]
            k,
        )
    return rivals


def compare(
    data: np.ndarray, count: int, batch: int, isa: str | None, k: int = 5, threads: int = 1
) -> tuple[float, float]:
    """Prints a row, and returns the speed-up and our seconds a query."""
    atoms, queries = data[:count], data[-batch:]
    dictionary = Dictionary(atoms, isa)
    torch.set_num_threads(threads)
    with threadpool_limits(threads):
        times = race(
            {"ours": lambda: dictionary.top_k(queries, k, threads)} | peers(atoms, queries, k, threads)
        )
        error = np.abs(
            dictionary.top_k(queries, k)[1] - best_first(np.abs(queries @ atoms.conj().T), k)[1]
        ).max()
    ours = times.pop("ours") / batch
    peer = min(times, key=times.__getitem__)
    theirs = times[peer] / batch
    print(
        f"{data.shape[1]:6} {count:6} {batch:6} {k:3} {ours * 1e6:9.2f} {theirs * 1e6:9.2f} {peer:8}"
        f" {theirs / ours:5.1f} {error:9.0e}",
        flush=True,
    )
    return theirs / ours, ours


def float32_rate() -> float:
    """Operations a second in a large matrix product, which BLAS runs at close to the core's peak."""
    matrix = np.ones((2048, 2048), np.float32)
    other = matrix.copy()
    with threadpool_limits(1):
        return 2 * 2048**3 / race({"": lambda: matrix @ other})[""]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--avx2", action="store_true", help="hold the kernel, BLAS and torch to AVX2")
    parser.add_argument("--main-only", action="store_true", help="only the nine main shapes")
    args = parser.parse_args()
    # BLAS picks its kernels as it loads, so a change needs a new process.
    free = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    wanted = free | HELD_TO_AVX2 if args.avx2 else free
    if wanted != dict(os.environ):
        os.execve(sys.executable, [sys.executable, *sys.argv], wanted)
    isa = "avx2" if args.avx2 else None
    data = vectors(5200, 1024)
    blas = sorted({pool["architecture"] for pool in threadpool_info() if "architecture" in pool})
    print(f"kernel {Dictionary(data[:1], isa).instruction_set}; numpy {np.__version__} on {blas}; µs a query")
    for count in () if args.main_only else (100, 1000, 4096):  # first, while no peer's idle threads spin
        search = partial(Dictionary(data[:count], isa).top_k, data[-4096:], 5)
        times = race({"one": partial(search, 1), "two": partial(search, 2)}, seconds=1, rounds=10)
        print(f"{count} atoms, 4,096 queries: two threads are {times['one'] / times['two']:.2f} times one")
    print("values  atoms  batch   k      ours      best peer     ratio     error")

    main_shapes = {shape: compare(data, *shape, isa) for shape in product((100, 1000, 4096), (1, 32, 1024))}
    ratios = [ratio for ratio, _ in main_shapes.values()]
    print(f"least {min(ratios):.2f}, geometric mean {np.exp(np.mean(np.log(ratios))):.2f}")
    rate, wider = 8 * 1024 * 4096 / main_shapes[4096, 1024][1], 2 if args.avx2 else 4
    print(f"{rate / 1e9:.0f} GOP/s: {rate / wider / float32_rate():.0%} of {wider} times BLAS's float32 rate")
    if args.main_only:
        return

    print("two threads each")
    for count in (100, 1000, 4096):
        compare(data, count, 1024, isa, threads=2)
    print("k = 32")
    for shape in product((100, 1000), (1, 1024)):
        compare(data, *shape, isa, k=32)
    for structured, length in [
        (True, 128),
        (True, 1023),
        (True, 32768),
        (False, 128),
        (False, 1024),
        (False, 32768),
    ]:
        print("CSI" if structured else "white noise")
        data = vectors(1300, length, structured)
        for shape in product((101, 999), (1, 255)):
            compare(data, *shape, isa)


if __name__ == "__main__":
    main()
