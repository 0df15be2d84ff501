"""The BERT, RoBERTa, XLM-R and DistilBERT families, as one encoder under one set of names."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from whyword.bundles.bundle import Head
from whyword.bundles.checkpoint import Checkpoint, Tensor, Weights
from whyword.errors import UnsupportedModel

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
class MaskHead:
    """Where a masked language model keeps its head."""

    dense: str
    norm: str
    decoder: str
    bias: str


_BERT_MASK = MaskHead(
    "cls.predictions.transform.dense",
    "cls.predictions.transform.LayerNorm",
    "cls.predictions.decoder",
    "cls.predictions.bias",
)
_DISTILBERT_MASK = MaskHead("vocab_transform", "vocab_layer_norm", "vocab_projector", "vocab_projector.bias")
_ROBERTA_MASK = MaskHead("lm_head.dense", "lm_head.layer_norm", "lm_head.decoder", "lm_head.bias")
_POOLER = ("pooler.dense", "classifier")
_PRE_CLASSIFIER = ("pre_classifier", "classifier")


@dataclass(frozen=True)
class Family:
    """Where a family keeps each weight, and the little in which it computes differently."""

    layer: dict[str, str]
    classify: tuple[str, str]
    """The head's hidden and output layers."""
    choice: tuple[str, str]
    mask: MaskHead
    pool_activation: Literal["Tanh", "Relu"] = "Tanh"
    positions_follow_padding: bool = False


_ROBERTA = Family(
    _BERT_LAYER, ("classifier.dense", "classifier.out_proj"), _POOLER, _ROBERTA_MASK, positions_follow_padding=True
)
_FAMILIES = {
    "bert": Family(_BERT_LAYER, _POOLER, _POOLER, _BERT_MASK),
    "distilbert": Family(_DISTILBERT_LAYER, _PRE_CLASSIFIER, _PRE_CLASSIFIER, _DISTILBERT_MASK, pool_activation="Relu"),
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
    tied: bool
    """Whether a masked language model predicts with its table of token embeddings."""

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
            tied=config.get("tie_word_embeddings", True),
        )

    def head(self, checkpoint: Checkpoint, weights: Weights) -> Head | None:
        """The head that the weights hold, if whyword runs that kind."""

        def holds(*parts: str) -> bool:
            return all(f"{part}.weight" in weights for part in parts)

        if checkpoint.is_for("ForTokenClassification"):
            return None
        if checkpoint.is_for("ForMultipleChoice"):
            return "choice" if holds(*self.family.choice) else None
        if holds(*self.family.classify):
            return "classify"
        return "mask" if holds(self.family.mask.dense, self.family.mask.norm) else None

    def classes(self, weights: Weights) -> int:
        """How many outputs the classification head has."""
        return len(weights[f"{self.family.classify[1]}.weight"])

    def tensors(self, weights: Weights, head: Head) -> Iterator[tuple[str, Tensor]]:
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
        parts = {"embed_norm": "embeddings.LayerNorm"}
        if head == "mask":
            mask = self.family.mask
            parts |= {"pool": mask.dense, "pool_norm": mask.norm}
            own = f"{mask.decoder}.bias"
            yield (
                "vocabulary.bias",
                weights[own if own in weights and not (self.tied and mask.bias in weights) else mask.bias],
            )
            if not self.tied:
                yield "vocabulary.weight", weights[f"{mask.decoder}.weight"]
        else:
            parts["pool"], parts["classify"] = self.family.choice if head == "choice" else self.family.classify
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
