"""What a model is trained to do: its head, and its loss on a batch."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from itertools import compress
from pathlib import Path
from typing import Any, Protocol

import torch
from transformers import AutoConfig, AutoModelForMultipleChoice, AutoModelForSequenceClassification

from whyword.data.corpora.questions import Question
from whyword.data.examples import Example
from whyword.data.labels import is_number
from whyword.data.tables import fold_label
from whyword.errors import InvalidInput

_HEAD_SPREAD = 0.02

Loss = Callable[[list[int]], torch.Tensor]
"""From the indices of a batch's examples to their loss."""


@dataclass(frozen=True)
class Prepared:
    """The examples as tokens."""

    lengths: list[int]
    """Each example's, after the cut."""
    cut: int
    """How many examples were longer than the window."""
    loss_of: Loss
    are_right: Callable[[list[int]], torch.Tensor]
    """From the indices of a batch's examples to whether the model gets each right."""


class Objective(Protocol):
    content: list[Any]
    """The examples as JSON, whose digest tells one run from another."""
    peft_task: str | None
    texts: list[str]
    """Each example's. Examples with one text are held out together."""

    def load(self, folder: Path, **options: Any) -> Any: ...

    def prepare(self, model: Any, tokenizer: Any, window: int) -> Prepared: ...


class Classifying:
    peft_task: str | None = "SEQ_CLS"

    def __init__(self, examples: Sequence[Example], *, alphabetical: bool = False) -> None:
        """`alphabetical` orders the labels so whatever the base model's order, as a run of format 1 did."""
        kinds = {isinstance(example.label, tuple) for example in examples}
        if len(kinds) > 1:
            raise InvalidInput("some texts have one label and some a list; give every text a list for multi-label data")
        labels = sorted({name for e in examples for name in (e.label if isinstance(e.label, tuple) else [e.label])})
        if len(labels) < 2:
            raise InvalidInput(f"training needs at least two labels, and the data has {labels}")
        self._examples, self._labels, self._multi_label = examples, labels, kinds == {True}
        self._alphabetical = alphabetical
        self.content: list[Any] = [asdict(example) for example in examples]
        self.texts = [example.text for example in examples]

    def load(self, folder: Path, **options: Any) -> Any:
        base = AutoConfig.from_pretrained(folder, trust_remote_code=False)
        base_labels = [str(base.id2label[index]) for index in sorted(base.id2label)]
        is_classifier = any("SequenceClassification" in kind for kind in base.architectures or [])
        inherited = self._labels if self._alphabetical else _in_base_order(self._labels, base_labels)
        self._labels = inherited or sorted(self._labels, key=int if all(map(is_number, self._labels)) else str)
        model = AutoModelForSequenceClassification.from_pretrained(
            folder,
            id2label=dict(enumerate(self._labels)),
            label2id={label: index for index, label in enumerate(self._labels)},
            problem_type="multi_label_classification" if self._multi_label else "single_label_classification",
            **options,
        )
        if is_classifier and not inherited and len(base_labels) == len(self._labels):
            _forget_classes(model)
        return model

    def prepare(self, model: Any, tokenizer: Any, window: int) -> Prepared:
        rows = [tokenizer(e.text, e.text_pair, truncation=True, max_length=window) for e in self._examples]
        if self._multi_label:
            targets = torch.tensor([[float(label in e.label) for label in self._labels] for e in self._examples])
        else:
            targets = torch.tensor([model.config.label2id[e.label] for e in self._examples])

        def outputs_of(batch: list[int]) -> Any:
            inputs = tokenizer.pad([rows[index] for index in batch], return_tensors="pt").to(model.device)
            return model(**inputs, labels=targets[batch].to(model.device))

        def loss_of(batch: list[int]) -> torch.Tensor:
            loss: torch.Tensor = outputs_of(batch).loss
            return loss

        def are_right(batch: list[int]) -> torch.Tensor:
            logits: torch.Tensor = outputs_of(batch).logits.cpu()
            if self._multi_label:
                return ((logits >= 0) == targets[batch].bool()).all(-1)
            return logits.argmax(-1) == targets[batch]

        lengths = [len(row["input_ids"]) for row in rows]
        filling = compress(self._examples, (length >= window for length in lengths))
        cut = sum(_exceeds(window, tokenizer, example.text, example.text_pair) for example in filling)
        return Prepared(lengths, cut, loss_of, are_right)


class Choosing:
    """Each option gets a score as the second text of a pair, and a softmax runs over one question's scores."""

    peft_task: str | None = None

    def __init__(self, questions: Sequence[Question]) -> None:
        for question in questions:
            if question.answer is None:
                raise InvalidInput(f"{question.place or question.id}: it has no answer to learn", code="invalid_file")
        self._questions = questions
        self.content: list[Any] = [[q.text, q.options, q.answer] for q in questions]
        self.texts = [question.text.strip() or repr(question.options) for question in questions]

    def load(self, folder: Path, **options: Any) -> Any:
        return AutoModelForMultipleChoice.from_pretrained(folder, **options)

    def prepare(self, model: Any, tokenizer: Any, window: int) -> Prepared:
        rows = [
            [tokenizer(q.text.strip(), option, truncation=True, max_length=window) for option in q.options]
            for q in self._questions
        ]
        answers = torch.tensor([question.answer for question in self._questions])

        def logits_of(batch: list[int]) -> torch.Tensor:
            inputs = tokenizer.pad([row for index in batch for row in rows[index]], return_tensors="pt")
            # transformers wants as many options for every question, so each row goes in as a question of its own.
            scores = model(**{name: values[:, None].to(model.device) for name, values in inputs.items()}).logits[:, 0]
            by_question = list(scores.split([len(rows[index]) for index in batch]))
            return torch.nn.utils.rnn.pad_sequence(by_question, batch_first=True, padding_value=-torch.inf)

        def loss_of(batch: list[int]) -> torch.Tensor:
            return torch.nn.functional.cross_entropy(logits_of(batch), answers[batch].to(model.device))

        def are_right(batch: list[int]) -> torch.Tensor:
            return logits_of(batch).cpu().argmax(-1) == answers[batch]

        lengths = [max(len(row["input_ids"]) for row in options) for options in rows]
        filling = compress(self._questions, (length >= window for length in lengths))
        cut = sum(
            any(_exceeds(window, tokenizer, question.text.strip(), option) for option in question.options)
            for question in filling
        )
        return Prepared(lengths, cut, loss_of, are_right)


def _in_base_order(labels: Sequence[str], base_labels: Sequence[str]) -> list[str] | None:
    """The labels in the order of the base model's outputs, if they are its labels or their numbers."""
    by_folded = {fold_label(label): label for label in labels}
    if sorted(by_folded) == sorted(map(fold_label, base_labels)):
        return [by_folded[fold_label(label)] for label in base_labels]
    numbers = [str(index) for index in range(len(base_labels))]
    return numbers if set(labels) == set(numbers) else None


def _forget_classes(model: Any) -> None:
    """A last layer that was trained for other labels would start out sure of the wrong ones."""
    *_, last_layer = (module for module in model.modules() if isinstance(module, torch.nn.Linear))
    if last_layer.out_features == model.config.num_labels:
        generator = torch.Generator().manual_seed(torch.initial_seed())
        torch.nn.init.normal_(last_layer.weight, std=_HEAD_SPREAD, generator=generator)
        if last_layer.bias is not None:
            torch.nn.init.zeros_(last_layer.bias)


def _exceeds(window: int, tokenizer: Any, text: str, text_pair: str | None) -> bool:
    return len(tokenizer(text, text_pair, verbose=False)["input_ids"]) > window
