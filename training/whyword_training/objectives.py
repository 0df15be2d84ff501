"""What a model is trained to do: its head, and its loss on a batch."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Protocol

import torch
from transformers import AutoConfig, AutoModelForMultipleChoice, AutoModelForSequenceClassification

from whyword.data.corpora.questions import Question
from whyword.data.examples import Example
from whyword.data.labels import as_values, is_number
from whyword.data.tables import fold_label
from whyword.errors import InvalidInput
from whyword.schema import quote_some
from whyword_training import memory
from whyword_training.batching import batched
from whyword_training.pretrained import with_new_head

_DEVIATION_OF_A_NEW_HEAD = 0.02
_EXAMPLES_AT_ONCE = 16
_HEADS_OF_TOKENS = ("TokenClassification", "QuestionAnswering")


@dataclass(frozen=True)
class Losses:
    """All that the training loop knows of the examples. A batch is a list of their indices."""

    lengths: list[int]
    """Each example's tokens, after the cut."""
    loss_of: Callable[[list[int]], torch.Tensor]
    """The mean loss of a batch."""
    rows_an_example: int = field(default=1, kw_only=True)
    """How many rows of that length the loss of one example runs."""


@dataclass(frozen=True)
class TokenisedExamples(Losses):
    """The examples, ready for one model."""

    cut: int
    """How many examples were longer than the window."""
    are_right: Callable[[list[int]], torch.Tensor]
    """Whether the model gets each example of a batch right, bool[examples]."""


def accuracy_on(examples: TokenisedExamples, indices: Sequence[int]) -> float:
    """The share of those examples that the model gets right. One with several labels must get exactly those."""
    by_length = sorted(indices, key=lambda index: examples.lengths[index])
    right_count = 0
    with torch.no_grad():
        for batch in batched(by_length, _EXAMPLES_AT_ONCE):
            for part in memory.in_parts(batch, examples.lengths, _EXAMPLES_AT_ONCE * memory.TOKENS_AN_EXAMPLE):
                right_count += int(examples.are_right(part).sum())
    return right_count / len(indices)


class Objective(Protocol):
    """A task with its examples."""

    content: list[Any]
    """The examples as JSON, whose digest tells one run from another."""
    peft_task: str | None
    """peft's `task_type`, if it has one for this task."""
    texts: list[str]
    """Each example's. Examples with one text are held out together."""

    def load(self, folder: Path, **options: Any) -> Any:
        """The checkpoint in `folder` with this task's head. `options` are those of `from_pretrained`."""

    def tokenise(self, model: Any, tokenizer: Any, window: int) -> TokenisedExamples:
        """For a `model` that `load` gave. Each text is cut to `window` tokens."""


class ClassifyObjective:
    """A text gets one label, or any number if the examples' labels are tuples."""

    peft_task: str | None = "SEQ_CLS"

    def __init__(self, examples: Sequence[Example], *, alphabetical: bool = False) -> None:
        """`alphabetical` orders the labels so whatever the base model's order, as a run of format 1 did."""
        have_lists = [isinstance(example.label, tuple) for example in examples]
        if any(have_lists) and not all(have_lists):
            raise InvalidInput("some texts have one label and some a list; give every text a list for multi-label data")
        labels = sorted({label for example in examples for label in _labels_of(example)})
        if len(labels) < 2:
            raise InvalidInput(f"training needs at least two labels, and the data has {labels}")
        if not alphabetical:
            _require_classes(labels)
        self._examples = examples
        self._sorted_labels = labels
        self._multi_label = all(have_lists)
        self._alphabetical = alphabetical
        self.content: list[Any] = [asdict(example) for example in examples]
        self.texts = [example.text for example in examples]

    def load(self, folder: Path, **options: Any) -> Any:
        """A base model that has these labels already keeps their order, and so what its head has learnt."""
        base_config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
        inherited = self._sorted_labels if self._alphabetical else _inherited(self._sorted_labels, base_config)
        labels = inherited or _in_natural_order(self._sorted_labels)
        model = with_new_head(
            AutoModelForSequenceClassification,
            folder,
            id2label=dict(enumerate(labels)),
            label2id={label: index for index, label in enumerate(labels)},
            problem_type="multi_label_classification" if self._multi_label else "single_label_classification",
            **options,
        )
        # transformers draws a new head only if the old one has another size.
        base_has_head = _is_saved_from(base_config, ("SequenceClassification", *_HEADS_OF_TOKENS))
        kept_old_head = base_has_head and base_config.num_labels == len(labels)
        if kept_old_head and not inherited:
            _forget_classes(model)
        return model

    def tokenise(self, model: Any, tokenizer: Any, window: int) -> TokenisedExamples:
        examples = self._examples
        rows = [tokenizer(example.text, example.text_pair, truncation=True, max_length=window) for example in examples]
        targets = self._targets(model.config)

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
        filling_window = [example for example, length in zip(examples, lengths, strict=True) if length >= window]
        cut = sum(_exceeds(window, tokenizer, example.text, example.text_pair) for example in filling_window)
        return TokenisedExamples(lengths, loss_of, cut, are_right)

    def _targets(self, config: Any) -> torch.Tensor:
        """Each example's class, [examples], or for multi-label data its zeros and ones, [examples, labels]."""
        if not self._multi_label:
            return torch.tensor([config.label2id[example.label] for example in self._examples])
        labels = [config.id2label[index] for index in range(config.num_labels)]
        return torch.tensor([[float(label in example.label) for label in labels] for example in self._examples])


