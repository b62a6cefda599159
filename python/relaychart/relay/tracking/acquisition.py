"""Finds both sources' CFOs with no earlier knowledge of them.

Pilots at the head of a burst give a CFO far too roughly to predict the phase at its end. So the fit grows:
each stretch is good enough to start one twice as long. Several starts are followed until one is clearly best.

A weak source can slip on the way. But raising x to the power of the constellation's symmetry wipes the
symbols off each source, and leaves a spectral line at that multiple of its CFO. Those lines give
further starts.
"""

import numpy as np
from scipy import fft

from relaychart.dsp.phasors import wrapped
from relaychart.relay.tracking.carriers import Carriers, Fit, refined
from relaychart.relay.tracking.pilots import PilotFit, least_squares
from relaychart.relay.tracking.samples import Samples

MAX_CFO = 0.1  # Cycles a symbol, either way, that the pilots are searched over.
FIRST_STRETCH = (64, 256)  # Symbols: twice the pilots, within these.
STARTS = 12  # The best fits to the pilots, that are followed.
STEPS = 6  # Of EM on each stretch.
LINES = 3  # One for each source, and one to spare.
LINE_STARTS = 5  # The pairs of their CFOs that fit the pilots best.
HOPELESS = 12.0  # Nats behind the best trial: odds of 1 in 160,000.
FINE = 4  # Phases count as equal within 1 / FINE of the constellation's symmetry.


def rough_search(samples: Samples) -> PilotFit:
    """The first pilots' best fit over all CFOs."""
    return least_squares(
        samples.first(_first_stretch(samples)), _grid(np.zeros(2), MAX_CFO, _coarse_step(samples))
    )


def acquire(samples: Samples) -> Fit | None:
    """The best fit, or None if the pilots match at no CFO."""
    stretch = _first_stretch(samples)
    head, same_phase = samples.first(stretch), 1 / (FINE * samples.constellation.symmetry)
    rough, _, matches = rough_search(samples)
    if not matches:
        return None
    # Start near the rough CFOs, and double the stretch until it is the whole burst.
    trials = least_squares(
        head, _grid(rough.cfo[0], _coarse_step(samples), same_phase / stretch), STARTS
    ).carriers
    while stretch < len(samples.x):
        trials = _survivors(refined(trials, samples.first(stretch), STEPS), same_phase / (2 * stretch))
        stretch *= 2
    # Add the starts from the spectrum, weed all out with a few steps, and take the rest to convergence.
    lines = _spectral_lines(samples)
    from_lines = least_squares(samples, np.array([lines, lines]), LINE_STARTS).carriers
    trials = Carriers(*map(np.concatenate, zip(trials, from_lines, strict=True)))
    trials = _survivors(refined(trials, samples, STEPS // 2), same_phase / (2 * stretch))
    return Fit.of(_survivors(refined(trials, samples), 0).trials(np.s_[:1]), samples)


def _first_stretch(samples: Samples) -> int:
    return int(np.clip(2 * len(samples.pilots.at), *FIRST_STRETCH))


def _coarse_step(samples: Samples) -> float:
    """A CFO that turns the first pilots by a quarter of a turn, or less if they are few."""
    return 1 / (4 * np.clip(len(samples.pilots.at), FIRST_STRETCH[0] / 4, FIRST_STRETCH[1]))


def _grid(middle: np.ndarray, reach: float, step: float) -> np.ndarray:
    """[2, candidates] CFOs around each source's `middle`."""
    steps = np.ceil(reach / step)
    return middle[:, None] + step * np.arange(-steps, steps + 1)


def _spectral_lines(samples: Samples) -> np.ndarray:
    """The CFOs that the strongest lines may stand for."""
    power, size = samples.constellation.symmetry, fft.next_fast_len(FINE * int(samples.time[-1] + 1))
    wiped = np.zeros(size, np.complex64)
    wiped[samples.time] = (samples.x / np.abs(samples.x).mean()) ** power
    height = np.abs(fft.fft(wiped))
    peaks = (height >= np.roll(height, 1)) & (height > np.roll(height, -1))
    lines = np.argsort(-height * peaks)[:LINES, None] / size
    return wrapped((lines + np.arange(power)) / power).ravel()


def _survivors(fit: Fit, same_cfo: float) -> Carriers:
    """The trials that still have a chance, the best first, less those that have run into a better one."""
    order = np.argsort(-fit.log_likelihood)
    order = order[fit.log_likelihood[order] >= fit.log_likelihood[order[0]] - HOPELESS]
    cfo = fit.carriers.cfo[order]
    same = np.abs(cfo - cfo[:, None]).max(axis=2) < same_cfo
    return fit.carriers.trials(order[~np.tril(same, -1).any(axis=1)])
