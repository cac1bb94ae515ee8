"""Changes that another camera would make to a picture of the same person."""

import io
import math
from random import Random

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageEnhance, ImageFilter

from model.config import CROP_SIZE
from training.datasets.records import Crop, clip, open_image

Size = tuple[int, int]  # height, width
GREY = (114, 114, 114)
BILINEAR = Image.Resampling.BILINEAR


def log_uniform(random: Random, low: float, high: float) -> float:
    return math.exp(random.uniform(math.log(low), math.log(high)))


def recolour(image: Image.Image, random: Random, strength: float) -> Image.Image:
    """Exposure, gamma, white balance and saturation. Hue stays: it tells people apart."""

    def factor(most: float) -> float:
        return float(log_uniform(random, 1 / most, most) ** strength)

    gain, gamma = factor(1.35), factor(1.3)
    levels = np.linspace(0, 1, 256) ** gamma
    table = np.concatenate([levels * 255 * gain * factor(1.08) for _ in "RGB"]).clip(0, 255)
    return ImageEnhance.Color(image.point(table.round().astype(int).tolist())).enhance(factor(1.3))


def degrade(image: Image.Image, random: Random, strength: float) -> Image.Image:
    """Distance, blur and compression."""
    size, zoom = image.size, image.height / CROP_SIZE[0]
    if random.random() < 0.3 * strength:
        scale = random.uniform(0.2, 0.5) / zoom
        image = image.resize((round(size[0] * scale), round(size[1] * scale)), BILINEAR)
    if random.random() < 0.1 * strength:
        image = image.filter(ImageFilter.GaussianBlur(random.uniform(0.5, 1.5) * zoom))
    if random.random() < 0.2 * strength:
        image.save(file := io.BytesIO(), "JPEG", quality=random.randint(25, 80))
        image = Image.open(file)
    return image.resize(size, BILINEAR)


def occlude(image: Image.Image, other: Image.Image, random: Random) -> None:
    """Cover a side or the legs with part of somebody else."""
    width, height = image.size
    shift = round(width * random.uniform(0.6, 0.85))
    corner = random.choice(
        [(shift, 0), (-shift, 0), (0, round(height * random.uniform(0.6, 0.85)))]
    )
    image.paste(other, corner)


def cut(
    crop: Crop, random: Random | None = None, looseness: float = 0.0, size: Size = CROP_SIZE
) -> Image.Image:
    """A crop at the network's size. `looseness` moves each edge as a detector's box would."""
    image = open_image(crop.path)
    x1, y1, x2, y2 = clip(crop.box or (0, 0, *image.size), *image.size)
    if random:
        dx, dy = (x2 - x1) * 0.14 * looseness, (y2 - y1) * 0.06 * looseness
        x1, x2 = x1 + random.uniform(-dx, dx), x2 + random.uniform(-dx, dx)
        y1, y2 = y1 + random.uniform(-dy, dy), y2 + random.uniform(-dy, dy)
    return image.resize(size[::-1], BILINEAR, clip((x1, y1, x2, y2), *image.size))


def augmented_crops(
    crops: list[Crop], random: Random, strength: float, size: Size
) -> NDArray[np.uint8]:
    clean = [cut(crop, random, strength, size) for crop in crops]
    batch = np.empty((len(crops), *size, 3), np.uint8)
    for row, original in enumerate(clean):
        image = original.copy()
        if random.random() < 0.25 * strength:
            occlude(image, random.choice(clean), random)
        if random.random() < 0.5:
            image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        batch[row] = np.asarray(degrade(recolour(image, random, strength), random, strength))
    return batch
