"""Where a run's first weights, and its teachers, come from."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from huggingface_hub import hf_hub_download
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from model import SHIPPED, WEIGHTS_FILE
from model.backbones import Backbone
from model.network import HAMW
from model.weights import load_config, load_network
from training.config import Recipe
from training.corpus import Corpus
from training.pruning import prune

PLACES = "crops.backbone.tokenise.places"


@dataclass
class Teachers:
    crops: list[HAMW] = field(default_factory=list)
    scenes: Backbone | None = None


def _from_hub(name: str, backbones: Sequence[Backbone]) -> Backbone:
    """Load a public model into the first of the backbones that is of its kind."""
    state = load_file(hf_hub_download(name, "model.safetensors"))
    for backbone in backbones:
        with suppress(KeyError, RuntimeError):
            backbone.load_pretrained(state)
            return backbone
    kinds = " or ".join(type(backbone).__name__ for backbone in backbones)
    raise ValueError(f"{name} is not a model that fits this recipe's {kinds}")


def _fitting(network: HAMW, path: Path) -> dict[str, Tensor]:
    try:
        stored = load_file(path)
    except (SafetensorError, OSError) as error:
        raise ValueError(f"start: {path} is not a safetensors file: {error}") from error
    if network.crops and PLACES in stored and (theirs := load_config(path).crops):
        stored[PLACES] = network.crops.backbone.tokenise.regridded(stored[PLACES], theirs.grid[0])
    shapes = {name: tensor.shape for name, tensor in network.state_dict().items()}
    fitting = {name: tensor for name, tensor in stored.items() if shapes.get(name) == tensor.shape}
    if not fitting:
        raise ValueError(f"start: {path} holds no weights of this network")
    return fitting


def _starts(recipe: Recipe, root: Path) -> list[str | Path]:
    """Each is the name of a backbone on the hub, or a weights file."""
    starts = [recipe.start] if isinstance(recipe.start, str) else recipe.start
    files = {"shipped": SHIPPED / WEIGHTS_FILE}
    return [
        start[4:] if start.startswith("hub:") else files.get(start, root / start)
        for start in starts
        if start != "random"
    ]


def with_model_of_start(recipe: Recipe, root: Path) -> Recipe:
    """A recipe without a `model` trains the network of the weights file that it starts from, and
    one without `model.widths` keeps that file's."""
    files = [start for start in _starts(recipe, root) if isinstance(start, Path)]
    if not files:
        return recipe
    if "model" not in recipe.model_fields_set:
        return recipe.model_copy(update={"model": load_config(files[0])})
    with suppress(ValueError, OSError):  # `start_network` takes loose tensors, or names the fault
        ours, theirs = recipe.model, load_config(files[0])
        if (ours.backbone, ours.blocks, ours.widths) == (theirs.backbone, theirs.blocks, ()):
            return recipe.model_copy(update={"model": replace(ours, widths=theirs.widths)})
    return recipe


def start_network(network: HAMW, recipe: Recipe, root: Path, corpus: Corpus) -> list[str]:
    """Load each of `recipe.start` in turn. Returns the tensors that a file had nothing for."""
    fresh: list[str] = []
    for start in _starts(recipe, root):
        if isinstance(start, Path):
            fresh = network.load_state_dict(_fitting(network, start), strict=False).missing_keys
            if recipe.model.widths and load_config(start).widths != recipe.model.widths:
                prune(load_network(start), network, corpus, recipe)
                fresh = [name for name in fresh if not name.startswith("backbone.")]
        else:
            _from_hub(start, network.backbones)
    return fresh


def load_teachers(recipe: Recipe, root: Path) -> Teachers:
    def teacher(path: Path) -> HAMW:
        if not (root / path).is_file():
            raise ValueError(f"teachers: {root / path} does not exist; train it first")
        return load_network(root / path)

    crops, scenes = recipe.teachers.crops, recipe.teachers.scenes
    return Teachers([*map(teacher, crops)], teacher(scenes).backbone if scenes else None)