class ChoiceObjective:
    """Each option gets a score as the second text of a pair, and a softmax runs over one question's scores."""

    peft_task: str | None = None

    def __init__(self, questions: Sequence[Question]) -> None:
        for question in questions:
            if question.answer is None:
                raise InvalidInput(f"{question.place or question.id}: it has no answer to learn", code="invalid_file")
        self._questions = questions
        self.content: list[Any] = [[question.text, question.options, question.answer] for question in questions]
        self.texts = [question.text.strip() or repr(question.options) for question in questions]

    def load(self, folder: Path, **options: Any) -> Any:
        """The base may be a regression model, which this one must not claim to be."""
        model = with_new_head(AutoModelForMultipleChoice, folder, **options)
        model.config.problem_type = None
        return model

    def tokenise(self, model: Any, tokenizer: Any, window: int) -> TokenisedExamples:
        questions = self._questions

        def rows_of(question: Question) -> list[Any]:
            text = question.text.strip()
            return [tokenizer(text, option, truncation=True, max_length=window) for option in question.options]

        def is_cut(question: Question) -> bool:
            return any(_exceeds(window, tokenizer, question.text.strip(), option) for option in question.options)

        rows_by_question = [rows_of(question) for question in questions]
        answers = torch.tensor([question.answer for question in questions])

        def logits_of(batch: list[int]) -> torch.Tensor:
            """[questions, options], with minus infinity where a question has fewer options than another."""
            rows = [row for index in batch for row in rows_by_question[index]]
            padded = tokenizer.pad(rows, return_tensors="pt")
            # transformers wants as many options for every question, so each row goes in as a question of its own.
            inputs = {name: tensor[:, None].to(model.device) for name, tensor in padded.items()}
            scores = model(**inputs).logits[:, 0]
            option_counts = [len(rows_by_question[index]) for index in batch]
            by_question = list(scores.split(option_counts))
            return torch.nn.utils.rnn.pad_sequence(by_question, batch_first=True, padding_value=-torch.inf)

        def loss_of(batch: list[int]) -> torch.Tensor:
            return torch.nn.functional.cross_entropy(logits_of(batch), answers[batch].to(model.device))

        def are_right(batch: list[int]) -> torch.Tensor:
            return logits_of(batch).cpu().argmax(-1) == answers[batch]

        lengths = [max(len(row["input_ids"]) for row in rows) for rows in rows_by_question]
        filling_window = [question for question, length in zip(questions, lengths, strict=True) if length >= window]
        cut = sum(is_cut(question) for question in filling_window)
        return TokenisedExamples(lengths, loss_of, cut, are_right)


def _labels_of(example: Example) -> tuple[str, ...]:
    return example.label if isinstance(example.label, tuple) else (example.label,)


def _require_classes(labels: list[str]) -> None:
    """Ratings would silently become as many classes as there are different numbers."""
    values = as_values(labels)
    if values and not all(value.is_integer() for value in values):
        raise InvalidInput(
            f"the labels are numbers such as {quote_some(labels)}, and whyword trains classifiers, not regression "
            "models; train one with transformers, or name the classes with --gold-map"
        )


def _is_saved_from(config: Any, heads: tuple[str, ...]) -> bool:
    return any(head in saved_class for saved_class in config.architectures or [] for head in heads)


def _inherited(labels: Sequence[str], base_config: Any) -> list[str] | None:
    """The labels in the order of the base model's classes, if they are its labels or their numbers."""
    if base_config.problem_type == "regression" or _is_saved_from(base_config, _HEADS_OF_TOKENS):
        return None
    base_labels = [str(base_config.id2label[index]) for index in sorted(base_config.id2label)]
    by_folded = {fold_label(label): label for label in labels}
    if sorted(by_folded) == sorted(map(fold_label, base_labels)):
        return [by_folded[fold_label(label)] for label in base_labels]
    numbers = [str(index) for index in range(len(base_labels))]
    return numbers if set(labels) == set(numbers) else None


def _in_natural_order(labels: Sequence[str]) -> list[str]:
    """Numbers are sorted as numbers, so that 10 follows 9."""
    if all(is_number(label) for label in labels):
        return sorted(labels, key=int)
    return sorted(labels)


def _forget_classes(model: Any) -> None:
    """A last layer that was trained for other labels would start out sure of the wrong ones."""
    linear_layers = [module for module in model.modules() if isinstance(module, torch.nn.Linear)]
    last_layer = linear_layers[-1]
    if last_layer.out_features == model.config.num_labels:
        generator = torch.Generator().manual_seed(torch.initial_seed())
        torch.nn.init.normal_(last_layer.weight, std=_DEVIATION_OF_A_NEW_HEAD, generator=generator)
        if last_layer.bias is not None:
            torch.nn.init.zeros_(last_layer.bias)


def _exceeds(window: int, tokenizer: Any, text: str, text_pair: str | None) -> bool:
    return len(tokenizer(text, text_pair, verbose=False)["input_ids"]) > window
