"""Network-coding maps, and the one step from a demapper's log-likelihoods to LLRs.

A map gives each pair of symbols (a, b) the number of one symbol:

    xor       a ^ b
    rotated   a ^ b', where b' is the number of B's point after a quarter turn, j·point(b)
    a, b      that source's own symbol

Where B arrives a quarter turn from A, pairs with different XORs land on the same spot, and no SNR can tell
them apart. They have the same rotated form. A node that knows its own symbol can undo either map.
"""

from functools import cache

import numpy as np

from relaychart.errors import UserError
from relaychart.relay import NETWORK_MAPS
from relaychart.relay.constellation import Constellation
from relaychart.relay.gaussian import one_thread_product
from relaychart.relay.probability import NEGLIGIBLE, log_sum_exp


@cache
def mapped(constellation: Constellation, name: str) -> np.ndarray:
    """[pairs] the number that the map `name` gives each pair."""
    a, b = constellation.pairs
    maps = {"xor": a ^ b, "a": a, "b": b}
    if constellation.symmetry == 4:
        maps["rotated"] = a ^ constellation.nearest(1j * constellation.points)[b]
    if name not in maps:
        raise UserError(f"the maps of {constellation.name} are {', '.join(maps)}, not {name!r}")
    return maps[name]


def choices(constellation: Constellation, network_map: str) -> tuple[str, ...]:
    """The maps among which a relay picks. BPSK needs no rotated form, and has none."""
    if network_map not in NETWORK_MAPS:
        raise UserError(f"the network map must be one of {', '.join(NETWORK_MAPS)}, not {network_map!r}")
    return ("xor", "rotated") if network_map == "adaptive" and constellation.symmetry == 4 else ("xor",)


def llrs(
    log_likelihoods: np.ndarray,
    constellation: Constellation,
    of: str = "xor",
    prior_a: np.ndarray | None = None,
    prior_b: np.ndarray | None = None,
    max_log: bool = False,
) -> np.ndarray:
    """float32 [n * bits] LLRs of the bits of the map `of`, from `log_likelihoods` [pairs, n].

        LLR = log Σ p(x | pair) P(pair) over the pairs whose bit is 1, less the same where it is 0

    A positive LLR means 1. The priors are a decoder's LLRs [n * bits] of each source's bits. The LLRs of a
    source leave out each bit's own prior, so they can go back to its decoder. With `max_log`, each sum is
    taken to be its largest term.
    """
    add_up = np.max if max_log else log_sum_exp
    joint, priors = log_likelihoods, {"a": prior_a, "b": prior_b}
    for source, prior in priors.items():
        if prior is not None:
            # A decoder may be certain, but the other bits' evidence must not be rounded away beside that.
            priors[source] = prior = np.clip(prior, NEGLIGIBLE, -NEGLIGIBLE).astype(np.float32)
            bits = constellation.bits_of(mapped(constellation, source)).reshape(-1, constellation.bits)
            joint = joint + one_thread_product(bits, prior.reshape(-1, constellation.bits).T)
    by_symbol = add_up(joint[_members(constellation, of)], 1)
    by_bit = by_symbol[None] if constellation.bits == 1 else add_up(by_symbol[_bit_members(constellation)], 2)
    posterior, own_prior = (by_bit[:, 1] - by_bit[:, 0]).T.ravel(), priors.get(of)
    return (posterior if own_prior is None else posterior - own_prior).astype(np.float32, copy=False)


def surest(candidates: dict[str, np.ndarray]) -> str:
    """The name of the LLRs that expect the fewest errors: each bit is wrong with odds of exp(-|LLR|)."""
    if len(candidates) == 1:
        return next(iter(candidates))
    return max(candidates, key=lambda name: np.tanh(np.abs(candidates[name]) / 2).sum(dtype=float))


@cache
def _members(constellation: Constellation, name: str) -> np.ndarray:
    """[M, M] the pairs that have each number under a map."""
    return np.argsort(mapped(constellation, name), kind="stable").reshape(constellation.size, -1)


@cache
def _bit_members(constellation: Constellation) -> np.ndarray:
    """[bits, 2, M / 2] the numbers in which each bit is 0, and 1."""
    bits = constellation.bits_of(np.arange(constellation.size)).reshape(constellation.size, -1)
    return np.argsort(bits.T, kind="stable").reshape(constellation.bits, 2, -1)
