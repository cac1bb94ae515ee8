"""The companion in the weights of hamw 0.1.

It is a small vision transformer that gives 192 of an embedding's numbers. Nothing trains it.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from model.mixers import attend
from model.stage import embedder

WIDTH, HEADS, LAYERS, PATCH = 192, 3, 6, 16  # the first half of ViT-Tiny
INPUT_SIZE, STEPS, GRID = (128, 64), (8, 12), (15, 5)  # patches overlap; each is height, width
STRIPES = 3


class Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.qkv, self.proj = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.fc1, self.fc2 = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.proj(attend(self.qkv(self.norm1(x)), HEADS))
        output: Tensor = x + self.fc2(F.gelu(self.fc1(self.norm2(x))))
        return output


class Companion(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.patches = nn.Conv2d(3, WIDTH, PATCH, stride=STEPS)
        self.places = nn.Parameter(0.02 * torch.randn(1 + GRID[0] * GRID[1], WIDTH))
        self.layers = nn.Sequential(*(Layer() for _ in range(LAYERS)))
        self.norm = nn.LayerNorm(WIDTH)
        self.embed = embedder((1 + STRIPES) * WIDTH, WIDTH)

    def forward(self, crops: Tensor) -> Tensor:
        """RGB bytes (N, H, W, 3), of INPUT_SIZE or a multiple, to unit vectors (N, 192)."""
        pixels = crops.to(self.places.dtype).permute(0, 3, 1, 2) / 127.5 - 1
        pixels = F.avg_pool2d(pixels, crops.shape[1] // INPUT_SIZE[0])
        patches = self.patches(pixels).flatten(2).transpose(1, 2)
        tokens = F.pad(patches, (0, 0, 1, 0)) + self.places  # the class token goes first
        tokens = self.norm(self.layers(tokens))
        stripes = tokens[:, 1:].unflatten(1, (STRIPES, -1)).mean(2).flatten(1)
        return F.normalize(self.embed(torch.cat([tokens[:, 0], stripes], 1)).float())

    def join(self, embeddings: Tensor, axes: Tensor, crops: Tensor) -> Tensor:
        """Narrow the stages' embeddings to `axes`, and add ours. A part weighs by its length."""
        narrowed = F.normalize(F.linear(embeddings.to(axes.dtype), axes).float())
        parts = (narrowed, self(crops))
        return torch.cat([part * (part.shape[1] / axes.shape[1]) ** 0.5 for part in parts], 1)
