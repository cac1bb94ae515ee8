"""ResNet-50 cut after layer3, with its frozen batch norm folded into the convolutions."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torchvision.models.resnet import Bottleneck, ResNet

CHANNELS = (64, 256, 512, 1024)
PIXEL_MEAN, PIXEL_STD = 114.0, 57.6


class Backbone(nn.Module):
    def __init__(self, blocks: tuple[int, int, int], gain: float) -> None:
        super().__init__()
        resnet = ResNet(Bottleneck, [*blocks, 1], norm_layer=nn.Identity)
        self.conv1, self.maxpool = resnet.conv1, resnet.maxpool
        self.layer1, self.layer2, self.layer3 = resnet.layer1, resnet.layer2, resnet.layer3
        self.gain = gain
        for conv in self.modules():
            if isinstance(conv, nn.Conv2d):
                conv.bias = nn.Parameter(torch.zeros(conv.out_channels))

    def forward(self, images: Tensor) -> list[Tensor]:
        """RGB bytes (B, H, W, 3) to the maps of the stem and the layers, at strides 4, 4, 8, 16."""
        pixels = (images.to(self.conv1.weight.dtype) - PIXEL_MEAN) / PIXEL_STD
        stem = self.maxpool(self.conv1(pixels.permute(0, 3, 1, 2)).relu())
        first = self.layer1(stem)
        second = self.layer2(first)
        return [stem, first, second, self.layer3(second) * self.gain]

    def freeze(self, layers: int) -> None:
        """Stop training the stem and the first `layers` layers."""
        for part in (self.conv1, self.layer1, self.layer2, self.layer3)[: layers + 1]:
            part.requires_grad_(False)

    def load_resnet(self, state: Mapping[str, Tensor]) -> None:
        """Take the weights of a ResNet-50 that has torchvision's names, under any prefix."""
        prefix = next(key for key in state if "layer1.0.conv1" in key).partition("layer1")[0]
        for name, conv in self.named_modules():
            if isinstance(conv, nn.Conv2d):
                norm = prefix + name.replace("conv", "bn").replace("downsample.0", "downsample.1")
                weight, bias = nn.utils.fuse_conv_bn_weights(
                    state[f"{prefix}{name}.weight"],
                    None,
                    state[f"{norm}.running_mean"],
                    state[f"{norm}.running_var"],
                    1e-5,
                    state[f"{norm}.weight"],
                    state[f"{norm}.bias"],
                )
                conv.load_state_dict({"weight": weight, "bias": bias})
