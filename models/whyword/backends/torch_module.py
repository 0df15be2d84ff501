"""A torch module with its tokenizer, as a backend: for an architecture that our engine does not know."""

import copy
import inspect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from whyword.arrays import Floats
from whyword.backends.backend import ModelDescription, TextBackend
from whyword.backends.object_fingerprint import fingerprint_of
from whyword.backends.outputs import as_numbers, checked_outputs, label_names, naming_faults
from whyword.backends.tokenizer import ModelTokenizer, TextRow
from whyword.backends.torch_window import window_of
from whyword.text.words import Offsets, Passage

_NO_LIMIT = 10**9
"""A tokenizer's `model_max_length` is above this when it has none."""


class TorchBackend(TextBackend):
    """The module maps what the tokenizer gives to logits, [rows, labels]. It runs where it is, and is not copied.

    One output is a reranker's, unless `multi_label` or `regression` says otherwise.
    """

    def __init__(
        self,
        module: Any,
        tokenizer: Any,
        *,
        labels: tuple[str, ...] | None,
        multi_label: bool,
        regression: bool,
        name: str,
        fingerprint: str | None,
        batch_size: int,
    ) -> None:
        self._module = module
        self._tokenizer = copy.deepcopy(tokenizer)  # A call changes its settings, so threads cannot share one.
        self._name = name
        labels = labels or label_names(self._outputs, name)
        is_reranker = len(labels) == 1 and not multi_label and not regression
        kind = "regression" if regression else multi_label
        description = ModelDescription(
            name=name,
            head="classify",
            labels=labels,
            multi_label=multi_label or is_reranker,
            has_values=regression or is_reranker,
            fingerprint=fingerprint_of(fingerprint or module.state_dict(), type(module).__name__, labels, kind),
            device=_device_of(module).type,
            may_change=fingerprint is None,
        )
        tokens = _FastTokenizer(module, tokenizer) if getattr(tokenizer, "is_fast", False) else ModelTokenizer()
        super().__init__(description, tokens, batch_size=batch_size)

    def passage_logits(self, passages: Sequence[Passage]) -> Floats:
        """Only rows of one length share a call, since a module of the user's own may not mask its padding."""
        logits = np.zeros((len(passages), len(self.description.labels)))
        for indices in self._by_length(passages):
            outputs = self._outputs([passages[index] for index in indices])
            logits[indices] = checked_outputs(outputs, len(indices), self.description)
        return logits

    def _by_length(self, passages: Sequence[Passage]) -> list[list[int]]:
        # A decoder of transformers finds each row's last token by the padding token, and without one takes one row.
        takes_one_row = getattr(getattr(self._module, "config", None), "pad_token_id", 0) is None
        groups: dict[tuple[int, int], list[int]] = {}
        for index, passage in enumerate(passages):
            with naming_faults(self._name, [passage]):
                length = len(self._tokenizer(*passage, **_options_of(self._tokenizer))["input_ids"])
            groups.setdefault((len(passage), index if takes_one_row else length), []).append(index)
        return list(groups.values())

    def _outputs(self, passages: Sequence[Passage]) -> Floats:
        with naming_faults(self._name, passages):
            return torch_outputs(self._module, self._tokenizer, passages)


class _FastTokenizer(ModelTokenizer):
    """One of transformers that knows its tokens' offsets, by which a long text is cut into windows."""

    def __init__(self, module: Any, tokenizer: Any) -> None:
        self._tokenizer = copy.deepcopy(tokenizer.backend_tokenizer)
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self._tokenizer.encode_special_tokens = True
        self.cuts_start = tokenizer.truncation_side == "left"
        transformers_inside = [part for part in module.modules() if hasattr(part, "base_model")]
        if transformers_inside:
            self.window = window_of(transformers_inside[0], tokenizer)
        elif tokenizer.model_max_length < _NO_LIMIT:
            self.window = tokenizer.model_max_length

    def offsets(self, text: str) -> Offsets:
        return list(self._tokenizer.encode(text, add_special_tokens=False).offsets)

    def control_count(self, *, pair: bool) -> int:
        return int(self._tokenizer.num_special_tokens_to_add(pair))

    def rows(self, passages: Sequence[Passage]) -> list[TextRow]:
        return [self._fitting_row(passage) for passage in passages]

    def _fitting_row(self, passage: Passage) -> TextRow:
        """Deleting a word can join two others, and so add tokens."""
        size = len(self._tokenizer.encode(*passage))
        if self.window is not None and size > self.window:
            return self._fitting_row(self._shorten(passage, cuts_start=self.cuts_start))
        return TextRow(passage, max(1, size))


def torch_outputs(module: Any, tokenizer: Any, passages: Sequence[Passage]) -> Floats:
    """One call of the module, on passages of one length and kind."""
    columns = [list(texts) for texts in zip(*passages, strict=True)]
    inputs = dict(tokenizer(*columns, return_tensors="pt", **_options_of(tokenizer)))
    if inputs["input_ids"].shape[1] == 0:  # GPT-2 has no control tokens, so an empty text has no token to answer from.
        inputs = dict(tokenizer([tokenizer.eos_token] * len(passages), return_tensors="pt"))
    device = _device_of(module)
    taken = {name: tensor.to(device) for name, tensor in inputs.items() if _takes(module, name)}
    with _evaluating(module), torch.inference_mode():
        outputs = module(**taken) if "input_ids" in taken else module(inputs["input_ids"].to(device), **taken)
    if isinstance(outputs, dict):
        outputs = outputs["logits"]
    return as_numbers(outputs[0] if isinstance(outputs, tuple) else outputs, type(module).__name__)


def is_half_precision(module: Any) -> bool:
    """Whether any of its weights has 16 bits."""
    return any(weight.dtype in (torch.float16, torch.bfloat16) for weight in module.parameters())


def _options_of(tokenizer: Any) -> dict[str, bool]:
    """A typed `[SEP]` is plain text, as it is on our engine."""
    return {"split_special_tokens": True} if hasattr(tokenizer, "split_special_tokens") else {}


def _takes(module: Any, name: str) -> bool:
    parameters = inspect.signature(module.forward).parameters
    return name in parameters or any(each.kind is each.VAR_KEYWORD for each in parameters.values())


def _device_of(module: Any) -> torch.device:
    return next((weight.device for weight in module.parameters()), torch.device("cpu"))


@contextmanager
def _evaluating(module: Any) -> Iterator[None]:
    """Without dropout. A module that is being trained goes back to that."""
    in_training = [part for part in module.modules() if part.training]
    for part in in_training:
        part.training = False
    try:
        yield
    finally:
        for part in in_training:
            part.training = True
