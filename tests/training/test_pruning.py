import pytest
import torch
from torch.testing import assert_close

from model.network import HAMW
from model.weights import load_network, save_weights
from tests.training.test_trainer import recipe_of
from training.corpus import Corpus, load_corpus
from training.muon import Muon, orthogonalised
from training.pruning import Reading, by_use
from training.run import train
from training.start import start_network, with_model_of_start

WIDTHS = "model.widths=[[64], [32, 16, 16], [32, 16, 16], [32, 16, 16]]"
PRUNED = (WIDTHS, 'start="wide"')


@pytest.fixture
@torch.no_grad()
def wide(site, monkeypatch):
    """A detector in which, past the stem, no more channels of a set do anything than are kept."""
    monkeypatch.setattr("training.pruning.BATCHES", 3)
    torch.manual_seed(0)
    network = HAMW(recipe_of(site).model)
    for writers, _ in network.backbone.channel_sets()[1:]:
        convs = [network.backbone.conv(name) for name in writers]
        idle = torch.randperm(convs[0].out_channels)[16:]
        for conv in convs:
            conv.weight *= 3
            conv.weight[idle] = 0
    save_weights(network, site / "wide")
    return load_network(site / "wide")


def test_pruning_finds_the_channels_that_work_and_keeps_the_maps(site, wide):
    recipe = recipe_of(site, *PRUNED)
    narrow = HAMW(recipe.model)
    assert start_network(narrow, recipe, site, load_corpus(recipe.data, site, 0)) == []
    assert narrow.backbone.conv("layer3.0.conv3").weight.shape == (32, 16, 1, 1)
    images = torch.rand(1, 96, 128, 3) * 255
    for ours, theirs in zip(narrow.backbone(images), wide.backbone(images), strict=True):
        assert (ours - theirs).norm() < 0.02 * theirs.norm()


def test_a_channel_adds_nothing_after_its_twin_or_where_nothing_needs_it():
    signal = torch.tensor([[4.0, 4, 0, 0], [4, 4, 0, 0], [0, 0, 1, 0], [0, 0, 0, 100]])
    order, gains = zip(*by_use([Reading(signal, torch.tensor([1.0, 1, 1, 0]).diag())]), strict=True)
    assert order[:2] == (0, 2)
    assert gains == pytest.approx([8, 1, 0, 0], abs=0.02)


def test_a_pruned_detector_trains_under_its_teacher_and_loads_again(site, wide):
    recipe = recipe_of(site, *PRUNED, 'teachers.scenes="wide"', 'schedule.optimizer="muon"')
    train(recipe, site, site / "run")
    assert load_network(site / "run/weights.safetensors").config == recipe.model
    later = recipe_of(site, 'start="run/weights.safetensors"')
    assert with_model_of_start(later, site).model.widths == recipe.model.widths


@pytest.mark.parametrize(
    ("override", "message"),
    [
        (WIDTHS, "needs labelled scenes"),
        (WIDTHS.replace("64", "80"), "at least as wide"),
        ("model.widths=[[64], [32]]", r"lists of \[1, 3, 3, 3\] numbers"),
    ],
)
def test_what_cannot_be_pruned_is_named(site, wide, override, message):
    recipe = recipe_of(site, *PRUNED, override)
    with pytest.raises(ValueError, match=message):
        start_network(HAMW(recipe.model), recipe, site, Corpus())


def test_muon_steps_as_far_in_a_weak_direction_as_in_a_strong_one():
    strengths = torch.logspace(-1.5, 0, 16)
    gradient = torch.linalg.qr(torch.randn(48, 16)).Q * strengths
    assert_close(torch.linalg.svdvals(orthogonalised(gradient)), torch.ones(16), atol=0.35, rtol=0)


def test_muon_goes_on_from_its_state_as_if_it_had_not_stopped():
    def fitted(stop):
        torch.manual_seed(0)
        conv, images = torch.nn.Conv2d(16, 16, 3), torch.randn(4, 16, 5, 5)
        optimizer, losses = Muon(conv.parameters(), lr=0.01), []
        for step in range(6):
            if step == stop:
                state, optimizer = optimizer.state_dict(), Muon(conv.parameters())
                optimizer.load_state_dict(state)
            losses.append((loss := conv(images).square().mean()).item())
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
        return losses

    losses = fitted(3)
    assert losses == fitted(None)
    assert losses[-1] < losses[0] / 2
