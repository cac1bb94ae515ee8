"""The losses that tell people apart. Labels are identity numbers, or UNLABELLED."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from training.corpus import UNLABELLED

TRIPLET_MARGIN = 0.3


class Memory(nn.Module):
    """A table with one row for each identity, then a queue of unlabelled people.

    A row is K unit vectors, ordered by rank. With K = 1 its loss is OIM; with a row of tokens it
    is the high-frequency augmentation loss. Rows that were never written take no part.
    """

    rows: Tensor
    written: Tensor
    cursor: Tensor

    def __init__(
        self, identities: int, queue: int, ranks: int, width: int, momentum: float
    ) -> None:
        super().__init__()
        self.identities, self.queue, self.momentum = identities, queue, momentum
        self.register_buffer("rows", torch.zeros(ranks, identities + queue, width))
        self.register_buffer("written", torch.zeros(identities + queue, dtype=torch.bool))
        self.register_buffer("cursor", torch.tensor(0))

    def knows(self, labels: Tensor) -> Tensor:
        """Which labels have a row. An identity's first sample has none, and adds no loss."""
        known = labels != UNLABELLED
        known[known.clone()] = self.written[labels[known]]
        return known

    def loss(self, vectors: Tensor, labels: Tensor, scale: float) -> Tensor:
        """Mean cross-entropy of vectors (N, K, C), each against the vectors of its own rank."""
        known, named = self.knows(labels), int((labels != UNLABELLED).sum())
        vectors, labels = F.normalize(vectors[known].float(), dim=2), labels[known]
        logits = (scale * vectors.transpose(0, 1) @ self.rows.transpose(1, 2)).float()
        logits = logits.masked_fill(~self.written, -torch.inf).flatten(0, 1)
        total = F.cross_entropy(logits, labels.repeat(len(self.rows)), reduction="sum")
        return total / (len(self.rows) * max(named, 1))

    @torch.no_grad()
    def update(self, vectors: Tensor, labels: Tensor) -> None:
        vectors = F.normalize(vectors.float(), dim=2).transpose(0, 1)
        # Samples of one identity update its row in turn: round n takes the n-th of each.
        turns = (labels[:, None] == labels).tril(-1).sum(1).masked_fill(labels == UNLABELLED, -1)
        for turn in range(int(turns.max()) + 1 if len(turns) else 0):
            rows, new = labels[turns == turn], vectors[:, turns == turn]
            blend = self.momentum * self.rows[:, rows] + (1 - self.momentum) * new
            self.rows[:, rows] = F.normalize(blend, dim=2)  # an unwritten row is 0: a plain copy
            self.written[rows] = True
        if self.queue:
            new = vectors[:, labels == UNLABELLED][:, -self.queue :]
            places = self.cursor + torch.arange(new.shape[1], device=labels.device)
            rows = self.identities + places % self.queue
            self.rows[:, rows], self.written[rows] = new, True
            self.cursor.add_(new.shape[1]).remainder_(self.queue)


def classification_loss(
    embeddings: Tensor,
    labels: Tensor,
    classes: Tensor,
    seen: Tensor,
    scale: float,
    smoothing: float,
) -> Tensor:
    """Cosine softmax over the `seen` rows of `classes`, which include every label."""
    logits = (scale * embeddings @ F.normalize(classes[seen]).T).float()
    columns = seen.cumsum(0)[labels] - 1
    if not len(labels):
        return logits.sum()
    return F.cross_entropy(logits, columns, label_smoothing=smoothing)


def triplet_loss(embeddings: Tensor, labels: Tensor) -> Tensor:
    """Batch-hard: each sample's least similar match should beat its most similar stranger."""
    if not len(labels):
        return embeddings.sum()
    cosines = (embeddings @ embeddings.T).float()
    same = labels[:, None] == labels
    match = cosines.masked_fill(~same, 1).amin(1)
    stranger = cosines.masked_fill(same, -1).amax(1)
    return (stranger - match + TRIPLET_MARGIN).relu().mean()


def pair_loss(embeddings: Tensor, labels: Tensor, scale: float) -> Tensor:
    """Each match against all strangers, by softmax."""
    logits = scale * (embeddings @ embeddings.T).float()
    same = labels[:, None] == labels
    strangers = logits.masked_fill(same, -1e4).logsumexp(1, keepdim=True)
    matches = same.clone().fill_diagonal_(False)
    return F.softplus(strangers - logits)[matches].sum() / matches.sum().clamp(min=1)
