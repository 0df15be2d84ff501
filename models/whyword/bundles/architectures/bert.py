"""The BERT block: the BERT, RoBERTa, XLM-R and DistilBERT families, as one encoder under one set of names."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from whyword.bundles.architecture import Architecture, Heads, MaskHead, NamedTensors, PooledHead, module_tensors
from whyword.bundles.graphs.activations import ActivationName
from whyword.bundles.graphs.attention import Attention
from whyword.bundles.graphs.network import Network
from whyword.bundles.graphs.shape import Shape
from whyword.bundles.graphs.steps import Steps
from whyword.bundles.known_keys import names, needs_torch
from whyword.bundles.model_config import Config
from whyword.bundles.weights import Weights
from whyword.errors import UnsupportedModel
from whyword.schema import Head


@dataclass(frozen=True, kw_only=True)
class BertNetwork(Network):
    """Devlin et al. 2019. A norm follows each half of a layer."""

    activation: ActivationName = "gelu"
    pool_activation: ActivationName
    """Between the head's two linear layers."""

    def embed(self, steps: Steps) -> str:
        position_and_type = steps.add(steps.look_up("positions", "position_ids"), steps.look_up("types", "type_ids"))
        embedded = steps.add(steps.look_up("tokens", "token_ids"), position_and_type)
        return steps.norm(embedded, "embed_norm")

    def layer(self, steps: Steps, hidden: str, layer: int) -> str:
        attended = steps.attend(hidden, layer, self.attention(steps, layer))
        if self.is_last(layer):
            hidden = steps.read_tokens(hidden)
            attended = steps.read_tokens(attended)
        mixed = steps.linear_add_norm(attended, hidden, f"{layer}.mix")
        activated = steps.linear_activate(mixed, f"{layer}.up", self.activation)
        return steps.linear_add_norm(activated, mixed, f"{layer}.down")

    def logits(self, steps: Steps, hidden: str) -> str:
        pooled = steps.linear_activate(hidden, "pool", self.pool_activation)
        if self.head == "mask":
            return steps.masked_token(steps.norm(pooled, "pool_norm"))
        return steps.linear(pooled, "classify")

    def attention(self, steps: Steps, layer: int) -> Attention:
        """How that layer attends."""
        return Attention(scale=self.head_size**-0.5)


@dataclass(frozen=True, kw_only=True)
class Family:
    """Where a family keeps each weight, and the little in which it computes differently."""

    layer_modules: Mapping[str, str]
    """By the network's name for each part of a layer, the checkpoint's. `{}` stands for the layer's number."""
    heads: Heads
    base_prefix: str
    tokenizer_class: str
    pool_activation: ActivationName = "tanh"
    positions_follow_padding: bool = False
    """Whether the first position's id is the padding token's plus one, and not 0."""
    activation_key: str = "hidden_act"
    epsilon_key: str | None = "layer_norm_eps"
    """None if transformers always takes the default."""


