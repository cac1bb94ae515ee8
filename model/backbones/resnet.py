"""The backbones for scenes. Their batch norm is folded into the convolutions."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.models.resnet import Bottleneck, ResNet

from model.backbones import Backbone, normalised

NORM_KEYS = ("running_mean", "running_var", "weight", "bias")


class Channels(NamedTuple):
    """Channels that can only be dropped together, by the names of the convolutions at each end."""

    writers: list[str]
    readers: list[str]


class _ResNet(Backbone):
    def __init__(self, blocks: tuple[int, ...]) -> None:
        super().__init__()
        resnet = ResNet(Bottleneck, [*blocks, 1][:4], norm_layer=nn.Identity)
        self.names = ["conv1", *(f"layer{number + 1}" for number in range(len(blocks)))]
        for name in self.names:
            self.add_module(name, resnet.get_submodule(name))
        for _, conv in self._convolutions():
            conv.bias = nn.Parameter(torch.zeros(conv.out_channels))

    def layers(self) -> list[nn.Module]:
        return [self.get_submodule(name) for name in self.names]

    def _convolutions(self) -> Iterator[tuple[str, nn.Conv2d]]:
        for name, module in self.named_modules():
            if isinstance(module, nn.Conv2d) and name.partition(".")[0] in self.names:
                yield name, module

    def _layer_maps(self, images: Tensor) -> list[Tensor]:
        """At strides 4, 8, 16 and so on."""
        stem, *layers = self.layers()
        maps = [F.max_pool2d(stem(normalised(images, next(stem.parameters()))).relu(), 3, 2, 1)]
        for layer in layers:
            maps.append(layer(maps[-1]))
        return maps[1:]

    def load_pretrained(self, state: Mapping[str, Tensor]) -> None:
        """A ResNet-50 that has torchvision's names, under any prefix."""
        first = next((key for key in state if "layer1.0.conv1" in key), "")
        prefix = first.partition("layer1")[0]
        for name, conv in self._convolutions():
            norm = prefix + name.replace("conv", "bn").replace("downsample.0", "downsample.1")
            mean, variance, gain, shift = (state[f"{norm}.{key}"] for key in NORM_KEYS)
            weight, bias = nn.utils.fuse_conv_bn_weights(
                state[f"{prefix}{name}.weight"], None, mean, variance, 1e-5, gain, shift
            )
            conv.load_state_dict({"weight": weight, "bias": bias})


class CutResNet50(_ResNet):
    """The paper's: ResNet-50 up to layer3."""

    channels, strides = 1024, (16,)

    def __init__(self, blocks: tuple[int, ...], gain: float) -> None:
        super().__init__(blocks[:3])
        self.gain = gain

    def forward(self, images: Tensor) -> list[Tensor]:
        return [self._layer_maps(images)[-1] * self.gain]


class PyramidResNet(_ResNet):
    """A ResNet-50 under a feature pyramid. The sides of an image are multiples of 32.

    Where it ends at layer3, that map is pooled to make the coarsest level.
    """

    channels, strides = 128, (8, 16, 32)
    POOLINGS = 3  # each lets a cell see 128 pixels more

    def __init__(self, blocks: tuple[int, ...], widths: Sequence[Sequence[int]] = ()) -> None:
        super().__init__(blocks)
        width, self.blocks = self.channels, blocks
        wide = (256 * 2 ** min(layer, len(blocks) - 1) for layer in (1, 2, 3))
        self.narrow = nn.ModuleList(nn.Conv2d(inputs, width, 1) for inputs in wide)
        self.context = nn.Conv2d((1 + self.POOLINGS) * width, width, 1)
        self.smooth = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1) for _ in self.strides)
        for conv in (*self.narrow, self.context, *self.smooth):
            weight, bias = conv.parameters()
            # The maps of a ResNet-50 from COCO are small, and the pyramid's should start near 1.
            gain = 8.0 if conv in self.narrow else 1.4
            nn.init.normal_(weight, std=gain / weight[0].numel() ** 0.5)
            nn.init.zeros_(bias)
        if widths:
            counts = [1, *(1 + 2 * count for count in blocks)]
            if [len(row) for row in widths] != counts:
                raise ValueError(f"model.widths needs lists of {counts} numbers")
            flat = (width for row in widths for width in row)
            for channels, width in zip(self.channel_sets(), flat, strict=True):
                self._cut(channels, width)

    def conv(self, name: str) -> nn.Conv2d:
        return cast(nn.Conv2d, self.get_submodule(name))

    def channel_sets(self) -> list[Channels]:
        """In the order of `ModelConfig.widths`."""
        trunks = [Channels(["conv1"], [])]
        sets = trunks[:]
        for layer, count in enumerate(self.blocks, 1):
            blocks = [f"layer{layer}.{number}" for number in range(count)]
            shortcut = f"{blocks[0]}.downsample.0"
            trunks[-1].readers.extend([shortcut, f"{blocks[0]}.conv1"])
            writers = [shortcut, *(f"{block}.conv3" for block in blocks)]
            trunks.append(Channels(writers, [f"{block}.conv1" for block in blocks[1:]]))
            sets.append(trunks[-1])
            sets += [
                Channels([f"{block}.conv{n}"], [f"{block}.conv{n + 1}"])
                for block in blocks
                for n in (1, 2)
            ]
        for level in range(len(self.strides)):
            trunks[min(level + 2, len(self.blocks))].readers.append(f"narrow.{level}")
        return sets

    def _cut(self, channels: Channels, width: int) -> None:
        for conv in map(self.conv, channels.writers):
            conv.weight, conv.bias = (nn.Parameter(p[:width].clone()) for p in conv.parameters())
            conv.out_channels = width
        for conv in map(self.conv, channels.readers):
            conv.weight, conv.in_channels = nn.Parameter(conv.weight[:, :width].clone()), width

    def forward(self, images: Tensor) -> list[Tensor]:
        wide = self._layer_maps(images)[1:]
        if len(wide) < len(self.strides):
            wide.append(F.max_pool2d(wide[-1], 2))
        *finer, top = (conv(x) for conv, x in zip(self.narrow, wide, strict=True))
        pooled = [top.relu()]
        for _ in range(self.POOLINGS):
            pooled.append(F.max_pool2d(pooled[-1], 5, 1, 2))
        maps = [self.smooth[2](self.context(torch.cat(pooled, 1)).relu()).relu()]
        for level in (1, 0):
            coarser = F.interpolate(maps[0], scale_factor=2.0).to(top.dtype)
            maps.insert(0, self.smooth[level]((finer[level] + coarser).relu()).relu())
        return maps
