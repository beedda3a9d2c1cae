"""The one training loop: AdamW by epochs, a checkpoint after each, and the best epoch's weights at the end."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import save_file

from querybag.encoders.hardware import cores
from querybag.schema.progress import Progress
from querybag.store.folder import flush

SCALE = 20.0  # from a cosine to a logit
BARRED = -1e4  # a logit that counts for nothing
WARM_SHARE, PATIENCE = 0.05, 2  # of the steps; and epochs with no gain
TEXTS_AT_ONCE = 32  # of about one length, so that little is padding

Losses = Callable[[np.random.Generator], Iterator[torch.Tensor]]
"""One epoch: the loss of each batch in turn."""


def device() -> torch.device:
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def quick_precision(kind: str | None = None) -> AbstractContextManager[object]:
    """bf16 where the hardware has it. Where it does not, it is many times slower than fp32."""
    kind, flags = kind or device().type, torch.cpu.get_capabilities()
    has_it = {
        "cpu": lambda: any(flags.get(name) for name in ("avx512_bf16", "amx_bf16", "bf16")),
        "cuda": lambda: torch.cuda.is_bf16_supported(including_emulation=False),
    }
    return torch.autocast(kind, torch.bfloat16, enabled=kind in has_it and has_it[kind]())


def tensor(array: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(array.astype(np.float32) if array.dtype.kind == "f" else array).to(device())


def by_length(lengths: Sequence[int], run: Callable[[np.ndarray], torch.Tensor]) -> torch.Tensor:
    """The rows that `run` gives for some places, for all of them in order."""
    order = np.argsort(lengths, kind="stable")
    with quick_precision():
        parts = [run(own).float() for own in np.array_split(order, max(len(order) // TEXTS_AT_ONCE, 1))]
    return torch.cat(parts)[tensor(np.argsort(order))]


@dataclass(frozen=True)
class Fitter:
    checkpoints: Path  # a folder
    seed: int
    progress: Progress

    def fit(
        self,
        stage: str,
        key: str,
        rates: Sequence[tuple[torch.Tensor, float]],
        losses: Losses,
        score: Callable[[], float] | None,
        epochs: int,
        steps: int,
    ) -> None:
        """`key` is the same only for the same job, which then goes on from its last epoch. `steps` are an epoch's."""
        torch.set_num_threads(min(torch.get_num_threads(), cores()))
        weights = [parameter for parameter, _ in rates]
        optimiser = torch.optim.AdamW(
            [{"params": [own], "lr": rate} for own, rate in rates], weight_decay=0, fused=True
        )
        file = self.checkpoints / f"{key}.safetensors"
        scores, best = _resume(file, weights, optimiser) if file.exists() else ([], [])
        while len(scores) < epochs and len(scores) - 1 - int(np.argmax(scores or [0])) < PATIENCE:
            for step, loss in enumerate(losses(np.random.default_rng([self.seed, len(scores)])), len(scores) * steps):
                self.progress(stage, step, epochs * steps)
                passed = (step + 0.5) / (epochs * steps)
                for group, (_, rate) in zip(optimiser.param_groups, rates, strict=True):
                    group["lr"] = rate * min(passed / WARM_SHARE, 1 - passed)
                loss.backward()
                torch.nn.utils.clip_grad_norm_(weights, 1.0)
                optimiser.step()
                optimiser.zero_grad()
            with torch.no_grad():
                scores.append(score() if score else float(len(scores)))
            if np.argmax(scores) == len(scores) - 1:
                best = [own.detach().clone() for own in weights]
            _save(file, weights, best, optimiser, scores)
        _set(weights, best)
        self.progress(stage, epochs * steps, epochs * steps)


def _set(weights: Sequence[torch.Tensor], values: Sequence[torch.Tensor]) -> None:
    for own, value in zip(weights, values, strict=True):
        own.data.copy_(value)


def _save(
    file: Path,
    weights: Sequence[torch.Tensor],
    best: list[torch.Tensor],
    optimiser: torch.optim.Optimizer,
    scores: list[float],
) -> None:
    tensors: dict[str, torch.Tensor] = {}
    for number, own in enumerate(weights):
        parts = {"now": own.detach(), "best": best[number], **optimiser.state.get(own, {})}
        tensors |= {f"{number}.{name}": part.contiguous() for name, part in parts.items()}
    file.parent.mkdir(exist_ok=True)
    save_file(tensors, draft := file.with_name("draft"), {"scores": json.dumps(scores)})
    flush(draft)
    draft.replace(file)


def _resume(
    file: Path, weights: Sequence[torch.Tensor], optimiser: torch.optim.Optimizer
) -> tuple[list[float], list[torch.Tensor]]:
    parts: list[dict[str, torch.Tensor]] = [{} for _ in weights]
    with safe_open(file, "pt") as saved:
        scores, keys = json.loads(saved.metadata()["scores"]), saved.keys()
        for key in keys:
            number, name = key.split(".")
            parts[int(number)][name] = saved.get_tensor(key).clone()
    _set(weights, [own.pop("now") for own in parts])
    best = [own.pop("best") for own in parts]
    optimiser.load_state_dict(optimiser.state_dict() | {"state": dict(enumerate(parts))})
    return scores, best
