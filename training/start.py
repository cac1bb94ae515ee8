"""Where a run's first weights come from."""

from collections.abc import Callable
from pathlib import Path

from huggingface_hub import hf_hub_download
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from model import SHIPPED, WEIGHTS_FILE
from model.network import HAMW
from training.config import Recipe


def _from_hub(name: str, load: Callable[[dict[str, Tensor]], None], kind: str) -> None:
    state = load_file(hf_hub_download(name, "model.safetensors"))
    try:
        load(state)
    except (KeyError, RuntimeError, StopIteration) as error:
        raise ValueError(f"start: {name} is not a {kind}") from error


def _fitting(network: HAMW, path: Path) -> dict[str, Tensor]:
    try:
        stored = load_file(path)
    except (SafetensorError, OSError) as error:
        raise ValueError(f"start: {path} is not a safetensors file: {error}") from error
    shapes = {name: tensor.shape for name, tensor in network.state_dict().items()}
    fitting = {name: tensor for name, tensor in stored.items() if shapes.get(name) == tensor.shape}
    if not fitting:
        raise ValueError(f"start: {path} holds no weights of HAMW")
    return fitting


def start_network(network: HAMW, recipe: Recipe, root: Path) -> list[str]:
    """Load `recipe.start`, and return the names of the tensors that a file had nothing for.

    It is "shipped", "random", "hub:OWNER/NAME" for a ResNet-50, or a weights file.
    """
    start, stored = recipe.start, {}
    if start == "random":
        return []
    if start.startswith("hub:"):
        _from_hub(start[4:], network.backbone.load_resnet, "ResNet-50 with torchvision's names")
    else:
        stored = _fitting(network, SHIPPED / WEIGHTS_FILE if start == "shipped" else root / start)
    if network.companion and "companion.places" not in stored:
        _from_hub(recipe.companion.start, network.companion.load_vit, "ViT-Tiny/16 from timm")
    return network.load_state_dict(stored, strict=False).missing_keys if stored else []
