"""Where a run's first weights come from."""

from pathlib import Path

from huggingface_hub import hf_hub_download
from safetensors import SafetensorError
from safetensors.torch import load_file

from model import SHIPPED, WEIGHTS_FILE
from model.config import ModelConfig
from model.network import HAMW


def initial_network(start: str, config: ModelConfig, root: Path) -> tuple[HAMW, list[str]]:
    """The network, and the names of the tensors that a weights file had nothing for.

    `start` is "shipped", "random", "hub:OWNER/NAME" for a ResNet-50, or a weights file.
    """
    network = HAMW(config)
    if start == "random":
        return network, []
    if start.startswith("hub:"):
        network.backbone.load_resnet(load_file(hf_hub_download(start[4:], "model.safetensors")))
        return network, []
    path = SHIPPED / WEIGHTS_FILE if start == "shipped" else root / start
    try:
        stored = load_file(path)
    except (SafetensorError, OSError) as error:
        raise ValueError(f"start: {path} is not a safetensors file: {error}") from error
    shapes = {name: tensor.shape for name, tensor in network.state_dict().items()}
    fitting = {name: tensor for name, tensor in stored.items() if shapes.get(name) == tensor.shape}
    if not fitting:
        raise ValueError(f"start: {path} holds no weights of HAMW")
    return network, network.load_state_dict(fitting, strict=False).missing_keys
