"""The BERT block: the BERT, RoBERTa, XLM-R and DistilBERT families, as one encoder under one set of names.

`graphs` defines those names, and builds the graphs.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from whyword.arrays import Tensor
from whyword.bundles import bundle
from whyword.bundles.checkpoint import Checkpoint
from whyword.bundles.graphs.forward import build_forward
from whyword.bundles.graphs.lrp import build_lrp
from whyword.bundles.graphs.shape import EncoderShape, PoolActivation
from whyword.bundles.graphs.writer import Graph, WeightReferences
from whyword.bundles.known_keys import class_of_its_own, names, needs_torch
from whyword.bundles.weights import Weights
from whyword.errors import UnsupportedModel
from whyword.schema import Head

NamedTensors = Iterator[tuple[str, Tensor]]


class PooledHead(NamedTuple):
    """Where a checkpoint keeps the two linear layers of a head for classes or for multiple choice."""

    pool: str
    classify: str


class MaskHead(NamedTuple):
    """Where a masked language model keeps its head."""

    dense: str
    norm: str
    decoder: str
    bias: str


@dataclass(frozen=True, kw_only=True)
class Family:
    """Where a family keeps each weight, and the little in which it computes differently."""

    layer_modules: Mapping[str, str]
    """By the graph's name for each part of a layer, the checkpoint's. `{}` stands for the layer's number."""
    classify_head: PooledHead
    choice_head: PooledHead
    mask_head: MaskHead
    base_prefix: str
    tokenizer_class: str
    """For a checkpoint that names none."""
    pool_activation: PoolActivation = "Tanh"
    positions_follow_padding: bool = False
    """Whether the first position's id is the padding token's plus one, and not 0."""
    activation_key: str = "hidden_act"
    epsilon_key: str | None = "layer_norm_eps"
    """None if transformers always takes the default."""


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

_BERT = Family(
    layer_modules=_BERT_LAYER,
    classify_head=PooledHead("pooler.dense", "classifier"),
    choice_head=PooledHead("pooler.dense", "classifier"),
    mask_head=MaskHead(
        "cls.predictions.transform.dense",
        "cls.predictions.transform.LayerNorm",
        "cls.predictions.decoder",
        "cls.predictions.bias",
    ),
    base_prefix="bert",
    tokenizer_class="BertTokenizer",
)
_DISTILBERT = Family(
    layer_modules=_DISTILBERT_LAYER,
    classify_head=PooledHead("pre_classifier", "classifier"),
    choice_head=PooledHead("pre_classifier", "classifier"),
    mask_head=MaskHead("vocab_transform", "vocab_layer_norm", "vocab_projector", "vocab_projector.bias"),
    base_prefix="distilbert",
    tokenizer_class="BertTokenizer",
    pool_activation="Relu",
    activation_key="activation",
    epsilon_key=None,
)
_ROBERTA = Family(
    layer_modules=_BERT_LAYER,
    classify_head=PooledHead("classifier.dense", "classifier.out_proj"),
    choice_head=PooledHead("pooler.dense", "classifier"),
    mask_head=MaskHead("lm_head.dense", "lm_head.layer_norm", "lm_head.decoder", "lm_head.bias"),
    base_prefix="roberta",
    tokenizer_class="RobertaTokenizer",
    positions_follow_padding=True,
)
FAMILIES = {
    "bert": _BERT,
    "distilbert": _DISTILBERT,
    "roberta": _ROBERTA,
    "xlm-roberta": replace(_ROBERTA, tokenizer_class="XLMRobertaTokenizer"),
    "camembert": replace(_ROBERTA, tokenizer_class="CamembertTokenizer"),
}
"""By the `model_type` in config.json."""

_STOCK_CLASS = re.compile(
    r"(TF|Flax)?(Bert|DistilBert|Roberta|XLMRoberta|Camembert)(Model|LMHeadModel|For(MaskedLM|CausalLM|PreTraining"
    r"|NextSentencePrediction|SequenceClassification|TokenClassification|MultipleChoice|QuestionAnswering))"
)
_DEFAULT_EPSILON = 1e-12


