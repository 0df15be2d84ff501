"""A seeded training loop that resumes at the step where it was interrupted."""

import math
import random
import statistics
import time
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from tqdm.auto import tqdm
from transformers import get_linear_schedule_with_warmup

from whyword.data.files import replacing
from whyword.errors import InvalidInput
from whyword_training import memory
from whyword_training.batching import batched
from whyword_training.objectives import Losses
from whyword_training.recipe import Recipe
from whyword_training.saving import raising_os_errors

_WEIGHT_DECAY = 0.01
_LONGEST_GRADIENT = 1.0
_BATCHES_SORTED_TOGETHER = 50
_LOSSES_SHOWN_AS_ONE = 50
_SECONDS_BETWEEN_SAVES = 30.0
_WORK_PER_SAVE = 20  # A full model's state is gigabytes, so the next save waits this many times as long as one takes.


def plan_batches(lengths: Sequence[int], recipe: Recipe) -> list[list[int]]:
    """The indices of every step's examples. A batch holds examples of like length, so that little of it is padding."""
    generator = random.Random(recipe.seed)
    steps: list[list[int]] = []
    for _ in range(recipe.epochs):
        shuffled = generator.sample(range(len(lengths)), len(lengths))
        epoch = []
        for group in batched(shuffled, recipe.batch_size * _BATCHES_SORTED_TOGETHER):
            by_length = sorted(group, key=lambda index: lengths[index])
            epoch += batched(by_length, recipe.batch_size)
        generator.shuffle(epoch)
        steps += epoch
    return steps


def fit(
    model: torch.nn.Module,
    examples: Losses,
    steps: Sequence[list[int]],
    *,
    recipe: Recipe,
    state_file: Path,
    before_step: Callable[[float], None] | None = None,
) -> None:
    """Tune the model's trainable weights in place, going on from `state_file` if it is there.

    `before_step` is told the share of the steps that is done, for a loss that changes over the run.
    """
    optimisation = _Optimisation(model, recipe, total_steps=len(steps))
    if state_file.exists():
        optimisation.restore(state_file)
    first_step = optimisation.steps_done

    model.train(recipe.dropout)
    next_save = time.monotonic() + _SECONDS_BETWEEN_SAVES
    recent_losses: deque[float] = deque(maxlen=_LOSSES_SHOWN_AS_ONE)
    with tqdm(total=len(steps), initial=first_step, desc="Training", unit="step", mininterval=1) as bar:
        for step in range(first_step, len(steps)):
            # A seed per step gives a resumed run the dropout of an undisturbed one, on any device.
            torch.manual_seed(recipe.seed * len(steps) + step)
            if before_step:
                before_step(step / len(steps))
            batch = steps[step]
            with memory.sparing_memory(model, longest_row=max(examples.lengths[index] for index in batch)):
                loss = _accumulate_gradients(examples, batch, recipe.batch_size * memory.TOKENS_AN_EXAMPLE)
            if not math.isfinite(loss):
                raise InvalidInput(f"the loss is {loss} at step {step + 1}; lower the learning rate")
            optimisation.step()
            recent_losses.append(loss)
            bar.set_postfix(loss=f"{statistics.fmean(recent_losses):.3f}", refresh=False)
            bar.update()

            now = time.monotonic()
            if now >= next_save:
                optimisation.save(state_file)
                seconds_saving = time.monotonic() - now
                next_save = now + max(_SECONDS_BETWEEN_SAVES, _WORK_PER_SAVE * seconds_saving)
    model.eval()


class _Optimisation:
    """All that changes from step to step: the trainable weights, the optimiser and its schedule."""

    def __init__(self, model: torch.nn.Module, recipe: Recipe, *, total_steps: int) -> None:
        self.steps_done = 0
        self._model = model
        self._weights = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
        self._optimiser = torch.optim.AdamW(self._weights.values(), lr=recipe.learning_rate, weight_decay=_WEIGHT_DECAY)
        warmup_steps = int(recipe.warmup * total_steps)
        self._schedule = get_linear_schedule_with_warmup(self._optimiser, warmup_steps, total_steps)

    def step(self) -> None:
        """Move the weights by their gradients, and clear those."""
        torch.nn.utils.clip_grad_norm_(self._weights.values(), _LONGEST_GRADIENT)
        self._optimiser.step()
        self._schedule.step()
        self._optimiser.zero_grad()
        self.steps_done += 1

    def save(self, state_file: Path) -> None:
        state = {
            "weights": self._weights,
            "optimiser": self._optimiser.state_dict(),
            "schedule": self._schedule.state_dict(),
            "done": self.steps_done,
        }
        with replacing(state_file) as partial, partial.open("wb") as file, raising_os_errors():
            torch.save(state, file)

    def restore(self, state_file: Path) -> None:
        try:
            state = torch.load(state_file, map_location="cpu", weights_only=True)
            self._model.load_state_dict(state["weights"], strict=False)
            self._optimiser.load_state_dict(state["optimiser"])
            self._schedule.load_state_dict(state["schedule"])
            self.steps_done = int(state["done"])
        except Exception as error:  # torch has no error type of its own.
            cause = str(error).partition("\n")[0] or type(error).__name__
            raise InvalidInput(
                f"cannot resume from {state_file}: {cause}. If it is damaged, delete it to train from the start",
                code="invalid_file",
            ) from error


def _accumulate_gradients(examples: Losses, batch: list[int], most_tokens: int) -> float:
    """Take the gradient of the batch's mean loss in parts of at most `most_tokens`, and return that loss."""
    batch_loss = 0.0
    for part in memory.in_parts(batch, examples.lengths, most_tokens // examples.rows_an_example):
        share_of_batch = len(part) / len(batch)
        loss = examples.loss_of(part) * share_of_batch
        torch.autograd.backward(loss)
        batch_loss += loss.item()
    return batch_loss
