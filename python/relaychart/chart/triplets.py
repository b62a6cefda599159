"""Triplet training."""

import torch


def triplet_loss(
    anchor: torch.Tensor, close: torch.Tensor, far: torch.Tensor, margin: float | torch.Tensor
) -> torch.Tensor:
    """Equation (2), L = max(0, d+ - d- + m), for each row of three [n, dims] tensors."""
    return torch.relu((anchor - close).norm(dim=1) - (anchor - far).norm(dim=1) + margin)
