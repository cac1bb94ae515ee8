"""The stated baseline: torchvision's Faster R-CNN, and a ResNet-50 on twelve crops."""

import time

import torch
from torchvision.models import resnet50
from torchvision.models.detection import fasterrcnn_resnet50_fpn

PEOPLE, RUNS = 12, 3


@torch.inference_mode()
def seconds_a_scene(device: str) -> float:
    """For 1080p, in eager PyTorch: fp32 on a CPU, fp16 at batch 8 on a GPU. Untrained."""
    batch, dtype = (1, torch.float32) if device == "cpu" else (8, torch.float16)
    detector = fasterrcnn_resnet50_fpn(
        weights_backbone=None, num_classes=2, min_size=900, max_size=1500
    )
    detector, embedder = (net.eval().to(device, dtype) for net in (detector, resnet50()))
    scenes = list(torch.rand(batch, 3, 1080, 1920, device=device, dtype=dtype))
    crops = torch.rand(batch * PEOPLE, 3, 256, 128, device=device, dtype=dtype)
    times = []
    for _ in range(RUNS + 1):
        start = time.perf_counter()
        detector(scenes)
        embedder(crops).cpu()
        times.append(time.perf_counter() - start)
    return min(times) / batch
