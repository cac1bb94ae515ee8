"""A narrow backbone made from a wide one, so that its training starts near to what that one knows.

Of each set of channels it keeps those from which the rest are best foretold, as far as finding
people depends on them. Then each convolution in turn is fitted, by least squares, to give from
the narrow network's maps what it gave in the wide one.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import islice
from typing import NamedTuple, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.grad import conv2d_input

from model.backbones.resnet import PyramidResNet
from model.network import HAMW
from training.batches import Batch, BatchSource
from training.cascade import run_cascade
from training.config import Batches, Recipe
from training.corpus import Corpus

BATCHES, SCENES_AT_ONCE, SIDE = 24, 4, 384  # what is studied; it takes about 6 GB
RIDGE = 1e-4
Hook = Callable[[str, nn.Conv2d, Tensor, Tensor], Tensor | None]


class Reading(NamedTuple):
    """What one convolution reads, as sums of outer products over its input channels."""

    signal: Tensor  # of the values about their mean
    need: Tensor  # of the loss's gradient


@contextmanager
def _watching(backbone: PyramidResNet, names: Iterable[str], hook: Hook) -> Iterator[None]:
    def call(name: str, conv: nn.Conv2d, inputs: tuple[Tensor], output: Tensor) -> Tensor | None:
        return hook(name, conv, inputs[0], output)

    with ExitStack() as hooks:
        for name in names:
            hooks.enter_context(backbone.conv(name).register_forward_hook(partial(call, name)))
        yield


def _rows(maps: Tensor) -> Tensor:
    return maps.permute(0, 2, 3, 1).flatten(0, 2)


def _attention(gradient: Tensor) -> Tensor:
    """How much each cell counts, (B, 1, H, W): all do, and more where the loss depends on them."""
    pull = gradient.norm(dim=1, keepdim=True)
    share: Tensor = 0.25 + pull / pull.mean().clamp(min=1e-30)
    return share


def study(
    network: HAMW, batches: Sequence[Batch], recipe: Recipe
) -> tuple[dict[str, Reading], dict[str, Tensor]]:
    """Each convolution's reading, and the attention that each cell of its output deserves."""
    backbone = cast(PyramidResNet, network.backbone)
    names = [name for name, conv in backbone.named_modules() if isinstance(conv, nn.Conv2d)]
    readings: dict[str, Reading] = {}
    attention: dict[str, list[Tensor]] = {name: [] for name in names}

    @torch.no_grad()
    def note(name: str, conv: nn.Conv2d, inputs: Tensor, gradient: Tensor) -> None:
        attention[name].append(_attention(gradient))
        if name == "conv1":
            return
        stride, padding = conv.stride, cast(tuple[int, int], conv.padding)
        back = conv2d_input(inputs.shape, conv.weight, gradient, stride, padding)
        values, pulls, shares = _rows(inputs), _rows(back), _rows(_attention(back))
        shares = shares / shares.sum()
        values = (values - shares.T @ values) * shares.sqrt()
        signal, need = readings.get(name, (0, 0))
        readings[name] = Reading(signal + values.T @ values / len(batches), need + pulls.T @ pulls)

    def watch(name: str, conv: nn.Conv2d, inputs: Tensor, output: Tensor) -> Tensor:
        output.requires_grad_().register_hook(partial(note, name, conv, inputs.detach()))
        return output.clone()  # the next step changes its input in place

    with _watching(backbone, names, watch):
        for batch in batches:
            size = batch.scenes.shape[1], batch.scenes.shape[2]
            losses = run_cascade(
                network, backbone(batch.scenes), size, batch.targets, recipe
            ).losses
            torch.stack(list(losses.values())).sum().backward()
    return readings, {name: torch.cat(parts) for name, parts in attention.items()}


def by_use(readings: Sequence[Reading]) -> Iterator[tuple[int, float]]:
    """Channels, each the one that adds most to those before it, with how much that is."""
    signal, need = (torch.stack(parts) for parts in zip(*readings, strict=True))
    floor = RIDGE * signal.diagonal(0, 1, 2).mean(1, keepdim=True) + 1e-30
    needed, free = need @ signal, torch.ones_like(signal[0, 0], dtype=torch.bool)
    for _ in range(len(free)):
        variance = signal.diagonal(0, 1, 2).relu() + floor
        gains = ((signal * needed).sum(1) / variance).sum(0).where(free, -torch.inf)
        best = int(gains.argmax())
        yield best, float(gains[best])
        free[best], foretold = False, signal[:, [best]] / variance[:, best, None, None]
        for matrix in (signal, needed):
            matrix.baddbmm_(matrix[:, :, [best]], foretold, alpha=-1)


