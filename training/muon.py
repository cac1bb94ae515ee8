"""An optimiser that learns more than AdamW from a short run."""

from typing import Any

import torch
from torch import Tensor

MOMENTUM, ITERATIONS, COEFFICIENTS = 0.9, 5, (3.4445, -4.775, 2.0315)
LIKE_ADAM = 0.2  # the usual size of an entry of AdamW's step, so that both take the same rates


def orthogonalised(matrix: Tensor) -> Tensor:
    """With each singular value brought near to 1, by Newton-Schulz iteration."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    (a, b, c), matrix = COEFFICIENTS, matrix / matrix.norm().clamp(min=1e-12)
    for _ in range(ITERATIONS):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(gram.addmm(gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix


class Muon(torch.optim.AdamW):
    """Muon (Jordan et al. 2024) for kernels and matrices, and AdamW for the rest.

    PyTorch's own takes no kernels, and computes in bf16, which is slow on most CPUs.
    """

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None or weight.dim() < 2 or min(weight.shape[:2]) < 16:
                    continue
                state, gradient, weight.grad = self.state[weight], weight.grad, None
                if not state:  # AdamW loads no state that lacks a step
                    state.update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
                ahead = gradient.lerp(state["momentum"].lerp_(gradient, 1 - MOMENTUM), MOMENTUM)
                turn = orthogonalised(ahead.flatten(1))
                size = group["lr"] * LIKE_ADAM * max(turn.shape) ** 0.5
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(turn.reshape(weight.shape), alpha=size)
        return super().step(closure)
