"""A seeded training loop that resumes at the step where it was interrupted."""

import math
import random
import statistics
import time
from collections import deque
from collections.abc import Sequence
from pathlib import Path

import torch
from torch.optim.lr_scheduler import LRScheduler
from tqdm.auto import tqdm
from transformers import get_linear_schedule_with_warmup

from whyword.data.files import replacing
from whyword.errors import InvalidInput
from whyword_training.objectives import Prepared
from whyword_training.recipe import Recipe
from whyword_training.saving import raising_os_errors

_BATCHES_SORTED_TOGETHER = 50
_TOKENS_AN_EXAMPLE = 256  # A batch of longer examples runs in parts, so that it needs no more memory.
_LOSSES_SHOWN_AS_ONE = 50
_SECONDS_BETWEEN_SAVES = 30.0
_WORK_PER_SAVE = 20  # A full model's state is gigabytes, so its saves lie further apart.


def plan_batches(lengths: Sequence[int], recipe: Recipe) -> list[list[int]]:
    """The examples of every step. A batch holds examples of like length, so that little of it is padding."""
    generator = random.Random(recipe.seed)
    pool_size = recipe.batch_size * _BATCHES_SORTED_TOGETHER
    steps: list[list[int]] = []
    for _ in range(recipe.epochs):
        order = generator.sample(range(len(lengths)), len(lengths))
        epoch = []
        for start in range(0, len(order), pool_size):
            pool = sorted(order[start : start + pool_size], key=lengths.__getitem__)
            epoch += [pool[first : first + recipe.batch_size] for first in range(0, len(pool), recipe.batch_size)]
        generator.shuffle(epoch)
        steps += epoch
    return steps


def fit(
    model: torch.nn.Module,
    examples: Prepared,
    steps: Sequence[list[int]],
    *,
    recipe: Recipe,
    state_file: Path,
) -> None:
    """Tune the model's trainable weights in place, going on from `state_file` if it is there."""
    weights = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
    optimiser = torch.optim.AdamW(weights.values(), lr=recipe.learning_rate, weight_decay=0.01)
    schedule = get_linear_schedule_with_warmup(optimiser, int(recipe.warmup * len(steps)), len(steps))
    done = _restore(state_file, model, optimiser, schedule) if state_file.exists() else 0

    model.train(recipe.dropout)
    next_save = time.monotonic() + _SECONDS_BETWEEN_SAVES
    recent: deque[float] = deque(maxlen=_LOSSES_SHOWN_AS_ONE)
    with tqdm(total=len(steps), initial=done, desc="Training", unit="step", mininterval=1) as bar:
        for step in range(done, len(steps)):
            # A seed per step gives a resumed run the dropout of an undisturbed one, on any device.
            torch.manual_seed(recipe.seed * len(steps) + step)
            loss = _accumulate_gradients(examples, steps[step], recipe.batch_size * _TOKENS_AN_EXAMPLE)
            if not math.isfinite(loss):
                raise InvalidInput(f"the loss is {loss} at step {step + 1}; lower the learning rate")
            torch.nn.utils.clip_grad_norm_(weights.values(), 1.0)
            optimiser.step()
            schedule.step()
            optimiser.zero_grad()
            recent.append(loss)
            bar.set_postfix(loss=f"{statistics.fmean(recent):.3f}", refresh=False)
            bar.update()
            if (began := time.monotonic()) >= next_save:
                state = {"weights": weights, "optimiser": optimiser.state_dict(), "schedule": schedule.state_dict()}
                with replacing(state_file) as partial, partial.open("wb") as file, raising_os_errors():
                    torch.save(state | {"done": step + 1}, file)
                next_save = began + max(_SECONDS_BETWEEN_SAVES, _WORK_PER_SAVE * (time.monotonic() - began))
    model.eval()


def _restore(state_file: Path, model: torch.nn.Module, optimiser: torch.optim.Optimizer, schedule: LRScheduler) -> int:
    """Return the number of steps that are done."""
    try:
        state = torch.load(state_file, map_location="cpu", weights_only=True)
        model.load_state_dict(state["weights"], strict=False)
        optimiser.load_state_dict(state["optimiser"])
        schedule.load_state_dict(state["schedule"])
        return int(state["done"])
    except Exception as error:  # torch has no error type of its own.
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise InvalidInput(
            f"cannot resume from {state_file}: {cause}. If it is damaged, delete it to train from the start",
            code="invalid_file",
        ) from error


def _accumulate_gradients(examples: Prepared, batch: list[int], most_tokens: int) -> float:
    """Take the gradient of the batch's mean loss in parts of at most `most_tokens`, and return that loss."""
    longest = max(examples.lengths[index] for index in batch)
    part_size = max(1, most_tokens // longest)
    total = 0.0
    for first in range(0, len(batch), part_size):
        part = batch[first : first + part_size]
        loss = examples.loss_of(part) * (len(part) / len(batch))
        torch.autograd.backward(loss)
        total += loss.item()
    return total
