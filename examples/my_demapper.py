"""A demapper of your own. Copy this file, change the network, and compare it with ours:

./run apps/relay_sim.py --demapper examples.my_demapper:MyDemapper em ann --compression 1 --warm-up 300
"""

import numpy as np
import torch
from torch import nn

from relaychart.relay.demappers import Burst, Demapper


class MyDemapper(Demapper):
    """Learns where the receiver really puts each point, and how it squeezes the noise around it."""

    network: nn.Module  # Under this name, its weights are what `state_path` and `--model` save.

    def __init__(self) -> None:
        # From a point's I and Q to a shift and a shape. The last layer starts at zero, which gives `em`.
        with torch.random.fork_rng([]):
            torch.manual_seed(0)
            self.network = nn.Sequential(nn.Linear(2, 32), nn.Tanh(), last := nn.Linear(32, 5, bias=False))
        nn.init.zeros_(last.weight)
        self.optimiser = torch.optim.Adam(self.network.parameters(), lr=0.01)

    def log_densities(self, burst: Burst) -> torch.Tensor:
        """[pairs, n] of each sample, under a Gaussian near where each pair of symbols should put it."""
        level = np.sqrt(np.mean(np.abs(burst.channel.gains) ** 2))  # A radio's level is arbitrary.
        points = torch.view_as_real(torch.from_numpy(burst.points / level))
        miss = torch.from_numpy((burst.x - burst.points) / burst.channel.noise**0.5)
        shift_i, shift_q, squeeze_i, squeeze_q, shear = self.network(points).unbind(-1)
        i, q = (miss.real - shift_i) * squeeze_i.exp(), (miss.imag - shift_q) * squeeze_q.exp()
        return squeeze_i + squeeze_q - (i + shear * q) ** 2 - q**2

    def train(self, burst: Burst) -> None:
        """One step on the pilots. `possible` marks the pair that each of them sent."""
        at, possible = burst.labels
        self.optimiser.zero_grad()
        (-self.log_densities(burst.at(at))[torch.from_numpy(possible)].mean()).backward()
        self.optimiser.step()

    @torch.no_grad()
    def log_likelihoods(self, burst: Burst) -> np.ndarray:
        return self.log_densities(burst).numpy()
