"""The backbone for crops: a vision transformer, which starts as DINOv2 or as SigLIP."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from model.backbones import PIXEL_MEAN, PIXEL_STD, Backbone, normalised
from model.config import CropConfig
from model.mixers import attend

HEAD_WIDTH = 64


class Layer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(width, 1e-6), nn.LayerNorm(width, 1e-6)
        self.qkv, self.proj = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.fc1, self.fc2 = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
        self.gain1, self.gain2 = nn.Parameter(torch.ones(width)), nn.Parameter(torch.ones(width))

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.proj(attend(self.qkv(self.norm1(x)), x.shape[2] // HEAD_WIDTH)) * self.gain1
        output: Tensor = x + self.fc2(F.gelu(self.fc1(self.norm2(x)))) * self.gain2
        return output


class _Layout(NamedTuple):
    """What a public model calls its parts, and how it normalises pixels."""

    patches: str
    places: str
    norm: str
    layer: str
    qkv: tuple[str, ...]
    parts: dict[str, str]
    mean: tuple[float, ...]
    deviation: tuple[float, ...]


_MLP = {"fc1": "mlp.fc1", "fc2": "mlp.fc2"}
DINOV2 = _Layout(
    "embeddings.patch_embeddings.projection",
    "embeddings.position_embeddings",
    "layernorm",
    "encoder.layer",
    tuple(f"attention.attention.{part}" for part in ("query", "key", "value")),
    {"norm1": "norm1", "norm2": "norm2", "proj": "attention.output.dense", **_MLP},
    (123.675, 116.28, 103.53),
    (58.395, 57.12, 57.375),
)
SIGLIP = _Layout(
    "vision_model.embeddings.patch_embedding",
    "vision_model.embeddings.position_embedding.weight",
    "vision_model.post_layernorm",
    "vision_model.encoder.layers",
    tuple(f"self_attn.{part}_proj" for part in "qkv"),
    {"norm1": "layer_norm1", "norm2": "layer_norm2", "proj": "self_attn.out_proj", **_MLP},
    (127.5,) * 3,
    (127.5,) * 3,
)


class Tokeniser(nn.Module):
    def __init__(self, config: CropConfig) -> None:
        super().__init__()
        self.extra, self.grid = int(config.class_token), config.grid
        self.patches = nn.Conv2d(3, config.width, config.patch, config.patch)
        count = self.extra + math.prod(config.grid)
        self.places = nn.Parameter(0.02 * torch.randn(count, config.width))

    def forward(self, images: Tensor) -> Tensor:
        patches = self.patches(normalised(images, self.places)).flatten(2).transpose(1, 2)
        return F.pad(patches, (0, 0, self.extra, 0)) + self.places  # the class token goes first

    def regridded(self, places: Tensor, rows: int) -> Tensor:
        """The places of a grid with that many rows, stretched to our grid."""
        first, rest = places.float().tensor_split([self.extra])
        theirs = rest.T.unflatten(1, (rows, -1))[None]
        ours = F.interpolate(theirs, self.grid, mode="bicubic", antialias=True)
        return torch.cat([first, ours[0].flatten(1).T])


class ViT(Backbone):
    def __init__(self, config: CropConfig) -> None:
        super().__init__()
        self.config, self.channels, self.strides = config, config.width, (config.patch,)
        self.tokenise = Tokeniser(config)
        self.encoder = nn.Sequential(*(Layer(config.width) for _ in range(config.layers)))
        self.norm = nn.LayerNorm(config.width, 1e-6)

    def layers(self) -> list[nn.Module]:
        return [self.tokenise, *self.encoder, self.norm]

    def forward(self, images: Tensor) -> list[Tensor]:
        tokens = self.norm(self.encoder(self.tokenise(images)))
        if self.config.class_token:  # what it knows of the whole person goes to every place
            tokens = tokens[:, 1:] + tokens[:, :1]
        return [tokens.unflatten(1, self.config.grid).permute(0, 3, 1, 2)]

    def load_pretrained(self, state: Mapping[str, Tensor]) -> None:
        """The first layers of a DINOv2 or, without a class token, a SigLIP from `transformers`."""
        layout = DINOV2 if self.config.class_token else SIGLIP
        own = {f"norm.{key}": state[f"{layout.norm}.{key}"] for key in ("weight", "bias")}
        for number in range(self.config.layers):
            ours, theirs = f"encoder.{number}", f"{layout.layer}.{number}"
            for key in ("weight", "bias"):
                qkv = [state[f"{theirs}.{name}.{key}"] for name in layout.qkv]
                own[f"{ours}.qkv.{key}"] = torch.cat(qkv)
                for part, name in layout.parts.items():
                    own[f"{ours}.{part}.{key}"] = state[f"{theirs}.{name}.{key}"]
            for n in (1, 2):
                gain = state.get(f"{theirs}.layer_scale{n}.lambda1", torch.ones(self.channels))
                own[f"{ours}.gain{n}"] = gain

        # The patches' kernel takes over the difference between their normalisation and ours.
        mean, deviation = (torch.tensor(v)[:, None, None] for v in (layout.mean, layout.deviation))
        kernel = state[f"{layout.patches}.weight"] / deviation
        shift = (kernel * (PIXEL_MEAN - mean)).sum((1, 2, 3))
        own["tokenise.patches.weight"] = kernel * PIXEL_STD
        own["tokenise.patches.bias"] = state[f"{layout.patches}.bias"] + shift

        places = state[layout.places].squeeze(0)
        places = self.tokenise.regridded(places, math.isqrt(len(places)))
        if self.config.class_token:
            places[0] += state["embeddings.cls_token"][0, 0]
        own["tokenise.places"] = places
        self.load_state_dict(own)
