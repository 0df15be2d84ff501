"""ModernBERT (Warner et al. 2024), and the models of its make, such as mmBERT."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from whyword.bundles.architecture import Architecture, Heads, MaskHead, NamedTensors, PooledHead, module_tensors
from whyword.bundles.graphs.activations import ActivationName
from whyword.bundles.graphs.attention import ATTENTION_PARTS, Attention
from whyword.bundles.graphs.network import Network
from whyword.bundles.graphs.shape import Shape
from whyword.bundles.graphs.steps import Steps
from whyword.bundles.known_keys import names, needs_torch
from whyword.bundles.model_config import Config
from whyword.bundles.weights import Weights
from whyword.schema import Head

_GLOBAL = "full_attention"
_LOCAL = "sliding_attention"


@dataclass(frozen=True, kw_only=True)
class ModernBertNetwork(Network):
    """A norm precedes each half of a layer. Positions are rotary, and the feed-forward part has a gate."""

    activation: ActivationName
    pool_activation: ActivationName
    pools_by_mean: bool
    """Whether the head reads the mean of a row's tokens, and not one of them."""

    def embed(self, steps: Steps) -> str:
        return steps.norm(steps.look_up("tokens", "token_ids"), "embed_norm")

    def layer(self, steps: Steps, hidden: str, layer: int) -> str:
        is_local = layer in self.local_layers
        attention = Attention(scale=self.head_size**-0.5, is_local=is_local, rotation=_LOCAL if is_local else _GLOBAL)
        # The embedding's norm serves the first layer.
        normed = steps.norm(hidden, f"{layer}.attention_norm") if layer else hidden
        attended = steps.attend(normed, layer, attention)
        if self.is_last(layer) and not self.pools_by_mean:
            hidden = steps.read_tokens(hidden)
            attended = steps.read_tokens(attended)
        hidden = steps.add(hidden, steps.linear(attended, f"{layer}.mix"))

        normed = steps.norm(hidden, f"{layer}.up_norm")
        activated = steps.linear_activate(normed, f"{layer}.up", self.activation)
        gated = steps.multiply(activated, steps.linear(normed, f"{layer}.gate"))
        return steps.add(hidden, steps.linear(gated, f"{layer}.down"))

    def logits(self, steps: Steps, hidden: str) -> str:
        hidden = steps.norm(hidden, "final_norm")
        if self.pools_by_mean:
            hidden = steps.mean_of_rows(hidden)
        pooled = steps.norm(steps.linear_activate(hidden, "pool", self.pool_activation), "pool_norm")
        return steps.masked_token(pooled) if self.head == "mask" else steps.linear(pooled, "classify")


