"""What stage 2 or 3 learns about identity, with the memories that it takes."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from model.config import ROI_SIZE
from model.stage import EMBEDDING, Stage
from model.wavelets import hfqe, high_frequency_energy
from training.config import Recipe
from training.corpus import UNLABELLED
from training.losses.identity import Memory, classification_loss, triplet_loss


class Views(NamedTuple):
    """People as one stage saw them."""

    maps: Tensor  # their RoIs of the backbone's map
    tokens: Tensor
    embeddings: Tensor
    labels: Tensor


class Sightings(NamedTuple):
    """What a step saw of each person, kept until the gradients no longer need the memories."""

    labels: Tensor
    embeddings: Tensor
    enhanced: Tensor


def select_tokens(tokens: Tensor, strength: Tensor, count: int) -> Tensor:
    """The tokens (N, C, H, W) at the strongest positions, strongest first: (N, count, C)."""
    positions = strength.flatten(1).topk(count).indices
    return tokens.flatten(2).transpose(1, 2).take_along_dim(positions[..., None], 1)


class ReidLoss(nn.Module):
    def __init__(self, stage: Stage, identities: int, recipe: Recipe, high_frequency: bool) -> None:
        super().__init__()
        self.settings, self.waves = recipe.identity, recipe.high_frequency
        queue, momentum = self.settings.queue, self.settings.momentum
        self.ranks = round(self.waves.tokens * ROI_SIZE[0] * ROI_SIZE[1]) if high_frequency else 0
        self.classes = nn.Parameter(torch.zeros(identities, EMBEDDING))
        self.oim = Memory(identities, queue, 1, EMBEDDING, momentum)
        self.tokens = Memory(identities, queue, self.ranks, 2 * stage.sizes.tokens, momentum)

    def forward(
        self, stage: Stage, views: Views
    ) -> tuple[dict[str, Tensor], dict[str, Tensor], Sightings]:
        """Losses, figures to log, and sightings."""
        settings, (maps, tokens, embeddings, labels) = self.settings, views
        oim = self.oim.loss(embeddings[:, None], labels, settings.oim_scale)
        classes = classification_loss(
            embeddings,
            self.oim.known(labels),
            self.classes,
            self.oim.written[: len(self.classes)],
            settings.class_scale,
            settings.label_smoothing,
        )
        losses = {
            "oim": settings.oim_weight * oim,
            "identity": settings.class_weight * classes / (labels != UNLABELLED).sum().clamp(min=1),
            "triplet": settings.triplet_weight * triplet_loss(embeddings, labels),
        }
        figures = {}
        enhanced = embeddings.new_zeros(len(labels), self.ranks, tokens.shape[1])
        if self.ranks:
            original = select_tokens(tokens, tokens.detach().norm(dim=1), self.ranks)
            loss = self.tokens.loss(original, labels, self.waves.scale)
            losses["high_frequency"] = self.waves.weight * loss
            with torch.no_grad():
                if self.waves.enhance:
                    # Rounding down would send every negative LL to minus a whole step.
                    maps, figures["low_band_kept"] = hfqe(maps.relu(), self.waves.quantisation_step)
                tokens = stage.tokenise(stage.project(maps), settings.token_exchange)
                energy = high_frequency_energy(tokens, self.waves.drop_low_band)
                enhanced = select_tokens(tokens, energy, self.ranks).float()
        return losses, figures, Sightings(labels, embeddings.detach(), enhanced)

    @torch.no_grad()
    def begin_at(self, centres: Tensor) -> None:
        """Give every identity a place at once, where it would wait for its first sighting."""
        self.classes.copy_(F.normalize(centres))
        self.oim.rows[0, : len(centres)] = self.classes
        self.oim.written[: len(centres)] = True

    @torch.no_grad()
    def remember(self, seen: Sightings) -> None:
        known = self.oim.written[: len(self.classes)].clone()
        self.oim.update(seen.embeddings[:, None], seen.labels)
        self.tokens.update(seen.enhanced, seen.labels)
        # A class starts at its first sighting, not at random, which would harm a trained model.
        self.classes.copy_(self.classes.where(known[:, None], self.oim.rows[0, : len(known)]))
