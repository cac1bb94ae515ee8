"""Learning from larger networks, which see the same changed pictures as the one in training."""

from collections.abc import Iterable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from model.backbones import Backbone
from model.network import DIMENSIONS, HAMW

NEIGHBOUR_SCALE = 16.0


def principal_axes(vectors: Tensor) -> Tensor:
    """The matrix that narrows teachers' embeddings, side by side, to a student's."""
    seen = vectors.double().cpu()
    axes = torch.linalg.eigh(seen.T @ seen).eigenvectors[:, -DIMENSIONS:]
    # Each of the student's two stages gives half of the length, so the axes are turned at
    # random until either half of them holds about as much.
    turn = torch.linalg.qr(torch.randn(DIMENSIONS, DIMENSIONS, dtype=axes.dtype)).Q
    turned: Tensor = axes @ turn
    return turned.float()


def imitation_losses(embeddings: Tensor, wanted: Tensor) -> dict[str, Tensor]:
    """Unit vectors should point as the `wanted` ones do, and rank each other as those do."""
    with torch.autocast(wanted.device.type, enabled=False):
        own = torch.eye(len(wanted), device=wanted.device) * -1e4
        ours, theirs = (
            (NEIGHBOUR_SCALE * x @ x.T + own).log_softmax(1) for x in (embeddings, wanted)
        )
        return {
            "direction": 1 - (embeddings * wanted).sum(1).mean(),
            "neighbours": 0.1 * F.kl_div(ours, theirs, reduction="batchmean", log_target=True),
        }


class CropTeachers(nn.Module):
    """The teachers' embeddings side by side, narrowed to the student's by their principal axes."""

    axes: Tensor

    def __init__(self, networks: Sequence[HAMW]) -> None:
        super().__init__()
        self.networks = list(networks)  # in a plain list, they stay out of checkpoints
        self.register_buffer("axes", torch.eye(len(networks) * DIMENSIONS, DIMENSIONS))

    @torch.no_grad()
    def _joined(self, crops: Tensor) -> Tensor:
        parts = []
        for network in self.networks:
            pixels = F.interpolate(
                crops.permute(0, 3, 1, 2).float(), network.config.crop_size, mode="bilinear"
            )
            parts.append(network.embed(pixels.permute(0, 2, 3, 1)))
        return torch.cat(parts, 1)

    def fit(self, batches: Iterable[Tensor]) -> None:
        self.axes.copy_(principal_axes(torch.cat([self._joined(crops) for crops in batches])))

    def forward(self, crops: Tensor) -> Tensor:
        joined = self._joined(crops)
        with torch.autocast(crops.device.type, enabled=False):
            return F.normalize(joined @ self.axes)


class SceneTeacher(nn.Module):
    """The student's maps must stay near those of the network that it was pruned from."""

    def __init__(self, teacher: Backbone) -> None:
        super().__init__()
        self.networks = [teacher]

    def forward(self, scenes: Tensor, maps: list[Tensor]) -> Tensor:
        with torch.no_grad():
            wanted = [level.float() for level in self.networks[0](scenes)]
        errors = [
            F.mse_loss(ours.float(), theirs) / theirs.var((0, 2, 3)).mean().clamp(min=1e-6)
            for ours, theirs in zip(maps, wanted, strict=True)
        ]
        return torch.stack(errors).mean()