@dataclass(frozen=True)
class Encoder:
    """One model of a family: its sizes, and the way from its checkpoint to its graphs."""

    family: Family
    layers: int
    heads: int
    width: int
    epsilon: float
    first_position: int
    """The id of a row's first position in the checkpoint's table."""
    window: int
    has_tied_weights: bool
    """Whether a masked language model predicts with its table of token embeddings."""

    @classmethod
    def of(cls, config: Mapping[str, Any], name: str) -> "Encoder":
        """Read a config.json. What the packed graph would compute wrongly is refused, or sent to torch."""
        family = FAMILIES[config["model_type"]]
        _require_stock_block(config, family, name)

        first_position = 0
        if family.positions_follow_padding:
            first_position = 1 + _whole_number(config, name, "pad_token_id", least=0, default=1)
        epsilon = config.get(family.epsilon_key, _DEFAULT_EPSILON) if family.epsilon_key else _DEFAULT_EPSILON
        return cls(
            family=family,
            layers=_whole_number(config, name, "num_hidden_layers", "n_layers"),
            heads=_whole_number(config, name, "num_attention_heads", "n_heads"),
            width=_whole_number(config, name, "hidden_size", "dim"),
            epsilon=epsilon,
            first_position=first_position,
            window=_whole_number(config, name, "max_position_embeddings") - first_position,
            has_tied_weights=config.get("tie_word_embeddings", True),
        )

    @property
    def tokenizer_class(self) -> str:
        """For a checkpoint that names none."""
        return self.family.tokenizer_class

    @property
    def base_prefix(self) -> str:
        return self.family.base_prefix

    config_keys = names(
        """dim n_layers n_heads layer_norm_eps hidden_act activation position_embedding_type type_vocab_size hidden_dim
        sinusoidal_pos_embds dropout qa_dropout seq_classif_dropout"""
    )

    def network_settings(self, head: Head | None) -> dict[str, Any]:
        return {}

    def find_head(self, checkpoint: Checkpoint, weights: Weights) -> Head | None:
        """The head that the weights hold, if whyword runs that kind."""

        def holds(*modules: str) -> bool:
            return all(f"{module}.weight" in weights for module in modules)

        if checkpoint.is_for("ForTokenClassification"):
            return None
        if checkpoint.is_for("ForMultipleChoice"):
            return "choice" if holds(*self.family.choice_head) else None
        if holds(*self.family.classify_head):
            return "classify"
        if holds(self.family.mask_head.dense, self.family.mask_head.norm):
            return "mask"
        return None

    def count_classes(self, weights: Weights) -> int:
        """How many outputs the classification head has."""
        return len(weights[f"{self.family.classify_head.classify}.weight"])

    def tensors(self, weights: Weights, head: Head) -> NamedTensors:
        """Every weight under the graphs' name for it. The matrix of a linear layer is [inputs, outputs]."""
        yield from self._embedding_tables(weights)
        if head == "mask":
            yield from self._vocabulary_projection(weights)
        for graph_name, checkpoint_name in self._modules(head).items():
            yield f"{graph_name}.weight", weights[f"{checkpoint_name}.weight"].T
            yield f"{graph_name}.bias", weights[f"{checkpoint_name}.bias"]

    def write_graphs(self, folder: Path, references: WeightReferences, manifest: bundle.Manifest) -> None:
        """Write the graphs that a bundle stores, on the weights that `tensors` gave."""
        shape = EncoderShape(
            layers=self.layers,
            heads=self.heads,
            width=self.width,
            epsilon=self.epsilon,
            pool_activation=self.family.pool_activation,
            classes=manifest.logits_per_row,
            has_rivals=manifest.has_softmax,
        )
        forward_graph = Graph(references)
        build_forward(forward_graph, shape)
        forward_graph.save(folder / bundle.GRAPH)
        if manifest.head != "mask":
            lrp_graph = Graph(references)
            build_lrp(lrp_graph, shape)
            lrp_graph.save(folder / bundle.LRP_GRAPH)

    def _embedding_tables(self, weights: Weights) -> NamedTensors:
        yield "tokens", weights["embeddings.word_embeddings.weight"]

        positions = weights["embeddings.position_embeddings.weight"][self.first_position :]
        if positions.shape != (self.window, self.width) or self.width % self.heads:
            raise UnsupportedModel("the window, width or heads in config.json do not fit the checkpoint's weights")
        yield "positions", positions

        types_name = "embeddings.token_type_embeddings.weight"
        types = weights[types_name] if types_name in weights else np.zeros((1, self.width), np.float32)
        # A tokenizer may mark the second text of a pair although its model knows one type.
        yield "types", types if len(types) > 1 else types.repeat(2, axis=0)

    def _vocabulary_projection(self, weights: Weights) -> NamedTensors:
        mask_head = self.family.mask_head
        # A checkpoint may hold the bias twice. transformers takes the decoder's, unless it ties that to the head's.
        decoder_bias = f"{mask_head.decoder}.bias"
        is_tied_to_the_heads = self.has_tied_weights and mask_head.bias in weights
        uses_decoder_bias = decoder_bias in weights and not is_tied_to_the_heads
        yield "vocabulary.bias", weights[decoder_bias if uses_decoder_bias else mask_head.bias]
        if not self.has_tied_weights:
            yield "vocabulary.weight", weights[f"{mask_head.decoder}.weight"]

    def _modules(self, head: Head) -> dict[str, str]:
        """By the graphs' name for each linear layer and layer norm, the checkpoint's."""
        family = self.family
        modules = {"embed_norm": "embeddings.LayerNorm"}
        if head == "mask":
            modules |= {"pool": family.mask_head.dense, "pool_norm": family.mask_head.norm}
        else:
            pooled_head = family.choice_head if head == "choice" else family.classify_head
            modules |= {"pool": pooled_head.pool, "classify": pooled_head.classify}
        for layer in range(self.layers):
            for part, template in family.layer_modules.items():
                modules[f"{layer}.{part}"] = template.format(layer)
        return modules


def _require_stock_block(config: Mapping[str, Any], family: Family, name: str) -> None:
    activation = config.get(family.activation_key, "gelu")
    if activation != "gelu":
        raise needs_torch(f"uses the activation {activation!r}")
    for key in ("is_decoder", "is_causal", "add_cross_attention"):
        if config.get(key):
            raise needs_torch(f"has {key} in its config.json")
    position_type = config.get("position_embedding_type") or "absolute"
    if position_type != "absolute":
        raise UnsupportedModel(
            f"{name} has the position_embedding_type {position_type!r}, which transformers 5 no longer computes"
        )
    for saved_class in config.get("architectures") or []:
        if not _STOCK_CLASS.fullmatch(saved_class):
            raise class_of_its_own(name, saved_class)


def _whole_number(config: Mapping[str, Any], name: str, *keys: str, least: int = 1, default: int | None = None) -> int:
    """The value of the first of the `keys` that is set. They are the families' names for one setting."""
    set_values = (config[key] for key in keys if config.get(key) is not None)
    number = next(set_values, default)
    if not isinstance(number, int) or number < least:
        raise UnsupportedModel(f"{keys[0]} in the config.json of {name} must be a whole number, not {number!r}")
    return number
