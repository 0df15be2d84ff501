"""The BERT, RoBERTa, XLM-R and DistilBERT families, as one encoder under one set of names."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from whyword.arrays import Tensor
from whyword.bundles.checkpoint import Checkpoint
from whyword.bundles.known_keys import class_of_its_own, needs_torch
from whyword.bundles.weights import Weights
from whyword.errors import UnsupportedModel
from whyword.schema import Head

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
_STOCK_CLASS = re.compile(
    r"(TF|Flax)?(Bert|DistilBert|Roberta|XLMRoberta|Camembert)(Model|LMHeadModel|For(MaskedLM|CausalLM|PreTraining"
    r"|NextSentencePrediction|SequenceClassification|TokenClassification|MultipleChoice|QuestionAnswering))"
)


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
    activation_key: str = "hidden_act"
    epsilon_key: str | None = "layer_norm_eps"
    """DistilBERT reads none."""


_ROBERTA = Family(
    _BERT_LAYER, ("classifier.dense", "classifier.out_proj"), _POOLER, _ROBERTA_MASK, positions_follow_padding=True
)
_FAMILIES = {
    "bert": Family(_BERT_LAYER, _POOLER, _POOLER, _BERT_MASK),
    "distilbert": Family(
        _DISTILBERT_LAYER,
        _PRE_CLASSIFIER,
        _PRE_CLASSIFIER,
        _DISTILBERT_MASK,
        pool_activation="Relu",
        activation_key="activation",
        epsilon_key=None,
    ),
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
        if family is None:
            raise needs_torch(f"is a {config.get('model_type')!r} model, outside the BERT family")
        if (activation := config.get(family.activation_key, "gelu")) != "gelu":
            raise needs_torch(f"uses the activation {activation!r}")
        for key in ("is_decoder", "is_causal", "add_cross_attention"):
            if config.get(key):
                raise needs_torch(f"has {key} in its config.json")
        if (positions := config.get("position_embedding_type") or "absolute") != "absolute":
            raise UnsupportedModel(
                f"{name} has the position_embedding_type {positions!r}, which transformers 5 no longer computes"
            )
        for saved_class in config.get("architectures") or []:
            if not _STOCK_CLASS.fullmatch(saved_class):
                raise class_of_its_own(name, saved_class)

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
            epsilon=config.get(family.epsilon_key or "", 1e-12),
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
