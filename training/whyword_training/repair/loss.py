"""The loss of a repair: be right on the neutral text, and answer its edit as the edit says."""

import random
from collections.abc import Sequence
from typing import Any

import torch
from torch.nn import functional

from whyword.arrays import Floats
from whyword.text.words import Passage
from whyword_training.objectives import Losses
from whyword_training.repair.edits import Edit, IgnoredPhrases, draw_edit
from whyword_training.repair.rows import RepairRow

_EDIT_WEIGHT = 1.0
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

    def losses(self) -> Losses:
        """What the training loop takes."""
        lengths = [len(self._encode(row.passage)["input_ids"]) for row in self._rows]
        return Losses(lengths, self.of_batch, rows_an_example=2)

    def of_batch(self, batch: list[int]) -> torch.Tensor:
        """The mean over those rows, each with a new edit."""
        # The loop seeds torch at each step, so a resumed run draws the edits of an undisturbed one.
        generator = random.Random(int(torch.randint(_LARGEST_SEED, ())))
        drawn = [draw_edit(self._rows[index], self._neutral[index], self._ignored, generator) for index in batch]
        edited_positions = [position for position, edit in enumerate(drawn) if edit]
        edits = [edit for edit in drawn if edit]

        logits = self._logits([*(self._neutral[index] for index in batch), *(edit.passage for edit in edits)])
        neutral_logits = logits[: len(batch)]
        edited_logits = logits[len(batch) :]
        targets = self._targets[batch].to(logits.device)
        of_edits = self._of_edits(edits, edited_logits, neutral_logits[edited_positions], targets[edited_positions])
        return (self._of_labels(neutral_logits, targets).sum() + _EDIT_WEIGHT * of_edits.sum()) / len(batch)

    def _encode(self, passage: Passage) -> Any:
        return self._tokenizer(*passage, truncation=True, max_length=self._window)

    def _logits(self, passages: Sequence[Passage]) -> torch.Tensor:
        """[passages, labels]. Rivals are centred, since a shift of them all changes no probability."""
        inputs = self._tokenizer.pad(list(map(self._encode, passages)), return_tensors="pt")
        logits: torch.Tensor = self._model(**inputs.to(self._model.device)).logits
        return logits if self._multi_label else logits - logits.mean(-1, keepdim=True)

    def _of_labels(self, logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        """[rows]."""
        if self._multi_label:
            return functional.binary_cross_entropy_with_logits(logits, targets, reduction="none").sum(-1)
        return functional.cross_entropy(logits, targets, reduction="none")

    @staticmethod
    def _of_edits(
        edits: Sequence[Edit], logits: torch.Tensor, neutral_logits: torch.Tensor, targets: torch.Tensor
    ) -> torch.Tensor:
        """[edits]: how far the logits moved (Kennedy et al. 2020), or how much is left for labels without a reason."""
        moved = functional.huber_loss(logits, neutral_logits, reduction="none")
        left_over = functional.huber_loss(logits.relu() * targets, torch.zeros_like(logits), reduction="none")
        removes_reason = torch.tensor([edit.removes_reason for edit in edits], dtype=torch.bool, device=logits.device)
        return torch.where(removes_reason, left_over.sum(-1), moved.sum(-1))
