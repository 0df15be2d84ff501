"""The BERT, RoBERTa, XLM-R and DistilBERT families, as one encoder under one set of names."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from whyword.errors import UnsupportedModel
from whyword.runtime.checkpoint import Tensor, Weights

_BERT_LAYER = {
    "query": "encoder.layer.{}.attention.self.query",
    "key": "encoder.layer.{}.attention.self.key",
    "value": "encoder.layer.{}.attention.self.value",
    "mix": "encoder.layer.{}.attention.output.dense",
    "mix_norm": "encoder.layer.{}.attention.output.LayerNorm",
    "up": "encoder.layer.{}.intermediate.dense",
    "down": "encoder.layer.{}.output.dense",
    "down_norm": "encoder.layer.{}.output.LayerNorm",
}
_DISTILBERT_LAYER = {
    "query": "transformer.layer.{}.attention.q_lin",
    "key": "transformer.layer.{}.attention.k_lin",
    "value": "transformer.layer.{}.attention.v_lin",
    "mix": "transformer.layer.{}.attention.out_lin",
    "mix_norm": "transformer.layer.{}.sa_layer_norm",
    "up": "transformer.layer.{}.ffn.lin1",
    "down": "transformer.layer.{}.ffn.lin2",
    "down_norm": "transformer.layer.{}.output_layer_norm",
}


@dataclass(frozen=True)
class Family:
    """Where a family keeps each weight, and the little in which it computes differently."""

    layer: dict[str, str]
    pool: str
    classify: str
    pool_activation: Literal["Tanh", "Relu"] = "Tanh"
    positions_follow_padding: bool = False


_ROBERTA = Family(_BERT_LAYER, "classifier.dense", "classifier.out_proj", positions_follow_padding=True)
_FAMILIES = {
    "bert": Family(_BERT_LAYER, "pooler.dense", "classifier"),
    "distilbert": Family(_DISTILBERT_LAYER, "pre_classifier", "classifier", pool_activation="Relu"),
    "roberta": _ROBERTA,
    "xlm-roberta": _ROBERTA,
    "camembert": _ROBERTA,
}


@dataclass(frozen=True)
class Encoder:
    """The shape of one model."""

    family: Family
    layers: int
    heads: int
    width: int
    epsilon: float
    first_position: int
    window: int

    @classmethod
    def of(cls, config: dict[str, Any], name: str) -> "Encoder":
        """Read a `config.json`. Anything that the packed graph would compute wrongly is sent to the export."""
        family = _FAMILIES.get(config.get("model_type", ""))
        activation = config.get("hidden_act", config.get("activation", "gelu"))
        if family is None:
            raise _needs_export(name, f"is a {config.get('model_type')!r} model, outside the BERT family")
        if activation != "gelu":
            raise _needs_export(name, f"uses the activation {activation!r}")
        if config.get("is_decoder") or (config.get("position_embedding_type") or "absolute") != "absolute":
            raise _needs_export(name, "has causal attention or relative positions")

        def whole(*keys: str, least: int = 1, default: int | None = None) -> int:
            value = next((config[key] for key in keys if config.get(key) is not None), default)
            if not isinstance(value, int) or value < least:
                raise UnsupportedModel(f"{keys[0]} in the config.json of {name} must be a whole number, not {value!r}")
            return value

        first = whole("pad_token_id", least=0, default=1) + 1 if family.positions_follow_padding else 0
        return cls(
            family=family,
            layers=whole("num_hidden_layers", "n_layers"),
            heads=whole("num_attention_heads", "n_heads"),
            width=whole("hidden_size", "dim"),
            epsilon=config.get("layer_norm_eps", 1e-12),
            first_position=first,
            window=whole("max_position_embeddings") - first,
        )

    def classes(self, weights: Weights) -> int:
        """How many outputs the classification head has: 0 if the weights hold none."""
        if all(f"{part}.weight" in weights for part in (self.family.pool, self.family.classify)):
            return len(weights[f"{self.family.classify}.weight"])
        return 0

    def tensors(self, weights: Weights) -> Iterator[tuple[str, Tensor]]:
        """Every weight under the graph's name for it. Matrices are [inputs, outputs]."""
        yield "tokens", weights["embeddings.word_embeddings.weight"]
        positions = weights["embeddings.position_embeddings.weight"][self.first_position :]
        if positions.shape != (self.window, self.width) or self.width % self.heads:
            raise UnsupportedModel("the window, width or heads in config.json do not fit the checkpoint's weights")
        yield "positions", positions
        types = "embeddings.token_type_embeddings.weight"
        table = weights[types] if types in weights else np.zeros((1, self.width), np.float32)
        # A tokenizer may mark the second text of a pair although its model knows one type.
        yield "types", table if len(table) > 1 else table.repeat(2, axis=0)
        parts = {"embed_norm": "embeddings.LayerNorm", "pool": self.family.pool, "classify": self.family.classify}
        for layer in range(self.layers):
            parts |= {f"{layer}.{ours}": theirs.format(layer) for ours, theirs in self.family.layer.items()}
        for ours, theirs in parts.items():
            yield f"{ours}.weight", weights[f"{theirs}.weight"].T
            yield f"{ours}.bias", weights[f"{theirs}.bias"]


def _needs_export(name: str, reason: str) -> UnsupportedModel:
    return UnsupportedModel(
        f"{name} {reason}; install the `train` extra, run `whyword export {name} BUNDLE`, and load that bundle",
        code="needs_export",
    )
