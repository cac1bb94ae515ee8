"""The orthonormal 2-D Haar transform, and the two training-time operations built on it."""

import torch
import torch.nn.functional as F
from torch import Tensor

# Rows are LL, LH, HL, HH; columns are a 2x2 block read row by row. The matrix is its own inverse.
HAAR = torch.tensor([[1, 1, 1, 1], [1, 1, -1, -1], [1, -1, 1, -1], [1, -1, -1, 1]]) / 2


def haar(x: Tensor) -> Tensor:
    """(N, C, H, W) to the bands LL, LH, HL, HH: (N, 4, C, H/2, W/2)."""
    blocks = F.pixel_unshuffle(x, 2).unflatten(1, (-1, 4))
    return torch.einsum("bp,ncphw->nbchw", HAAR.to(x), blocks)


def inverse_haar(bands: Tensor) -> Tensor:
    blocks = torch.einsum("bp,nbchw->ncphw", HAAR.to(bands), bands)
    return F.pixel_shuffle(blocks.flatten(1, 2), 2)


def hfqe(x: Tensor, step: float) -> tuple[Tensor, Tensor]:
    """High-frequency quantisation enhancement: round LL down to multiples of `step`.

    Returns the enhanced map and the share of LL values that are not zero afterwards.
    """
    bands = haar(x)
    low = torch.floor((bands[:, :1] + 0.5) / step) * step
    return inverse_haar(torch.cat([low, bands[:, 1:]], 1)), (low != 0).float().mean()


def high_frequency_energy(tokens: Tensor, drop_low_band: bool = True) -> Tensor:
    """The L2 norm of the high bands at each position of the token grid: (N, H, W)."""
    bands = haar(tokens)[:, int(drop_low_band) :].flatten(1, 2)
    energy: Tensor = F.interpolate(bands, tokens.shape[-2:], mode="bilinear").norm(dim=1)
    return energy