def _fit(conv: nn.Conv2d, inputs: Tensor, wanted: Tensor, attention: Tensor) -> None:
    """Correct the weights, by least squares."""
    weight, bias = conv.parameters()
    size = weight[0].numel() + 1
    gram, pull = weight.new_zeros(size, size), weight.new_zeros(size, len(weight))
    for image, target, share in zip(inputs, wanted, attention.flatten(1).sqrt(), strict=True):
        padding = cast(tuple[int, int], conv.padding)
        patches = F.unfold(image, conv.kernel_size, 1, padding, conv.stride)
        patches = F.pad(patches, (0, 0, 0, 1), value=1.0) * share
        gram.addmm_(patches, patches.T)
        pull.addmm_(patches, ((target - conv.forward(image[None])[0]).flatten(1) * share).T)
    gram.diagonal().add_(RIDGE * gram.diagonal().mean())
    change = torch.linalg.solve(gram.double(), pull.double()).T
    weight.add_(change[:, :-1].view(weight.shape))
    bias.add_(change[:, -1])


def _selections(
    narrow: PyramidResNet, readings: Mapping[str, Reading]
) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """Matrices that take the kept channels out of convolutions' outputs, and out of their inputs.

    They also give each channel a deviation near 1, so that one learning rate suits all weights.
    """
    outputs: dict[str, Tensor] = {}
    inputs: dict[str, Tensor] = {}
    for (writers, readers), width in zip(narrow.channel_sets(), _widths(narrow), strict=True):
        own = [readings[name] for name in readers]
        kept = [channel for channel, _ in islice(by_use(own), width)]
        variance = torch.stack([reading.signal.diagonal() for reading in own]).mean(0)
        deviation = (variance + 0.01 * variance.mean() + 1e-12).sqrt()
        outputs |= dict.fromkeys(writers, (1 / deviation).diag()[kept])
        inputs |= dict.fromkeys(readers, deviation.diag()[kept])
    return outputs, inputs


@torch.no_grad()
def transfer(
    wide: PyramidResNet,
    narrow: PyramidResNet,
    scenes: Tensor,
    readings: Mapping[str, Reading],
    attention: Mapping[str, Tensor],
) -> None:
    outputs, inputs = _selections(narrow, readings)

    def kept(name: str, tensor: Tensor, axis: int, ends: Mapping[str, Tensor] = outputs) -> Tensor:
        return (
            (tensor.movedim(axis, -1) @ ends[name].T).movedim(-1, axis) if name in ends else tensor
        )

    wanted: dict[str, list[Tensor]] = {name: [] for name in readings}
    with _watching(wide, readings, lambda n, _, __, y: wanted[n].append(kept(n, y, 1).half())):
        for scene in scenes:
            wide(scene[None])
    for name in attention:
        weight, bias = wide.conv(name).parameters()
        state = {
            "weight": kept(name, kept(name, weight, 0), 1, inputs),
            "bias": kept(name, bias, 0),
        }
        narrow.conv(name).load_state_dict(state)

    def refit(name: str, conv: nn.Conv2d, maps: Tensor, _: Tensor) -> Tensor:
        _fit(conv, maps, torch.cat(wanted.pop(name)), attention[name])
        return conv.forward(maps)

    with _watching(narrow, readings, refit):
        narrow(scenes)


def prune(wide: HAMW, narrow: HAMW, corpus: Corpus, recipe: Recipe) -> None:
    """Set the backbone of `narrow`."""
    ours, theirs = narrow.backbone, wide.backbone
    if not (
        isinstance(ours, PyramidResNet)
        and isinstance(theirs, PyramidResNet)
        and wide.config.blocks == narrow.config.blocks
        and all(a <= b for a, b in zip(_widths(ours), _widths(theirs), strict=True))
    ):
        raise ValueError(
            "model.widths: the start needs a pyramid50 of the same blocks, each at least as wide"
        )
    if not corpus.scenes:
        raise ValueError("model.widths: pruning needs labelled scenes in the data")
    side = min(recipe.batches.mosaic or SIDE, SIDE)
    settings = Batches(scenes=SCENES_AT_ONCE, mosaic=side, large_every=0, identities=0)
    source = BatchSource(corpus, recipe.model_copy(update={"batches": settings}))
    batches = [source[-1 - number] for number in range(BATCHES)]
    for network in (wide.requires_grad_(False), narrow):
        network.to(memory_format=torch.channels_last)
    readings, attention = study(wide, batches, recipe)
    transfer(theirs, ours, torch.cat([batch.scenes for batch in batches]), readings, attention)


def _widths(backbone: PyramidResNet) -> list[int]:
    return [backbone.conv(writers[0]).out_channels for writers, _ in backbone.channel_sets()]
