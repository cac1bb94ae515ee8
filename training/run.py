"""`hamw train`: from a recipe to a weights file."""

import time
from pathlib import Path

import torch
from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn
from torch.utils.data import DataLoader
from torch.utils.tensorboard import SummaryWriter

from model.network import HAMW
from training.batches import BatchSource
from training.cluster import join_cluster
from training.config import Recipe
from training.corpus import load_corpus
from training.handover import hand_over
from training.lessons import Lessons
from training.start import load_teachers, start_network, with_model_of_start
from training.trainer import Trainer

CHECKPOINT_FILE, RECIPE_FILE = "checkpoint.pt", "recipe.json"


def _check_same_recipe(recipe: Recipe, out: Path) -> None:
    """A run may be made longer or use other workers; anything else is a new run."""
    free = {"schedule": {"steps", "minutes", "checkpoint_minutes"}, "batches": {"workers"}}
    before = Recipe.model_validate_json((out / RECIPE_FILE).read_text()).model_dump(exclude=free)
    changed = [
        key for key, value in recipe.model_dump(exclude=free).items() if before[key] != value
    ]
    if changed:
        raise ValueError(f"{out} holds a run with another {', '.join(changed)}: choose a new --out")


def _loop(trainer: Trainer, source: BatchSource, out: Path, console: Console) -> None:
    recipe, leads = trainer.recipe, trainer.cluster.rank == 0
    batches = DataLoader(
        source,
        batch_size=None,
        sampler=range(trainer.step, recipe.schedule.steps),
        num_workers=recipe.batches.workers,
        pin_memory=trainer.cluster.device.type == "cuda",
    )
    curves = SummaryWriter(out / "curves", purge_step=trainer.step + 1) if leads else None
    saved = trainer.clock = time.monotonic()
    with Progress(*Progress.get_default_columns(), TimeElapsedColumn(), console=console) as bar:
        task = bar.add_task("training", total=1.0)
        for batch in batches:
            if trainer.progress >= 1:
                break
            logged = trainer.train_on(batch)
            status = f"step {trainer.step}, loss {logged['loss']:.2f}"
            bar.update(task, completed=trainer.progress, description=status)
            if curves:
                for name, value in logged.items():
                    curves.add_scalar(name, value, trainer.step)
                due = time.monotonic() - saved >= recipe.schedule.checkpoint_minutes * 60
                if due or trainer.progress >= 1:
                    trainer.save(out / CHECKPOINT_FILE)
                    saved = time.monotonic()
                    console.print(f"{status}, {trainer.seconds:.0f} s: checkpoint saved")
    if curves:
        curves.close()


def train(recipe: Recipe, root: Path, out: Path) -> None:
    """Train into the folder `out`, going on from its checkpoint if it has one."""
    recipe = with_model_of_start(recipe, root)
    with join_cluster() as cluster:
        console = Console(stderr=True, quiet=cluster.rank != 0, markup=False)
        if resuming := (out / CHECKPOINT_FILE).exists():
            _check_same_recipe(recipe, out)
        with console.status("checking the data"):
            corpus = load_corpus(recipe.data, root, recipe.batches.holdout)
        if not (
            (corpus.scenes and recipe.batches.scenes)
            or (corpus.crops and recipe.batches.identities)
        ):
            raise ValueError("batches: these settings draw nothing from this data")
        console.print(
            f"{len(corpus.scenes)} scenes, {sum(map(len, corpus.crops))} crops, "
            f"{len(corpus.crops)} identities and {len(corpus.held_out)} held out; "
            f"on {cluster.device}"
        )
        torch.manual_seed(recipe.seed)
        network = HAMW(recipe.model)
        with console.status("loading the start"):
            fresh = [] if resuming else start_network(network, recipe, root, corpus)
        if fresh:
            console.print(f"{len(fresh)} tensors are not in {recipe.start} and start afresh")
        source = BatchSource(corpus, recipe, cluster.rank)
        trainer = Trainer(network, load_teachers(recipe, root), source, cluster, resuming)
        if resuming:
            trainer.restore(out / CHECKPOINT_FILE)
            console.print(f"going on from step {trainer.step}")
        if isinstance(lessons := trainer.objective.crop_teachers, Lessons):
            source.lookalikes = lessons.lookalikes() if recipe.batches.lookalikes else ()
        if cluster.rank == 0:
            out.mkdir(parents=True, exist_ok=True)
            (out / RECIPE_FILE).write_text(recipe.model_dump_json(indent=2))
        _loop(trainer, source, out, console)
        if cluster.rank == 0:
            hand_over(trainer.average, corpus, out, console)
