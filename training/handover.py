"""What a finished run leaves for `hamw export`: weights, a calibration and sample images."""

from pathlib import Path
from random import Random

import torch
from PIL import Image
from rich.console import Console

from inference.pipeline.people import Floats
from model import CALIBRATION_FILE, SAMPLES_FOLDER, WEIGHTS_FILE
from model.network import DIMENSIONS, HAMW
from model.weights import save_weights
from training import augment
from training.batches import stacked
from training.calibration import FALSE_MATCH_RATE, calibrate, choose_crops
from training.corpus import Corpus
from training.datasets.records import Crop, open_image
from training.evaluation.scoring import rank_crops, summarise
from training.norms import fold_norms

SAMPLE_SCENES, SAMPLE_CROPS, SAMPLE_SIDE = 16, 64, 640
CROPS_AT_ONCE, MOST_SCORED = 64, 3000


@torch.inference_mode()
def embed_crops(network: HAMW, crops: list[Crop]) -> Floats:
    parts, device = [torch.empty(0, DIMENSIONS)], next(network.parameters()).device
    for start in range(0, len(crops), CROPS_AT_ONCE):
        some = crops[start : start + CROPS_AT_ONCE]
        pixels = stacked([augment.cut(crop, network.config.crop_size) for crop in some])
        parts.append(network.embed(pixels.to(device)).float().cpu())
    return torch.cat(parts).numpy()


def _report_held_out(network: HAMW, corpus: Corpus, console: Console) -> None:
    """Search for each held-out crop among those of its data set, across cameras."""
    sets: dict[str, list[Crop]] = {}
    for group in corpus.held_out:
        if len({crop.camera for crop in group}) > 1:
            sets.setdefault(group[0].identity.partition("/")[0], []).extend(group)
    for number, every in sets.items():
        crops = every[:MOST_SCORED]
        embeddings = embed_crops(network, crops)
        rankings = rank_crops(crops, crops, embeddings @ embeddings.T)
        console.print(f"held out of data[{number}]: {summarise(rankings)}")


def _write_samples(corpus: Corpus, size: augment.Size, folder: Path) -> None:
    """Training images from which the exporter takes the ranges for int8."""
    random = Random(0)
    folder.mkdir(exist_ok=True)
    crops = [
        augment.cut(random.choice(random.choice(corpus.crops)), size)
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
    fold_norms(network.backbone)
    save_weights(network, out / WEIGHTS_FILE)
    _write_samples(corpus, network.config.crop_size, out / SAMPLES_FOLDER)
    crops = choose_crops(corpus.held_out)
    with console.status(f"calibrating on {len(corpus.held_out)} held-out identities"):
        embeddings = embed_crops(network, crops)
        _report_held_out(network, corpus, console)
    (out / CALIBRATION_FILE).unlink(missing_ok=True)
    try:
        calibration = calibrate(crops, embeddings, FALSE_MATCH_RATE)
        (out / CALIBRATION_FILE).write_text(calibration.model_dump_json(indent=2))
    except ValueError as error:
        console.print(f"too few were held out: {error}")
        console.print("no match will be confident until you run `hamw calibrate` on the bundle")
    console.print(f"wrote {out / WEIGHTS_FILE}")
