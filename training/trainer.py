"""The state of a run, and one step of it."""

import copy
import math
import pickle
import time
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.optim.swa_utils import get_ema_multi_avg_fn

from model.backbones.vit import Layer
from model.network import HAMW
from model.stage import Branch
from training.batches import Batch, BatchSource
from training.cluster import Cluster, cpu_has_bf16
from training.config import Schedule
from training.losses.reid import Sightings
from training.muon import Muon
from training.norms import add_norms
from training.objective import Objective, Step
from training.start import Teachers

MOST_BAD_STEPS = 20
FITTING_STEPS = 10  # whose crops give the teachers' principal axes


def rate_factor(progress: float, schedule: Schedule) -> float:
    warm = min(1.0, 0.01 + progress / schedule.warmup) if schedule.warmup else 1.0
    if schedule.drop_at is not None:
        return warm * (0.1 if progress >= schedule.drop_at else 1.0)
    return warm * (1 + math.cos(math.pi * progress)) / 2


def _precision(choice: str, device: torch.device) -> torch.dtype:
    if choice == "auto" and device.type == "cuda":
        choice = "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    elif choice == "auto":
        choice = "bf16" if cpu_has_bf16() else "fp32"
    return {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}[choice]


def _optimizer(objective: Objective, schedule: Schedule) -> torch.optim.Optimizer:
    rates = {
        parameter: schedule.backbone_rate * schedule.layer_decay**depth
        for backbone in objective.network.backbones
        for depth, layer in enumerate(reversed(backbone.layers()))
        for parameter in layer.parameters()
    }
    groups: dict[tuple[float, float], list[nn.Parameter]] = {}
    for parameter in objective.parameters():
        if parameter.requires_grad:
            decay = schedule.weight_decay if parameter.dim() > 1 else 0.0
            groups.setdefault((rates.get(parameter, schedule.rate), decay), []).append(parameter)
    specs = [{"params": p, "peak": rate, "weight_decay": d} for (rate, d), p in groups.items()]
    if schedule.optimizer == "sgd":
        return torch.optim.SGD(specs, momentum=0.9)
    return (Muon if schedule.optimizer == "muon" else torch.optim.AdamW)(specs, fused=True)


def _floats(network: HAMW) -> list[Tensor]:
    return [tensor for tensor in network.state_dict().values() if tensor.is_floating_point()]


