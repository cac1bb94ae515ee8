import copy
import math
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import save_file
from torch.testing import assert_close

from model.config import ModelConfig
from model.network import HAMW
from model.weights import save_weights
from tests.support import ROOT
from tests.support.servers import HOST, free_port
from training.batches import BatchSource
from training.cluster import Cluster
from training.config import BUILT_IN, load_recipe
from training.corpus import UNLABELLED, Corpus, load_corpus
from training.norms import add_norms, fold_norms
from training.run import train
from training.scenes import Targets
from training.start import load_teachers, start_network, with_model_of_start
from training.trainer import Trainer

CPU = Cluster(torch.device("cpu"))


def recipe_of(site, *overrides):
    return load_recipe(str(site / "recipe.toml"), overrides)


def prepared(site, *overrides):
    recipe = recipe_of(site, *overrides)
    corpus = load_corpus(recipe.data, site, 0)
    batches = BatchSource(corpus, recipe)
    return Trainer(HAMW(recipe.model), load_teachers(recipe, site), batches, CPU), batches


def state(run):
    checkpoint = torch.load(run / "checkpoint.pt")
    return checkpoint["objective"], checkpoint["average"], checkpoint["optimizer"]["state"]


@pytest.mark.parametrize("once", ["false", "true"])
def test_a_resumed_run_ends_exactly_where_an_unbroken_one_does(site, monkeypatch, once):
    save_weights(HAMW(recipe_of(site).model), site / "teacher")
    teachers = f'teachers={{crops=["teacher"], once={once}}}'
    taught = teachers, "batches.strangers=4", "schedule.backbone_norms=true"
    taught += (f"batches.lookalikes={int(once == 'true')}",)
    recipe, step = recipe_of(site, *taught), Trainer.train_on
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
        train(recipe_of(site, *taught, "seed=1"), site, site / "whole")


@pytest.mark.parametrize("people", [0, 1])
@pytest.mark.parametrize("second_look", ["true", "false"])
def test_the_loss_is_finite_with_nobody_or_nobody_named(site, people, second_look):
    trainer, batches = prepared(site, "batches.identities=0", f"model.second_look={second_look}")
    boxes = torch.tensor([[[10.0, 10, 40, 80]]]) * people
    targets = Targets(boxes, torch.tensor([[UNLABELLED]]), boxes * 0)
    logged = trainer.train_on(batches[0]._replace(targets=targets))
    assert all(map(math.isfinite, logged.values()))


@pytest.mark.parametrize(
    ("overrides", "stages"),
    [
        ([], 2),
        (["high_frequency.stages=[]"], 0),
        (["high_frequency={stages=[2], enhance=false, drop_low_band=false}"], 1),
        (['model.mixer="attention"', "identity.token_exchange=false"], 2),
        (["model.second_look=false"], 2),
        (['model={preset="paper", scene_size=[96, 160]}', "batches={mosaic=0, scenes=2}"], 2),
        (['schedule={optimizer="sgd", precision="fp32"}', "batches.scenes=0"], 2),
    ],
)
def test_each_ablation_trains(site, overrides, stages):
    trainer, batches = prepared(site, *overrides)
    weight = trainer.objective.network.embedding_stages[1].grow.weight
    before = weight.clone()
    logged = [trainer.train_on(batches[step]) for step in range(2)][-1]
    assert all(map(math.isfinite, logged.values()))
    assert sum(name.endswith("high_frequency") for name in logged) == stages
    assert not torch.equal(before, weight)


def test_crops_alone_leave_the_detector_as_it_was(site):
    trainer, batches = prepared(site, "batches={scenes=0, crops_each=2}")
    before = copy.deepcopy(trainer.average.state_dict())
    for step in range(2):
        trainer.train_on(batches[step])
    after = trainer.average.state_dict()
    changed = {name.partition(".")[0] for name in after if not after[name].equal(before[name])}
    assert changed == {"crops"}


@torch.no_grad()
def test_batch_norm_comes_and_goes_without_changing_the_backbone(site):
    backbone, images = HAMW(recipe_of(site).model).backbone, torch.rand(8, 96, 96, 3) * 255
    before, names = backbone(images), set(backbone.state_dict())
    add_norms(backbone, images)
    assert_close(backbone(images), before, atol=1e-2, rtol=1e-2)
    running = backbone.eval()(images)
    fold_norms(backbone)
    assert_close(backbone(images), running, atol=1e-4, rtol=1e-3)
    assert set(backbone.state_dict()) == names


def test_a_recipe_without_a_model_takes_that_of_its_start(site):
    save_weights(network := HAMW(ModelConfig(blocks=(1, 1, 1))), site / "older")
    recipe = load_recipe("finetune", ['start="older"'])
    assert with_model_of_start(recipe, site).model == network.config
    assert with_model_of_start(recipe_of(site, 'start="older"'), site).model.crops


def test_a_crop_network_goes_on_with_a_finer_grid(site):
    coarse = HAMW(recipe_of(site).model)
    rows = torch.tensor([9.0, 0, 0, 1, 1, 2, 2, 3, 3])  # the class token, then 4 rows of 2
    coarse.crops.backbone.tokenise.places.data = rows[:, None].repeat(1, 64)
    save_weights(coarse, site / "coarse")
    recipe = recipe_of(site, 'start="coarse"', "model.crops.grid=[12, 3]")
    fine = HAMW(recipe.model)
    assert start_network(fine, recipe, site, Corpus()) == []
    first, *places = fine.crops.backbone.tokenise.places[:, 0].tolist()
    assert first == 9
    assert places[3::9] == pytest.approx([0, 1, 2, 3], abs=1e-5)
    assert places[4::9] == pytest.approx(places[3::9])


def test_a_hub_model_of_another_kind_is_named(site, monkeypatch):
    save_file({"stage1.predict.bias": torch.zeros(5)}, other := site / "other.safetensors")
    monkeypatch.setattr("training.start.hf_hub_download", lambda *_: other)
    recipe = recipe_of(site, 'start="hub:some/model"')
    with pytest.raises(ValueError, match="some/model is not a"):
        start_network(HAMW(recipe.model), recipe, site, Corpus())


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
        ("model.crops.widht=1", "model.crops.widht: no such key"),
        ("batches.lookalikes=3", "lookalikes needs teachers"),
        ("model.mixer=wave", "expected a line of TOML"),
    ],
)
def test_a_wrong_setting_is_named(site, override, message):
    with pytest.raises(ValueError, match=message):
        recipe_of(site, override)


def test_a_recipe_changes_only_what_it_names_of_its_base(tmp_path):
    (path := tmp_path / "own.toml").write_text('base = "finetune"\n[schedule]\nsteps = 7')
    assert load_recipe(str(path)) == load_recipe("finetune", ["schedule.steps=7"])
    path.write_text('base = "fine-tune"')
    with pytest.raises(ValueError, match=r"base must be one of: .*finetune"):
        load_recipe(str(path))


@pytest.mark.parametrize("name", BUILT_IN)
def test_built_in_recipes_keep_what_makes_it_hamw(name):
    recipe = load_recipe(name)
    assert recipe.identity.token_exchange
    assert (recipe.model.mixer, recipe.high_frequency.stages) == ("wave", [2, 3])
