"""The training loop, which can be stopped and resumed."""

import copy
import logging
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from tqdm import tqdm

from aerialscan.errors import ModelError
from aerialscan.results.files import replacing
from aerialscan.training.layers import Network, standardised
from aerialscan.training.optimizer import optimizers
from aerialscan.training.recipe import Recipe

log = logging.getLogger(__name__)

_SAVE_EVERY_S = 45
_WARM_UP, _DECAY = 0.02, 0.7
_LONGEST_GRADIENT = 2.0
_REVIEWS = (0.4, 0.7)


class Lesson(Protocol):
    """What a network is to learn: examples, and a loss."""

    def sample(self, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """An RGB crop, then its targets."""

    def review(self, network: Network) -> None:
        """From now on, draw more crops where this network goes wrong."""

    @property
    def loss(self) -> Callable[..., torch.Tensor]:
        """Of the network's output and the targets."""


class Keeper(Protocol):
    """Keeps the best weights of a run, and is part of its checkpoint."""

    def consider(self) -> None: ...

    def state_dict(self) -> dict: ...

    def load_state_dict(self, state: dict) -> None: ...


@dataclass
class Progress:
    step: int = 0
    seconds: float = 0
    reviews: int = 0
    reviewed: dict[str, torch.Tensor] | None = None
    """The weights at the last review, with which a resumed run finds the same mistakes."""

    def done(self, recipe: Recipe, minutes: float | None) -> float:
        return self.seconds / (60 * minutes) if minutes else self.step / recipe.steps


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    run: str
    """What is trained, from what and on what. Only the same run may go on from the file."""


def batch(lesson: Lesson, size: int, seed: int) -> list[torch.Tensor]:
    rng = np.random.default_rng(seed)
    return [
        torch.from_numpy(np.stack(part))
        for part in zip(*(lesson.sample(rng) for _ in range(size)), strict=True)
    ]


def fit(
    network: Network,
    lesson: Lesson,
    recipe: Recipe,
    checkpoint: Checkpoint,
    minutes: float | None,
    device: str,
    keeper: Keeper | None = None,
) -> bool:
    """Train for the recipe's steps, or for `minutes`, going on from the checkpoint if there is one.

    False if Ctrl-C ended it early. The network is back on the CPU afterwards.
    """
    network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    parts: list = [network, *optimizers(network, recipe)]
    stored = [*parts, keeper] if keeper else parts
    progress = _resume(checkpoint, stored) if checkpoint.path.exists() else Progress()

    def save() -> None:
        if keeper:
            keeper.consider()
        _save(checkpoint, stored, progress)

    _review(lesson, network, progress)
    saved, losses = progress.seconds, []
    shape = "{l_bar}{bar}| {elapsed}<{remaining}{postfix}"
    with (
        _noting_interrupts() as interrupts,
        tqdm(total=1, disable=not log.isEnabledFor(logging.WARNING) or None, bar_format=shape) as bar,
    ):
        while (done := progress.done(recipe, minutes)) < 1 and not interrupts:
            started = time.monotonic()
            if (due := sum(done >= share for share in _REVIEWS)) > progress.reviews:
                progress.reviews, progress.reviewed = due, copy.deepcopy(network.state_dict())
                _review(lesson, network, progress)
            rate = recipe.learning_rate * min(1, (done + 1e-3) / _WARM_UP, (1 - done) / _DECAY)
            # The step is the seed, so a resumed run sees the crops that an unbroken one would.
            torch.manual_seed(progress.step)
            losses.append(_step(parts, lesson, batch(lesson, recipe.batch, progress.step), rate))
            progress.step += 1
            progress.seconds += time.monotonic() - started
            bar.set_postfix_str(f"loss {np.mean(losses):.3f}", refresh=False)
            bar.update(done - bar.n)
            if progress.seconds - saved > _SAVE_EVERY_S:
                log.info("step %d, %.0f%% done, loss %.4f", progress.step, 100 * done, np.mean(losses))
                save()
                saved, losses = progress.seconds, []
        save()
    network.cpu()
    return not interrupts


def _review(lesson: Lesson, network: Network, progress: Progress) -> None:
    if progress.reviewed:
        network = copy.deepcopy(network).eval()
        network.load_state_dict(progress.reviewed)
        lesson.review(network)


def _step(parts: list, lesson: Lesson, crops: list[torch.Tensor], rate: float) -> float:
    network, *all_optimizers = parts
    rgb, *targets = (part.to(network.device) for part in crops)
    # bfloat16 pays only where the processor has it.
    half = torch.cuda.is_bf16_supported() if rgb.is_cuda else torch.cpu._is_avx512_bf16_supported()
    with torch.autocast(rgb.device.type, torch.bfloat16, enabled=half):
        output = network(standardised(rgb, torch.bfloat16 if half else torch.float32))
    loss = lesson.loss(output, *targets)
    network.zero_grad()
    loss.backward()
    torch.nn.utils.clip_grad_norm_(network.parameters(), _LONGEST_GRADIENT)
    for optimizer in all_optimizers:
        for group in optimizer.param_groups:
            group["lr"] = rate * group["share"]
        with torch.autocast(rgb.device.type, torch.bfloat16, enabled=half):
            optimizer.step()
    return loss.item()


@contextmanager
def _noting_interrupts() -> Iterator[list[int]]:
    """Ctrl-C waits for the end of the step, since half an update would spoil the weights."""
    interrupts: list[int] = []
    if threading.current_thread() is not threading.main_thread():  # which alone gets signals
        yield interrupts
        return
    before = signal.signal(signal.SIGINT, lambda number, _: interrupts.append(number))
    try:
        yield interrupts
    finally:
        signal.signal(signal.SIGINT, before)


def _save(checkpoint: Checkpoint, parts: list, progress: Progress) -> None:
    state = {"parts": [part.state_dict() for part in parts], "progress": asdict(progress)}
    with replacing(checkpoint.path) as unfinished, unfinished.open("wb") as file:
        torch.save({**state, "run": checkpoint.run}, file)


def _resume(checkpoint: Checkpoint, parts: list) -> Progress:
    path = checkpoint.path
    try:
        state = dict(torch.load(path, "cpu", weights_only=True))
    except Exception:  # torch's errors share no narrower base
        raise ModelError(f"{path} is damaged, or no checkpoint: delete it, or choose another -o") from None
    if state.get("run") != checkpoint.run or len(state["parts"]) != len(parts):
        raise ModelError(
            f"{path} is of a run with other data, --from or --recipe, or of another release: "
            "delete it, or choose another -o"
        )
    for part, saved in zip(parts, state["parts"], strict=True):
        part.load_state_dict(saved)
    log.info("going on from step %d of %s", state["progress"]["step"], path)
    return Progress(**state["progress"])
