"""A small vision transformer that looks at each crop beside stages 2 and 3.

It shares no weights with them, so it errs on other people than they do.
"""

from collections.abc import Mapping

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

    def load_vit(self, state: Mapping[str, Tensor]) -> None:
        """Take the first layers of a ViT-Tiny/16 that has timm's names."""
        renamed = {
            key.removeprefix("blocks.").replace("attn.", "").replace("mlp.", ""): tensor
            for key, tensor in state.items()
        }
        self.layers.load_state_dict({key: renamed[key] for key in self.layers.state_dict()})
        self.patches.load_state_dict(
            {key: state[f"patch_embed.proj.{key}"] for key in ("weight", "bias")}
        )
        first, rest = state["pos_embed"].tensor_split([1], 1)
        grid = F.interpolate(rest.mT.unflatten(2, (14, 14)), GRID, mode="bicubic")
        self.places.data.copy_(torch.cat([first + state["cls_token"], grid.flatten(2).mT], 1)[0])