BERT_LAYER = {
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

BERT_MASK_HEAD = MaskHead(
    "cls.predictions.transform.dense",
    "cls.predictions.transform.LayerNorm",
    "cls.predictions.decoder",
    "cls.predictions.bias",
)
POOLER_HEAD = PooledHead("pooler.dense", "classifier")

_BERT = Family(
    layer_modules=BERT_LAYER,
    heads=Heads(classify=POOLER_HEAD, choice=POOLER_HEAD, mask=BERT_MASK_HEAD),
    base_prefix="bert",
    tokenizer_class="BertTokenizer",
)
_DISTILBERT = Family(
    layer_modules=_DISTILBERT_LAYER,
    heads=Heads(
        classify=PooledHead("pre_classifier", "classifier"),
        choice=PooledHead("pre_classifier", "classifier"),
        mask=MaskHead("vocab_transform", "vocab_layer_norm", "vocab_projector", "vocab_projector.bias"),
    ),
    base_prefix="distilbert",
    tokenizer_class="BertTokenizer",
    pool_activation="relu",
    activation_key="activation",
    epsilon_key=None,
)
_ROBERTA = Family(
    layer_modules=BERT_LAYER,
    heads=Heads(
        classify=PooledHead("classifier.dense", "classifier.out_proj"),
        choice=POOLER_HEAD,
        mask=MaskHead("lm_head.dense", "lm_head.layer_norm", "lm_head.decoder", "lm_head.bias"),
    ),
    base_prefix="roberta",
    tokenizer_class="RobertaTokenizer",
    positions_follow_padding=True,
)
_FAMILIES = {
    "bert": _BERT,
    "distilbert": _DISTILBERT,
    "roberta": _ROBERTA,
    "xlm-roberta": replace(_ROBERTA, tokenizer_class="XLMRobertaTokenizer"),
    "camembert": replace(_ROBERTA, tokenizer_class="CamembertTokenizer"),
}

_DEFAULT_EPSILON = 1e-12


class Bert(Architecture):
    """One model of a family."""

    model_types = tuple(_FAMILIES)
    class_names = ("Bert", "DistilBert", "Roberta", "XLMRoberta", "Camembert")
    config_keys = names(
        # Implemented, or checked.
        """dim n_layers n_heads layer_norm_eps hidden_act activation position_embedding_type """
        # The weights say the same, or it is for training.
        """type_vocab_size hidden_dim sinusoidal_pos_embds dropout qa_dropout seq_classif_dropout"""
    )
    network_class = BertNetwork

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self._family = family = _FAMILIES[config.get("model_type")]
        self.heads = family.heads
        self.base_prefix = family.base_prefix
        self.tokenizer_class = family.tokenizer_class
        self._require_stock_block()

        self._first_position = 0
        if family.positions_follow_padding:
            self._first_position = 1 + config.whole_number("pad_token_id", least=0, default=1)
        epsilon = _DEFAULT_EPSILON
        if family.epsilon_key:
            epsilon = config.positive_number(family.epsilon_key, _DEFAULT_EPSILON)
        self.shape = Shape(
            layers=config.whole_number("num_hidden_layers", "n_layers"),
            heads=config.whole_number("num_attention_heads", "n_heads"),
            width=config.whole_number("hidden_size", "dim"),
            window=config.whole_number("max_position_embeddings") - self._first_position,
            epsilon=epsilon,
        )

    def network_options(self, head: Head) -> dict[str, Any]:
        return {"pool_activation": "gelu" if head == "mask" else self._family.pool_activation}

    def encoder_tensors(self, weights: Weights) -> NamedTensors:
        yield "tokens", weights["embeddings.word_embeddings.weight"]

        positions = weights["embeddings.position_embeddings.weight"][self._first_position :]
        if positions.shape != (self.shape.window, self.shape.width):
            raise self.misfit()
        yield "positions", positions

        if "embeddings.token_type_embeddings.weight" in weights:
            yield from type_tensors(weights)
        else:
            yield "types", np.zeros((2, self.shape.width), np.float32)

        yield from module_tensors(weights, "embed_norm", "embeddings.LayerNorm")
        yield from layer_tensors(weights, self._family.layer_modules, layers=self.shape.layers)

    def _require_stock_block(self) -> None:
        activation = self.config.get(self._family.activation_key, "gelu")
        if activation != "gelu":
            raise needs_torch(f"uses the activation {activation!r}")
        position_type = self.config.get("position_embedding_type") or "absolute"
        if position_type != "absolute":
            raise UnsupportedModel(
                f"{self.config.name} has the position_embedding_type {position_type!r}, "
                "which transformers 5 no longer computes"
            )


def type_tensors(weights: Weights) -> NamedTensors:
    """A tokenizer may mark the second text of a pair although its model knows one type."""
    types = weights["embeddings.token_type_embeddings.weight"]
    yield "types", types if len(types) > 1 else types.repeat(2, axis=0)


def layer_tensors(weights: Weights, layer_modules: Mapping[str, str], *, layers: int) -> NamedTensors:
    """Those of `BertNetwork.layer`. `layer_modules` is as in `Family`."""
    for layer in range(layers):
        for part, template in layer_modules.items():
            yield from module_tensors(weights, f"{layer}.{part}", template.format(layer))


ARCHITECTURE = Bert
