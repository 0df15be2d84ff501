"""Captum's integrated gradients (Kokhlikyan et al. 2020) at the embedding layer, for a model of two labels."""

from typing import Any

import torch
from captum.attr import LayerIntegratedGradients

from loadtests.speed.token_scores import TokenScores


class CaptumIg:
    """It explains the predicted label's log-odds, as `ig` does."""

    def __init__(self, network: Any, tokenizer: Any) -> None:
        self._network = network
        self._tokenizer = tokenizer
        self._method = LayerIntegratedGradients(self._log_odds, network.base_model.embeddings)

    def at_defaults(self, text: str) -> TokenScores:
        """50 steps in one batch, from a baseline in which every token has the id 0."""
        return self._attribute(self._ids(text), baseline=None)

    def from_padding(self, text: str) -> TokenScores:
        """The same, from the usual baseline for texts: padding between the control tokens."""
        ids = self._ids(text)
        baseline = ids.clone()
        baseline[:, 1:-1] = self._tokenizer.pad_token_id
        return self._attribute(ids, baseline)

    def _ids(self, text: str) -> torch.Tensor:
        return torch.tensor([self._tokenizer(text).input_ids])

    def _log_odds(self, ids: torch.Tensor) -> torch.Tensor:
        """[rows, tokens] to [rows, 2]."""
        logits: torch.Tensor = self._network(input_ids=ids).logits
        return logits - logits.flip(-1)

    def _attribute(self, ids: torch.Tensor, baseline: torch.Tensor | None) -> TokenScores:
        label = int(self._log_odds(ids).argmax())
        by_dimension = self._method.attribute(ids, baselines=baseline, target=label)
        return TokenScores(ids[0].tolist(), by_dimension[0].sum(-1).tolist())
