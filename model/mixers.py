"""Token mixers. Each maps (N, C, H, W) to the update that the encoder adds to its tokens."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from model.config import ROI_SIZE
from model.wavelets import HAAR


class WaveLevel(nn.Module):
    """One Haar level: the four bands, an MLP to `width`, and a learned upsampling."""

    haar: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("haar", HAAR.clone(), persistent=False)
        self.bands = nn.Linear(4 * width, width)
        self.smooth = nn.Conv2d(width, width, 3, padding=1, groups=width)

    def mix(self, low: Tensor) -> Tensor:
        # A Haar transform followed by a linear layer is one 2x2 convolution of stride 2. Its
        # kernel depends on the weights alone, so runtimes fold it and never build the bands.
        weight = self.bands.weight.unflatten(1, (4, -1)).transpose(1, 2)
        kernel = (weight @ self.haar.to(weight.dtype)).unflatten(2, (2, 2))
        return F.conv2d(low, kernel, self.bands.bias, stride=2)

    def forward(self, low: Tensor) -> Tensor:
        mixed: Tensor = self.smooth(F.interpolate(self.mix(low).relu(), ROI_SIZE, mode="bilinear"))
        return mixed


class MultiWaveMixer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        halvings = min(ROI_SIZE).bit_length() - 1
        self.levels = nn.ModuleList(WaveLevel(width) for _ in range(halvings))
        self.join = nn.Conv2d(halvings * width, width, 1)
        for parameter in self.join.parameters():
            nn.init.zeros_(parameter)  # a new mixer leaves a trained head as it was

    def forward(self, tokens: Tensor) -> Tensor:
        low, levels = tokens, []
        for level in self.levels:
            levels.append(level(low))
            low = 2 * F.avg_pool2d(low, 2)  # the LL band
        update: Tensor = self.join(torch.cat(levels, 1))
        return update


def attend(qkv: Tensor, heads: int) -> Tensor:
    """Self-attention: queries, keys and values side by side (N, T, 3C) to (N, T, C)."""
    parts = qkv.unflatten(2, (3 * heads, -1)).transpose(1, 2).chunk(3, 1)
    return F.scaled_dot_product_attention(*parts).transpose(1, 2).flatten(2)


class AttentionMixer(nn.Module):
    """Self-attention, which makes the network COAT."""

    HEADS = 8

    def __init__(self, width: int) -> None:
        super().__init__()
        self.qkv = nn.Linear(width, 3 * width)
        self.out = nn.Linear(width, width)
        for parameter in self.out.parameters():
            nn.init.zeros_(parameter)

    def forward(self, tokens: Tensor) -> Tensor:
        update: Tensor = self.out(attend(self.qkv(tokens.flatten(2).transpose(1, 2)), self.HEADS))
        return update.transpose(1, 2).reshape(tokens.shape)


MIXERS = {"wave": MultiWaveMixer, "attention": AttentionMixer}