class Trainer:
    def __init__(
        self,
        network: HAMW,
        teachers: Teachers,
        batches: BatchSource,
        cluster: Cluster,
        resuming: bool = False,
    ) -> None:
        recipe, device = batches.recipe, cluster.device
        self.recipe, self.schedule, self.cluster = recipe, recipe.schedule, cluster
        self.precision = _precision(self.schedule.precision, device)
        for backbone in network.backbones:
            for layer in backbone.layers()[: self.schedule.frozen_layers + 1]:
                layer.requires_grad_(False)
        if self.schedule.backbone_norms:
            add_norms(network.to(device).backbone, batches[0].scenes.to(device))
        self.objective = Objective(network, batches.corpus, recipe, teachers).to(device).train()
        network.to(memory_format=torch.channels_last)
        for module in network.modules():
            if self.schedule.frozen_norms and isinstance(module, nn.BatchNorm1d):
                module.eval()
        self.average = copy.deepcopy(network).eval()
        self.averaged = _floats(self.average), _floats(network)
        models = [model for model in (*teachers.crops, teachers.scenes) if model]
        for model in models:
            model.requires_grad_(False).to(device, self.precision)
            model.to(memory_format=torch.channels_last)
        if self.schedule.compile:  # the parts that repeat, which takes seconds and not minutes
            for part in (part for model in (network, *models) for part in model.modules()):
                if isinstance(part, Layer | Branch):
                    part.compile(dynamic=False)
        if not resuming:
            with self._autocast():
                first = (batches[step].to(device) for step in range(FITTING_STEPS))
                self.objective.consult_teachers(self.average, first)
        self.forward: nn.Module = self.objective
        if cluster.size > 1:
            # Memories are kept in step by `remember`; a batch with nobody leaves weights unused.
            self.forward = DistributedDataParallel(
                self.objective, forward_sync_buffers=False, find_unused_parameters=True
            )
        self.optimizer = _optimizer(self.objective, self.schedule)
        self.scaler = torch.GradScaler(cluster.device.type, enabled=self.precision == torch.float16)
        self.step, self.seconds, self.bad_steps = 0, 0.0, 0
        self.clock = time.monotonic()

    @property
    def progress(self) -> float:
        """From 0 to 1, by steps or by the time budget, whichever runs out first."""
        by_steps = self.step / self.schedule.steps if self.schedule.steps else 1.0
        by_time = self.seconds / 60 / self.schedule.minutes if self.schedule.minutes else 0.0
        return min(1.0, max(by_steps, by_time))

    def _autocast(self) -> torch.autocast:
        enabled = self.precision != torch.float32
        return torch.autocast(self.cluster.device.type, self.precision, enabled)

    def train_on(self, batch: Batch) -> dict[str, float]:
        """Take one step, and return its losses and figures."""
        device = self.cluster.device
        torch.manual_seed(hash((self.recipe.seed, self.cluster.rank, self.step)))
        factor = rate_factor(self.progress, self.schedule)
        for group in self.optimizer.param_groups:
            group["lr"] = group["peak"] * factor
        with self._autocast():
            step: Step = self.forward(batch.to(device))
        loss = torch.stack(list(step.losses.values())).sum()
        self.scaler.scale(loss).backward()
        self.scaler.unscale_(self.optimizer)
        norm = nn.utils.clip_grad_norm_(self.objective.parameters(), self.schedule.clip)

        figures = {"loss": loss, "gradient_norm": norm, **step.losses, **step.figures}
        logged = dict(zip(figures, torch.stack(list(figures.values())).tolist(), strict=True))

        # Gradients are shared, so every process takes the same branch here.
        self.bad_steps = 0 if math.isfinite(logged["gradient_norm"]) else self.bad_steps + 1
        if self.bad_steps > MOST_BAD_STEPS:
            raise ValueError(f"step {self.step}: the gradients are not finite; lower schedule.rate")
        if not self.bad_steps:
            self.scaler.step(self.optimizer)
            self._remember(step.sightings)
            self._update_average()
        self.scaler.update()
        self.optimizer.zero_grad()

        self.step += 1
        previous, self.clock = self.clock, time.monotonic()
        if self.step > 1:  # the first one starts the workers, and compiles
            self.seconds += self.cluster.gather(self.clock - previous)[0]
        return logged | {"rate_factor": factor}

    def _remember(self, sightings: dict[str, Sightings]) -> None:
        def moved(seen: dict[str, Sightings], device: torch.device | str) -> dict[str, Sightings]:
            return {name: Sightings(*(t.to(device) for t in s)) for name, s in seen.items()}

        own = moved(sightings, "cpu") if self.cluster.size > 1 else sightings
        for seen in self.cluster.gather(own):
            self.objective.remember(moved(seen, self.cluster.device))

    @torch.no_grad()
    def _update_average(self) -> None:
        keep = min(self.schedule.average, self.step / (self.step + 10))
        get_ema_multi_avg_fn(keep)(*self.averaged, None)

    def _parts(self) -> dict[str, Any]:
        return {
            name: getattr(self, name) for name in ("objective", "average", "optimizer", "scaler")
        }

    def save(self, path: Path) -> None:
        state = {name: part.state_dict() for name, part in self._parts().items()}
        partial = path.with_suffix(".partial")
        torch.save(state | {"step": self.step, "seconds": self.seconds}, partial)
        partial.replace(path)

    def restore(self, path: Path) -> None:
        try:
            state = torch.load(path, self.cluster.device, weights_only=True)
            for name, part in self._parts().items():
                part.load_state_dict(state[name])
        except pickle.UnpicklingError as error:
            raise ValueError(f"{path} holds more than tensors, so it was not opened") from error
        except (RuntimeError, KeyError, EOFError) as error:
            raise ValueError(f"{path} is damaged, or was made from other data: {error}") from error
        self.step, self.seconds = state["step"], state["seconds"]
