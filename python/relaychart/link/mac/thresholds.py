"""The SNR in dB at which each mode loses one frame in ten, as `benchmarks/link_thresholds.py` measures it.

Rows are BPSK, QPSK, 16-QAM and 64-QAM, and columns the code rates from 1/3 to 5/6.
For two sources at once, it is the SNR of each when their levels are equal. It is infinite where 35 dB is
not enough, as the phase noise is then what limits it.
"""

import numpy as np

from relaychart.link.phy.coding import PUNCTURING

_NEVER = [np.inf] * len(PUNCTURING)

THRESHOLDS_DB = {
    "alone": np.ravel(
        [
            [-1.8, -0.9, -0.5, 0.1, 0.7, 1.4, 2.0, 2.8, 3.0, 3.6, 4.0],
            [1.4, 2.4, 2.9, 3.5, 4.2, 4.8, 5.2, 5.9, 6.2, 6.8, 7.3],
            [7.1, 8.2, 9.1, 9.7, 10.5, 11.3, 11.7, 12.5, 13.0, 13.7, 14.1],
            [11.4, 13.2, 14.0, 15.0, 16.1, 16.9, 17.6, 18.9, 19.2, 19.7, 20.3],
        ]
    ),
    "joint": np.ravel(
        [
            [-1.9, -0.9, -0.3, 0.3, 1.0, 1.5, 2.1, 2.9, 3.0, 3.7, 4.1],
            [1.5, 2.4, 2.9, 3.7, 5.0, 6.2, 7.9, 8.9, 10.0, 11.4, 12.4],
            [9.6, 13.8, 15.6, 17.2, 18.6, 19.7, 21.6, 22.7, 24.0, 25.8, 27.3],
            _NEVER,
        ]
    ),
    "xor": np.ravel(
        [
            [0.3, 1.1, 1.6, 2.0, 2.4, 3.0, 3.3, 3.8, 4.1, 4.7, 4.9],
            [6.5, 7.8, 9.0, 9.6, 11.2, 11.8, 13.4, 15.3, 16.0, 19.3, 20.5],
            [20.5, 22.4, 23.4, 25.0, 26.9, 28.3, 31.0, *[np.inf] * 4],
            _NEVER,
        ]
    ),
}
