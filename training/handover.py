"""What a finished run leaves for `hamw export`: weights, a calibration and sample images."""

from collections.abc import Callable
from pathlib import Path
from random import Random

import numpy as np
import torch
from PIL import Image
from rich.console import Console
from torch import Tensor

from model import CALIBRATION_FILE, SAMPLES_FOLDER, WEIGHTS_FILE
from model.network import DIMENSIONS, HAMW
from model.weights import save_weights
from training import augment
from training.calibration import FALSE_MATCH_RATE, calibrate, choose_crops
from training.corpus import Corpus
from training.datasets.records import Crop, open_image

SAMPLE_SCENES, SAMPLE_CROPS, SAMPLE_SIDE = 16, 64, 640
CROPS_AT_ONCE, AXES_IDENTITIES = 8, 2500


@torch.inference_mode()
def _embed(embed: Callable[[Tensor], Tensor], crops: list[Crop], device: torch.device) -> Tensor:
    parts = [torch.empty(0, DIMENSIONS)]
    for start in range(0, len(crops), CROPS_AT_ONCE):
        pixels = np.stack(
            [np.asarray(augment.cut(c)) for c in crops[start : start + CROPS_AT_ONCE]]
        )
        parts.append(embed(torch.from_numpy(pixels).to(device)).cpu())
    return torch.cat(parts)


def _fit_axes(network: HAMW, corpus: Corpus) -> None:
    """Keep the directions in which training people differ most; with few, the old ones too."""
    random, axes = Random(0), network.axes
    groups = random.sample(corpus.crops, min(len(corpus.crops), AXES_IDENTITIES))
    seen = _embed(network.embed_by_stages, [random.choice(group) for group in groups], axes.device)
    rows = torch.cat([seen, 0.1 * axes.cpu()])
    axes.copy_(torch.linalg.svd(rows, full_matrices=False).Vh[: len(axes)])


def _write_samples(corpus: Corpus, folder: Path) -> None:
    """Training images from which the exporter takes the ranges for int8."""
    random = Random(0)
    folder.mkdir(exist_ok=True)
    crops = [
        augment.cut(random.choice(random.choice(corpus.crops)))
        for _ in range(SAMPLE_CROPS * bool(corpus.crops))
    ]
    for number, crop in enumerate(crops):
        crop.save(folder / f"crop{number}.jpg", quality=95)
    for number in range(SAMPLE_SCENES):
        if corpus.scenes:
            scene = open_image(random.choices(corpus.scenes, corpus.scene_weights)[0].path)
            scene.thumbnail((SAMPLE_SIDE, SAMPLE_SIDE))
        else:  # with crops alone, a few of them on a plain ground stand in
            scene = Image.new("RGB", (SAMPLE_SIDE, SAMPLE_SIDE // 2), augment.GREY)
            for place, crop in enumerate(random.sample(crops, 4)):
                scene.paste(crop, (16 + 160 * place, 32))
        scene.save(folder / f"scene{number}.jpg", quality=95)


def hand_over(network: HAMW, corpus: Corpus, out: Path, console: Console) -> None:
    if network.companion:
        _fit_axes(network, corpus)
    save_weights(network, out / WEIGHTS_FILE)
    _write_samples(corpus, out / SAMPLES_FOLDER)
    crops = choose_crops(corpus.held_out)
    with console.status(f"calibrating on {len(corpus.held_out)} held-out identities"):
        embeddings = _embed(network.embed, crops, network.backbone.conv1.weight.device).numpy()
    (out / CALIBRATION_FILE).unlink(missing_ok=True)
    try:
        calibration = calibrate(crops, embeddings, FALSE_MATCH_RATE)
        (out / CALIBRATION_FILE).write_text(calibration.model_dump_json(indent=2))
    except ValueError as error:
        console.print(f"too few were held out: {error}")
        console.print("no match will be confident until you run `hamw calibrate` on the bundle")
    console.print(f"wrote {out / WEIGHTS_FILE}")
