"""The region proposal network."""

import torch
from torch import Tensor, nn

from model.config import STRIDE, ModelConfig

DELTA_WEIGHTS = (1.0, 1.0)


class RPN(nn.Module):
    corners: Tensor

    def __init__(self, channels: int, config: ModelConfig) -> None:
        super().__init__()
        self.conv = nn.Conv2d(channels, config.rpn_width, 3, padding=1)
        self.predict = nn.Conv2d(config.rpn_width, 5 * len(config.anchors), 1)
        nn.init.normal_(self.predict.weight, std=0.01)
        # Whole twentieths of a pixel, so that a cast of the network to fp16 leaves them alone.
        corners = (torch.tensor([[-w, -h, w, h] for w, h in config.anchors]) * 10).round().int()
        self.register_buffer("corners", corners, persistent=False)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Logits (B, A), deltas (B, A, 4) and anchors (A, 4), ordered by row, column and size."""
        batch, _, height, width = features.shape
        output = self.predict(self.conv(features).relu()).float()
        output = output.permute(0, 2, 3, 1).reshape(batch, -1, 5)
        ys = (torch.arange(height, device=features.device).float() + 0.5) * STRIDE
        xs = (torch.arange(width, device=features.device).float() + 0.5) * STRIDE
        xs, ys = xs[None].expand(height, width), ys[:, None].expand(height, width)
        anchors = torch.stack([xs, ys, xs, ys], -1).reshape(-1, 1, 4) + self.corners / 20
        return output[..., 0], output[..., 1:], anchors.reshape(-1, 4)
