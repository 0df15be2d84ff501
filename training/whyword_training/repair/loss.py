"""The loss of a repair: be right on the neutral text, and answer its edit as the edit says."""

import random
from collections.abc import Sequence
from typing import Any

import torch
from torch.nn import functional

from whyword.arrays import Floats
from whyword.text.words import Passage
from whyword_training.objectives import Losses
from whyword_training.repair.edits import IgnoredPhrases, draw_edit
from whyword_training.repair.rows import RepairRow

_EDIT_WEIGHT = 3.0
_SHARE_OF_STEPS_TO_FULL_WEIGHT = 0.5
_LARGEST_SEED = 2**31


class RepairLoss:
    """For a transformers `model`. `targets`, [rows, labels], are the probabilities to give the `neutral` passages."""

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        *,
        rows: Sequence[RepairRow],
        neutral: Sequence[Passage],
        targets: Floats,
        ignored: IgnoredPhrases,
        window: int,
        multi_label: bool,
    ) -> None:
        self._model = model
        self._tokenizer = tokenizer
        self._rows = rows
        self._neutral = neutral
        self._targets = torch.tensor(targets, dtype=torch.float32)
        self._ignored = ignored
        self._window = window
        self._multi_label = multi_label
        self._edit_weight = _EDIT_WEIGHT

    def losses(self) -> Losses:
        """What the training loop takes."""
        lengths = [len(self._encode(row.passage)["input_ids"]) for row in self._rows]
        return Losses(lengths, self.of_batch, rows_an_example=2)

    def set_progress(self, share_done: float) -> None:
        """The edits' weight rises from nothing. At its full size from the start, it is met by one answer for all."""
        self._edit_weight = _EDIT_WEIGHT * min(share_done / _SHARE_OF_STEPS_TO_FULL_WEIGHT, 1) ** 2

    def of_batch(self, batch: list[int]) -> torch.Tensor:
        """The mean over those rows, each with a new edit."""
        # The loop seeds torch at each step, so a resumed run draws the edits of an undisturbed one.
        generator = random.Random(int(torch.randint(_LARGEST_SEED, ())))
        rows = [self._rows[index] for index in batch]
        drawn = [
            draw_edit(self._rows[index], self._neutral[index], ignored=self._ignored, others=rows, generator=generator)
            for index in batch
        ]
        edited_positions = [position for position, edit in enumerate(drawn) if edit]
        edits = [edit for edit in drawn if edit]

        logits = self._logits([*(self._neutral[index] for index in batch), *(edit.passage for edit in edits)])
        neutral_logits = logits[: len(batch)]
        edited_logits = logits[len(batch) :]
        targets = self._targets[batch].to(logits.device)
        edited_targets = targets[edited_positions]
        removes_reason = torch.tensor([edit.removes_reason for edit in edits], dtype=torch.bool, device=logits.device)
        keeps_label = ~removes_reason

        wrong = self._of_labels(neutral_logits, targets)
        wrong += self._of_labels(edited_logits[keeps_label], edited_targets[keeps_label])
        moved = _distance(edited_logits[keeps_label], neutral_logits[edited_positions][keeps_label])
        for_labels = edited_logits[removes_reason].relu() * edited_targets[removes_reason]
        left_without_reason = _distance(for_labels, torch.zeros_like(for_labels))
        return (wrong + self._edit_weight * (moved + left_without_reason)) / len(batch)

    def _encode(self, passage: Passage) -> Any:
        return self._tokenizer(*passage, truncation=True, max_length=self._window)

    def _logits(self, passages: Sequence[Passage]) -> torch.Tensor:
        """[passages, labels]. Rivals are centred, since a shift of them all changes no probability."""
        inputs = self._tokenizer.pad(list(map(self._encode, passages)), return_tensors="pt")
        logits: torch.Tensor = self._model(**inputs.to(self._model.device)).logits
        return logits if self._multi_label else logits - logits.mean(-1, keepdim=True)

    def _of_labels(self, logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        if self._multi_label:
            return functional.binary_cross_entropy_with_logits(logits, targets, reduction="sum")
        return functional.cross_entropy(logits, targets, reduction="sum")


def _distance(logits: torch.Tensor, others: torch.Tensor) -> torch.Tensor:
    """Squared, as in Kennedy et al. 2020, but linear past 1, so that one strong shortcut does not drown all else."""
    return functional.huber_loss(logits, others, reduction="sum")
