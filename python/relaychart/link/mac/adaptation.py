"""Rate adaptation: from what a receiver has measured of late, each mode's chance of getting a frame across.

A slot's SNR varies from block to block. By the Chernoff bound on a decoder's wrong turns, it is worth

    effective SNR = -β log(mean of exp(-SNR / β)),   β = 4 / (least distance)²

Wrong turns come at random, and ten times more rarely with each dB. So a frame whose effective SNR is a margin
of m dB above its mode's threshold, where a tenth are lost, arrives with the chance 0.9 ^ (10 ^ -m). The mean
of that over the recent slots allows for fading. An outer loop corrects the margin from the frames' real
fates.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from relaychart.link.mac.thresholds import THRESHOLDS_DB
from relaychart.link.phy.equaliser import response
from relaychart.link.phy.estimation import SlotChannel
from relaychart.link.phy.mode import CONSTELLATIONS, MODES, Mode
from relaychart.relay.gaussian import energy

_BETAS = np.array([[4 / each.least_distance**2] for each in CONSTELLATIONS])
_CONSTELLATION_OF = [CONSTELLATIONS.index(mode.constellation) for mode in MODES]
_BITS = np.array([mode.bits for mode in MODES])

_MEMORY = 32  # slots: two seconds at 250 kBd, and so some ten fades even at 5 Hz
# So many slots in a row beyond all the others mean a change. By chance that is 1 in 2,500 of a full memory.
_RUN = 3
# The outer loop's belief in how much worse the link is than the model says. A priori it is within a dB or so.
_LOSSES_DB = np.arange(-3, 15, 0.1)
_LOG_PRIOR = -np.abs(_LOSSES_DB)
_FORGETTING = 1 - 1 / 160  # a slot: ten seconds, after which a mode that failed is tried again
_BAD_LUCK = 0.01  # the share of frames that are lost, or arrive, whatever the margin


@dataclass(frozen=True)
class Quality:
    """Of one sender in one slot."""

    snr_db: np.ndarray  # [MODES] effective
    echoes: float = 0.0  # their power over the noise's

    @classmethod
    def of_snrs(cls, snrs: np.ndarray, echoes: float = 0.0) -> "Quality":
        effective = -_BETAS[:, 0] * (logsumexp(-snrs / _BETAS, axis=1) - np.log(len(snrs)))
        return cls(10 * np.log10(np.maximum(effective, 1e-3))[_CONSTELLATION_OF], echoes)

    @classmethod
    def of(cls, channel: SlotChannel, sender: str, back_off_db: float = 0.0) -> "Quality":
        """As it would be at full power. A turbo equaliser gets the SNR of equal capacity without echoes."""
        snrs, taps = (
            channel.snrs(sender).astype(float) * 10 ** (back_off_db / 10),
            channel.signals[sender].taps,
        )
        mean = float(snrs.mean()) + 1e-9
        equalised = np.expm1(np.log1p(mean * energy(response(taps))).mean())
        return cls.of_snrs(snrs * equalised / mean, mean * (1 - float(energy(taps)[len(taps) // 2])))


def _chance(margin_db: np.ndarray) -> np.ndarray:
    return 0.9 ** (10 ** -np.clip(margin_db, -3, 6))


class Forecast:
    """One hop's margins in the recent slots, and the outer loop."""

    def __init__(self) -> None:
        self._margins: deque[np.ndarray] = deque(maxlen=_MEMORY)
        self._log_likelihood = np.zeros_like(_LOSSES_DB)

    def add(self, margins_db: np.ndarray, mode: Mode | None = None, arrived: float = 0.0) -> None:
        """A slot's margins [senders, MODES]; if it used this hop, its `mode` and the share that arrived."""
        self._margins.append(margins_db)
        levels = [float(each[:, 0].mean()) for each in self._margins]
        earlier, latest = levels[:-_RUN], levels[-_RUN:]
        if len(earlier) >= _RUN and (min(latest) > max(earlier) or max(latest) < min(earlier)):
            self._margins = deque(list(self._margins)[-_RUN:], _MEMORY)
        self._log_likelihood *= _FORGETTING
        if mode:
            margins = margins_db[:, MODES.index(mode), None] - _LOSSES_DB
            chance = _BAD_LUCK + (1 - 2 * _BAD_LUCK) * _chance(margins).mean(axis=0)
            self._log_likelihood += arrived * np.log(chance) + (1 - arrived) * np.log(1 - chance)

    def chances(self) -> np.ndarray:
        """[MODES], of the worse sender. With nothing measured, only the sturdiest mode has a good one."""
        margins = np.array(self._margins or [[THRESHOLDS_DB["alone"][0] - THRESHOLDS_DB["alone"]]])
        loss_db = _LOSSES_DB[np.argmax(self._log_likelihood + _LOG_PRIOR)]
        return _chance(margins - loss_db).mean(axis=0).min(axis=0)

    def best(self, allowed: np.ndarray | bool = True) -> tuple[Mode, float]:
        """The mode with the most goodput, and its chance.

        A hop takes about half of the air time, and a frame lost on it wastes the other hop's too. So a
        per cent of chance is worth two of rate.
        """
        chances = self.chances()
        # Where no mode has a chance, the first that is allowed is the sturdiest.
        place = int(np.argmax(np.where(allowed, np.maximum(chances**2 * _BITS, 1e-4), 0)))
        return MODES[place], float(chances[place])


def margins_alone(quality: Quality) -> np.ndarray:
    """[1, MODES] in dB."""
    return (quality.snr_db - THRESHOLDS_DB["alone"])[None]


def margins_overlapping(a: Quality, b: Quality, scheme: str) -> np.ndarray:
    """[2, MODES] in dB. As on any multiple-access channel, there is a bound on each and on their sum.

    The pair's decoders have to get going while half of both senders' echoes still count as noise.
    """
    own = np.concatenate([margins_alone(a), margins_alone(b)])
    mean_snr = (10 ** (a.snr_db / 10) + 10 ** (b.snr_db / 10)) / 2
    together = 10 * np.log10(mean_snr / (1 + (a.echoes + b.echoes) / 2)) - THRESHOLDS_DB[scheme]
    return np.minimum(own.min(axis=0, keepdims=True) if scheme == "xor" else own, together)
