"""The charting paper's triplet loss."""

import torch


def triplet_hinge(close: torch.Tensor, far: torch.Tensor, margin: float) -> torch.Tensor:
    """Equation (2), L = max(0, d+ - d- + m), from an anchor's distances to a `close` and a `far` sample."""
    return torch.relu(close - far + margin)


def triplet_loss(anchor: torch.Tensor, close: torch.Tensor, far: torch.Tensor, margin: float) -> torch.Tensor:
    """The same for each row of three [n, dims] tensors of points."""
    return triplet_hinge((anchor - close).norm(dim=1), (anchor - far).norm(dim=1), margin)
