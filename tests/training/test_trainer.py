import copy
import math
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import save_file
from torch.testing import assert_close

from model.network import HAMW
from tests.support import ROOT
from tests.support.servers import HOST, free_port
from training.batches import BatchSource, Targets
from training.cluster import Cluster
from training.config import RECIPES, load_recipe
from training.corpus import UNLABELLED, load_corpus
from training.run import train
from training.start import start_network
from training.trainer import Trainer

CPU = Cluster(torch.device("cpu"))


def recipe_of(site, *overrides):
    return load_recipe(str(site / "recipe.toml"), overrides)


def prepared(site, *overrides):
    recipe = recipe_of(site, *overrides)
    corpus = load_corpus(recipe.data, site, 0)
    return Trainer(HAMW(recipe.model), len(corpus.numbers), recipe, CPU), BatchSource(
        corpus, recipe
    )


def state(run):
    checkpoint = torch.load(run / "checkpoint.pt")
    return checkpoint["objective"], checkpoint["average"], checkpoint["optimizer"]["state"]


def test_a_resumed_run_ends_exactly_where_an_unbroken_one_does(site, monkeypatch):
    recipe, step = recipe_of(site), Trainer.train_on
    train(recipe, site, site / "whole")

    def breaking(trainer, batch):
        if trainer.step == 2:
            raise KeyboardInterrupt
        return step(trainer, batch)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "train_on", breaking)
        train(recipe, site, site / "broken")
    train(recipe, site, site / "broken")
    assert_close(state(site / "broken"), state(site / "whole"), atol=0, rtol=0)
    assert state(site / "whole")[0]["reid.stage3.tokens.written"][:2].any()
    assert list((site / "whole/curves").glob("events.*"))
    with pytest.raises(ValueError, match="another seed"):
        train(recipe_of(site, "seed=1"), site, site / "whole")


@pytest.mark.parametrize("people", [0, 1])
def test_the_loss_is_finite_with_nobody_or_nobody_named(site, people):
    trainer, batches = prepared(site, "batches.identities=0")
    boxes = torch.tensor([[10.0, 10, 40, 80]])[:people]
    targets = [Targets(boxes, torch.full((people,), UNLABELLED), boxes[:0])]
    logged = trainer.train_on(batches[0]._replace(targets=targets))
    assert all(map(math.isfinite, logged.values()))


@pytest.mark.parametrize(
    ("overrides", "stages"),
    [
        ([], 2),
        (["high_frequency.stages=[]"], 0),
        (["high_frequency={stages=[2], enhance=false, drop_low_band=false}"], 1),
        (['model.mixer="attention"', "identity.token_exchange=false"], 2),
        (['model={preset="paper", scene_size=[96, 160]}', "batches={mosaic=0, scenes=2}"], 2),
        (['schedule={optimizer="sgd", precision="fp32"}', "batches.scenes=0"], 2),
    ],
)
def test_each_ablation_trains(site, overrides, stages):
    trainer, batches = prepared(site, *overrides)
    before = trainer.objective.network.stage3.grow.weight.clone()
    logged = [trainer.train_on(batches[step]) for step in range(2)][-1]
    assert all(map(math.isfinite, logged.values()))
    assert sum(name.endswith("high_frequency") for name in logged) == stages
    assert not torch.equal(before, trainer.objective.network.stage3.grow.weight)


def test_a_companion_that_trains_alone_leaves_the_rest_as_it_was(site):
    trainer, batches = prepared(site, "companion.alone=true", "batches={scenes=0, crops_each=2}")
    before = copy.deepcopy(trainer.average.state_dict())
    for step in range(2):
        trainer.train_on(batches[step])
    after = trainer.average.state_dict()
    changed = {name.partition(".")[0] for name in after if not after[name].equal(before[name])}
    assert changed == {"companion"}


@pytest.mark.parametrize("start", ["hub:some/model", "other.safetensors"])
def test_a_hub_model_of_another_kind_is_named(site, monkeypatch, start):
    save_file({"stage1.predict.bias": torch.zeros(5)}, other := site / "other.safetensors")
    monkeypatch.setattr("training.start.hf_hub_download", lambda *_: other)
    recipe = recipe_of(site, f'start="{start}"', 'companion.start="some/model"')
    with pytest.raises(ValueError, match="some/model is not a"):
        start_network(HAMW(recipe.model), recipe, site)


WORKER = """
import os, sys, torch
from pathlib import Path
from training import run
from training.config import load_recipe
site, loop = Path(sys.argv[1]), run._loop
def keeping(trainer, *rest):
    loop(trainer, *rest)
    torch.save(trainer.objective.state_dict(), site / os.environ["RANK"])
run._loop = keeping
run.train(load_recipe(str(site / "recipe.toml"), ["schedule.steps=2"]), site, site / "run")
"""


def test_two_processes_keep_weights_and_memories_in_step(site, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    (site / "worker.py").write_text(WORKER)
    place = ["--nproc-per-node=2", f"--master-addr={HOST}", f"--master-port={free_port()}"]
    command = [sys.executable, "-m", "torch.distributed.run", *place, site / "worker.py", site]
    subprocess.run(command, check=True, cwd=ROOT)
    first, second = (torch.load(site / rank) for rank in "01")
    assert_close(first, second, atol=0, rtol=0)
    assert first["reid.stage2.oim.written"].any()


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_a_checkpoint_cannot_run_code(site):
    torch.save({"objective": Trap(site / "sprung")}, site / "trap.pt")
    with pytest.raises(ValueError, match="more than tensors"):
        prepared(site)[0].restore(site / "trap.pt")
    assert not (site / "sprung").exists()


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("schedule.stepz=1", "schedule.stepz: no such key"),
        ('model.mixr="wave"', "model.mixr: no such key"),
        ("schedule.rate=-1", "schedule.rate: .*greater than 0"),
        ("companion.alone=true", "batches.scenes must be 0"),
        ("model.mixer=wave", "expected a line of TOML"),
    ],
)
def test_a_wrong_setting_is_named(site, override, message):
    with pytest.raises(ValueError, match=message):
        recipe_of(site, override)


@pytest.mark.parametrize("name", [path.stem for path in RECIPES.glob("*.toml")])
def test_built_in_recipes_keep_what_makes_it_hamw(name):
    recipe = load_recipe(name)
    assert recipe.identity.token_exchange
    assert (recipe.model.mixer, recipe.high_frequency.stages) == ("wave", [2, 3])
