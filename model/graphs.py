"""HAMW's steps under the names that a bundle and its runtimes know them by."""

from torch import Tensor, nn

from model.network import HAMW


class Graph(nn.Module):
    """`name` is propose, stage1, stage2, stage3 or embed."""

    def __init__(self, network: HAMW, name: str) -> None:
        super().__init__()
        self.network, self.name = network, name

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        if self.name == "propose":
            return self.network.propose(*inputs)
        if self.name == "embed":
            return (self.network.embed(*inputs),)
        return self.network.refine(int(self.name[-1]) - 1, *inputs)
