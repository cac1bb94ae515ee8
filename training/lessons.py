"""What the teachers make of each crop, asked once and kept, so that no step waits for them.

The student sees a changed crop and must give the lesson of the unchanged one. A lesson leaves out
what its camera adds, and leans towards the same person's other crops, so it is a better embedding
than the teachers' own.
"""

import math
from collections.abc import Sequence
from itertools import groupby

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from model.network import DIMENSIONS, HAMW
from training.corpus import UNLABELLED, Corpus
from training.datasets.records import Crop
from training.handover import embed_crops
from training.losses.distillation import principal_axes

STUDENT_CROPS = 2000
LOOKALIKES = 12  # of each identity


def _embedded(network: HAMW, crops: list[Crop]) -> Tensor:
    return torch.from_numpy(embed_crops(network, crops)).double()  # which autocast leaves alone


def _means(vectors: Tensor, groups: Tensor) -> Tensor:
    """For each vector, the mean of its group."""
    _, numbers, counts = groups.unique(return_inverse=True, return_counts=True)
    sums = vectors.new_zeros(len(counts), vectors.shape[1]).index_add_(0, numbers, vectors)
    means: Tensor = sums / counts[:, None]
    return means[numbers]


class Lessons(nn.Module):
    table: Tensor  # in the order of Corpus.rows

    def __init__(self, networks: Sequence[HAMW], corpus: Corpus) -> None:
        super().__init__()
        self.networks, self.corpus = list(networks), corpus  # a plain list stays out of checkpoints
        self.register_buffer("table", torch.zeros(len(corpus.rows), DIMENSIONS))

    def fit(self, student: HAMW) -> Tensor:
        """Ask the teachers. Returns each identity's mean lesson."""
        crops = list(self.corpus.rows)
        seen = torch.cat([_embedded(network, crops) for network in self.networks], 1)
        numbers = {camera: n for n, camera in enumerate(dict.fromkeys(c.camera for c in crops))}
        seen = seen - _means(seen, torch.tensor([numbers[crop.camera] for crop in crops]))
        seen = F.normalize(seen @ principal_axes(seen).double())

        # Of all the turns of these axes, a student that has learned before needs the one it knows.
        some = slice(None, None, math.ceil(len(crops) / STUDENT_CROPS))
        left, _, right = torch.linalg.svd(seen[some].T @ _embedded(student, crops[some]))
        seen = seen @ left @ right

        people = self._people()
        self.table.copy_(F.normalize(seen + (people != UNLABELLED)[:, None] * _means(seen, people)))
        return self.centres()

    def _people(self) -> Tensor:
        return torch.tensor([self.corpus.number(crop.identity) for crop in self.corpus.rows])

    def centres(self) -> Tensor:
        """Each identity's mean lesson."""
        people = self._people()
        named, sums = people != UNLABELLED, torch.zeros(len(self.corpus.numbers), DIMENSIONS)
        return F.normalize(sums.index_add_(0, people[named], self.table.cpu()[named]))

    def lookalikes(self) -> list[list[int]]:
        """For each identity, the likest others of its data set: a site would give itself away."""
        centres, found = self.centres(), []
        sites = groupby(self.corpus.numbers.items(), lambda item: item[0].partition("/")[0])
        for numbers in (torch.tensor([number for _, number in items]) for _, items in sites):
            likeness = (centres[numbers] @ centres[numbers].T).fill_diagonal_(-2)
            found += numbers[likeness.topk(min(LOOKALIKES, len(numbers) - 1)).indices].tolist()
        return found
