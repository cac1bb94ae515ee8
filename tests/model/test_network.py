from dataclasses import replace

import pytest
import torch
from safetensors.torch import save_file
from torch.testing import assert_close

from model.config import PRESETS
from model.mixers import WaveLevel
from model.network import HAMW
from model.stage import exchange_tokens
from model.wavelets import haar
from model.weights import load_network, save_weights


def small(preset, **changes):
    torch.manual_seed(0)
    return HAMW(replace(PRESETS[preset], blocks=(1, 1, 1), **changes)).eval()


@pytest.mark.parametrize(
    ("preset", "mixer"), [("serving", "wave"), ("serving", "attention"), ("paper", "wave")]
)
@torch.inference_mode()
def test_a_batch_gives_what_its_images_give_alone(preset, mixer):
    network = small(preset, mixer=mixer)
    for name, parameter in network.named_parameters():
        if "mixer" in name:  # they start at zero, which would hide them
            parameter.normal_(std=0.05)
    images = torch.randint(256, (2, 256, 128, 3), dtype=torch.uint8)
    boxes = torch.tensor(
        [[[0.0, 0, 40, 90], [50, 99, 128, 256]], [[9, 9, 90, 200], [1, 2, 30, 40]]]
    )

    def outputs(rows):
        scores, proposals, *maps = network.propose(images[rows])
        return (
            scores,
            proposals,
            *network.refine(2, maps[2], boxes[rows]),
            network.embed(images[rows]),
        )

    together = outputs(slice(None))
    assert_close([part[1:] for part in together], list(outputs(slice(1, 2))), atol=1e-3, rtol=1e-3)
    assert_close(together[-1].norm(dim=1), torch.ones(2))
    assert together[-1].shape == (2, 512)


def test_a_wave_level_is_a_linear_layer_on_the_four_bands():
    level, x = WaveLevel(6), torch.randn(2, 6, 16, 8)
    bands = haar(x).flatten(1, 2).permute(0, 2, 3, 1)
    assert_close(level.mix(x), level.bands(bands).permute(0, 3, 1, 2))


@pytest.mark.parametrize("seed", range(4))
def test_token_exchange_permutes_one_row_or_column(seed):
    torch.manual_seed(seed)
    tokens = torch.arange(20.0).reshape(20, 1, 1, 1).expand(20, 2, 16, 8)
    exchanged = exchange_tokens(tokens)
    moved = (exchanged != tokens).any(0).any(0)
    assert (moved.any(1).sum(), moved.any(0).sum()) in ((1, 8), (16, 1))
    assert_close(exchanged.sort(0).values, tokens)


@torch.inference_mode()
def test_the_companion_has_its_share_of_every_similarity():
    network, crops = small("serving"), torch.randint(256, (2, 256, 128, 3), dtype=torch.uint8)
    stages = torch.nn.functional.normalize(network.embed_by_stages(crops)[:, :320])
    expected = (320 * torch.dot(*stages) + 192 * torch.dot(*network.companion(crops))) / 512
    assert_close(torch.dot(*network.embed(crops)), expected)


@torch.inference_mode()
def test_one_step_embeddings_and_their_queries_have_no_companion():
    network = small("serving", second_look=False)
    crops = torch.randint(256, (1, 256, 128, 3), dtype=torch.uint8)
    assert_close(network.embed(crops), network.embed_by_stages(crops))


def test_weights_that_do_not_mention_a_companion_have_none(tmp_path):
    config = {"config": '{"blocks": [1, 1, 1]}'}
    save_file(small("serving", companion=False).state_dict(), tmp_path / "weights", config)
    assert load_network(tmp_path / "weights").companion is None


def test_weights_carry_their_configuration(tmp_path):
    network = small("paper")
    save_weights(network, tmp_path / "weights")
    loaded = load_network(tmp_path / "weights")
    assert loaded.config == network.config
    assert_close(loaded.state_dict(), network.state_dict(), atol=1e-3, rtol=1e-3)