class ModernBert(Architecture):
    """The defaults here are those of transformers' `ModernBertConfig`."""

    model_types = ("modernbert",)
    class_names = ("ModernBert",)
    config_keys = names(
        # Implemented, or checked.
        """hidden_activation classifier_activation classifier_pooling norm_eps norm_bias attention_bias mlp_bias
        classifier_bias decoder_bias local_attention sliding_window layer_types global_attn_every_n_layers
        rope_parameters rope_scaling global_rope_theta local_rope_theta head_dim """
        # For training or speed, or saved by the authors' own code and never read.
        """embedding_dropout mlp_dropout initializer_cutoff_factor cls_token_id sep_token_id deterministic_flash_attn
        sparse_prediction sparse_pred_ignore_index reference_compile repad_logits_with_grad gradient_checkpointing
        layer_norm_eps position_embedding_type"""
    )
    network_class = ModernBertNetwork

    base_prefix = "model"
    tokenizer_class = "TokenizersBackend"
    heads = Heads(
        classify=PooledHead("head.dense", "classifier"),
        choice=PooledHead("head.dense", "classifier"),
        mask=MaskHead("head.dense", "head.norm", "decoder", "decoder.bias"),
    )

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        config.require_unset("rope_scaling", "head_dim")
        local_attention = config.whole_number("local_attention", default=128)
        layers = config.whole_number("num_hidden_layers")
        self.shape = Shape(
            layers=layers,
            heads=config.whole_number("num_attention_heads"),
            width=config.whole_number("hidden_size"),
            window=config.whole_number("max_position_embeddings"),
            epsilon=config.positive_number("norm_eps", 1e-5),
            local_layers=self._read_local_layers(range(layers)),
            reach=config.whole_number("sliding_window", least=0, default=local_attention // 2),
        )
        self._thetas = {
            _GLOBAL: self._read_theta(_GLOBAL, "global_rope_theta", 160_000),
            _LOCAL: self._read_theta(_LOCAL, "local_rope_theta", 10_000),
        }
        self._activation = config.activation("hidden_activation", "gelu")
        self._pool_activation = config.activation("classifier_activation", "gelu")
        self._pooling = config.get("classifier_pooling", "cls")
        if self._pooling not in ("cls", "mean"):
            raise config.wrong("classifier_pooling", self._pooling, "cls or mean")

    def network_options(self, head: Head) -> dict[str, Any]:
        return {
            "activation": self._activation,
            "pool_activation": self._pool_activation,
            "pools_by_mean": self._pooling == "mean" and head != "mask",
        }

    def encoder_tensors(self, weights: Weights) -> NamedTensors:
        tokens = weights["embeddings.tok_embeddings.weight"]
        if tokens.shape[1] != self.shape.width or self.shape.head_size % 2:
            raise self.misfit()
        yield "tokens", tokens
        yield from self._rotations()
        yield from self._norm(weights, "embed_norm", "embeddings.norm")
        for layer in range(self.shape.layers):
            yield from self._layer_tensors(weights, layer)
        yield from self._norm(weights, "final_norm", "final_norm")

    def head_tensors(self, weights: Weights, head: Head) -> NamedTensors:
        config = self.config
        yield from module_tensors(weights, "pool", "head.dense", has_bias=config.flag("classifier_bias", default=False))
        yield from self._norm(weights, "pool_norm", "head.norm")
        if head != "mask":
            yield from module_tensors(weights, "classify", "classifier")
            return
        if config.flag("decoder_bias", default=True):
            yield "vocabulary.bias", weights["decoder.bias"]
        if "decoder.weight" in weights or not config.flag("tie_word_embeddings", default=True):
            yield "vocabulary.weight", weights["decoder.weight"]

    def _layer_tensors(self, weights: Weights, layer: int) -> NamedTensors:
        saved = f"layers.{layer}"
        attention_has_bias = self.config.flag("attention_bias", default=False)
        mlp_has_bias = self.config.flag("mlp_bias", default=False)
        if layer:
            yield from self._norm(weights, f"{layer}.attention_norm", f"{saved}.attn_norm")
        projections = [f"{layer}.{part}" for part in ATTENTION_PARTS]
        yield from _split_module(weights, projections, f"{saved}.attn.Wqkv", has_bias=attention_has_bias)
        yield from module_tensors(weights, f"{layer}.mix", f"{saved}.attn.Wo", has_bias=attention_has_bias)
        yield from self._norm(weights, f"{layer}.up_norm", f"{saved}.mlp_norm")
        yield from _split_module(weights, [f"{layer}.up", f"{layer}.gate"], f"{saved}.mlp.Wi", has_bias=mlp_has_bias)
        yield from module_tensors(weights, f"{layer}.down", f"{saved}.mlp.Wo", has_bias=mlp_has_bias)

    def _norm(self, weights: Weights, name: str, saved_name: str) -> NamedTensors:
        return module_tensors(weights, name, saved_name, has_bias=self.config.flag("norm_bias", default=False))

    def _rotations(self) -> NamedTensors:
        """The angles are rounded to float32 where transformers rounds them, which shows at late positions."""
        head_size = self.shape.head_size
        exponents = np.arange(0, head_size, 2, dtype=np.float32) / np.float32(head_size)
        positions = np.arange(self.shape.window, dtype=np.float32)
        for layer_type, theta in self._thetas.items():
            wavelengths = np.power(theta, exponents, dtype=np.float64).astype(np.float32)
            angles = np.outer(positions, 1 / wavelengths)
            yield f"{layer_type}.cos", np.cos(angles)
            yield f"{layer_type}.sin", np.sin(angles)

    def _read_local_layers(self, layers: range) -> list[int]:
        layer_types = self.config.get("layer_types")
        if layer_types is None:
            period = self.config.whole_number("global_attn_every_n_layers", default=3)
            return [layer for layer in layers if layer % period]
        is_one_a_layer = isinstance(layer_types, list) and len(layer_types) == len(layers)
        if not is_one_a_layer or any(each not in (_GLOBAL, _LOCAL) for each in layer_types):
            raise self.config.wrong("layer_types", layer_types, f"{_GLOBAL} or {_LOCAL} for each layer")
        return [layer for layer in layers if layer_types[layer] == _LOCAL]

    def _read_theta(self, layer_type: str, older_key: str, default: float) -> float:
        by_layer_type = self.config.get("rope_parameters", {})
        if not isinstance(by_layer_type, Mapping) or not set(by_layer_type) <= {_GLOBAL, _LOCAL}:
            raise needs_torch("has rope_parameters that are not by the type of layer")
        parameters = by_layer_type.get(layer_type) or {}
        is_plain = isinstance(parameters, Mapping) and set(parameters) <= {"rope_type", "rope_theta"}
        if not is_plain or parameters.get("rope_type", "default") != "default":
            raise needs_torch(f"has the rope_parameters {parameters}")
        if "rope_theta" in parameters:
            return Config(parameters, self.config.name).positive_number("rope_theta", default)
        return self.config.positive_number(older_key, default)


def _split_module(weights: Weights, parts: list[str], saved_name: str, *, has_bias: bool) -> NamedTensors:
    """A linear layer whose outputs are those of several, side by side."""
    for name, tensor in module_tensors(weights, "", saved_name, has_bias=has_bias):
        for part, piece in zip(parts, np.split(tensor, len(parts), axis=-1), strict=True):
            yield f"{part}{name}", piece


ARCHITECTURE = ModernBert
