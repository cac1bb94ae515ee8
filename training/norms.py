"""Batch norm for the time of training, in a backbone that is stored with it folded in."""

from typing import Any

import torch
from torch import Tensor, nn

from model.backbones import Backbone


def _normalise(conv: nn.Module, _: Any, output: Tensor) -> Tensor:
    normalised: Tensor = conv.get_submodule("norm")(output) if hasattr(conv, "norm") else output
    return normalised


def _convolutions(backbone: Backbone) -> list[nn.Conv2d]:
    return [module for module in backbone.modules() if isinstance(module, nn.Conv2d)]


@torch.no_grad()
def add_norms(backbone: Backbone, images: Tensor) -> None:
    """To the layers that learn. On a batch like `images`, the backbone gives what it did."""
    learning = [conv for conv in _convolutions(backbone) if conv.weight.requires_grad]
    outputs: dict[nn.Module, tuple[Tensor, Tensor]] = {}

    def measure(conv: nn.Module, _: Any, output: Tensor) -> None:
        outputs[conv] = torch.std_mean(output, (0, 2, 3), correction=0)

    hooks = [conv.register_forward_hook(measure) for conv in learning]
    backbone(images)
    for conv, hook in zip(learning, hooks, strict=True):
        hook.remove()
        norm = nn.BatchNorm2d(conv.out_channels, device=conv.weight.device)
        norm.weight.copy_(outputs[conv][0])
        norm.bias.copy_(outputs[conv][1])
        # Folding left kernels of very different lengths, which one learning rate cannot suit.
        conv.weight /= conv.weight.flatten(1).norm(dim=1).clamp(min=1e-8)[:, None, None, None]
        conv.bias = None
        conv.add_module("norm", norm)
        conv.register_forward_hook(_normalise)


def fold_norms(backbone: Backbone) -> None:
    for conv in _convolutions(backbone.eval()):
        if isinstance(norm := getattr(conv, "norm", None), nn.BatchNorm2d):
            del conv.norm
            fused = nn.utils.fuse_conv_bn_eval(conv, norm)
            conv.weight, conv.bias = fused.weight, fused.bias
