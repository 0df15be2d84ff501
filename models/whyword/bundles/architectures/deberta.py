"""DeBERTa-v2 and v3 (He et al. 2021, 2023), which transformers runs as one architecture."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from whyword.arrays import Tensor
from whyword.bundles.architecture import Architecture, Heads, MaskHead, NamedTensors, module_tensors
from whyword.bundles.architectures.bert import (
    BERT_LAYER,
    BERT_MASK_HEAD,
    POOLER_HEAD,
    BertNetwork,
    layer_tensors,
    type_tensors,
)
from whyword.bundles.checkpoint import Checkpoint
from whyword.bundles.graphs.activations import ActivationName
from whyword.bundles.graphs.attention import ROW_OF_DISTANCE, Attention
from whyword.bundles.graphs.shape import Shape
from whyword.bundles.graphs.steps import Steps
from whyword.bundles.known_keys import names, needs_torch
from whyword.bundles.model_config import Config
from whyword.bundles.weights import Weights
from whyword.schema import Head


@dataclass(frozen=True, kw_only=True)
class DebertaNetwork(BertNetwork):
    """The BERT block, with attention that also weighs how far apart two tokens are."""

    score_scale: float
    convolution_taps: int
    """How many tokens the convolution beside the first layer reads. It is 0 if there is none."""
    convolution_activation: ActivationName

    def embed(self, steps: Steps) -> str:
        embedded = steps.look_up("tokens", "token_ids")
        for table, ids in (("positions", "position_ids"), ("types", "type_ids")):
            if steps.graph.has_weight(table):
                embedded = steps.add(embedded, steps.look_up(table, ids))
        if steps.graph.has_weight("embed_up.weight"):
            embedded = steps.linear(embedded, "embed_up")
        return steps.norm(embedded, "embed_norm")

    def layer(self, steps: Steps, hidden: str, layer: int) -> str:
        output = super().layer(steps, hidden, layer)
        if layer or not self.convolution_taps:
            return output
        convolved = steps.activate(self._convolve(steps, hidden), self.convolution_activation)
        if self.is_last(layer):
            convolved = steps.read_tokens(convolved)
        return steps.norm(steps.add(output, convolved), "convolution_norm")

    def attention(self, steps: Steps, layer: int) -> Attention:
        def if_stored(table: str) -> str | None:
            return table if steps.graph.has_weight(table) else None

        return Attention(
            scale=self.score_scale,
            distance_keys=if_stored(f"distance_keys.{layer}"),
            distance_queries=if_stored(f"distance_queries.{layer}"),
        )

    def _convolve(self, steps: Steps, hidden: str) -> str:
        """One linear layer for each tap."""
        middle = self.convolution_taps // 2
        convolved = steps.linear(hidden, f"convolution.{middle}")
        for tap in range(self.convolution_taps):
            if tap != middle:
                neighbours = steps.neighbours(hidden, tap - middle)
                convolved = steps.add(convolved, steps.linear(neighbours, f"convolution.{tap}"))
        return convolved


_LAYER = BERT_LAYER | {part: f"encoder.layer.{{}}.attention.self.{part}_proj" for part in ("query", "key", "value")}
_MASK_HEAD = MaskHead(
    "lm_predictions.lm_head.dense", "lm_predictions.lm_head.LayerNorm", None, "lm_predictions.lm_head.bias"
)
_TABLES_BY_TERM = {"c2p": ("distance_keys", "key_proj"), "p2c": ("distance_queries", "query_proj")}
"""By `pos_att_type`: the network's table, and the projection that makes it from the embeddings of distances."""


class Deberta(Architecture):
    """The defaults here are those of transformers' `DebertaV2Config` and of its model's code."""

    model_types = ("deberta-v2",)
    class_names = ("DebertaV2",)
    config_keys = names(
        # Implemented, or checked.
        """hidden_act layer_norm_eps relative_attention max_relative_positions position_buckets pos_att_type
        share_att_key norm_rel_ebd position_biased_input type_vocab_size embedding_size attention_head_size
        conv_kernel_size conv_groups conv_act pooler_hidden_act legacy """
        # The weights say the same, or it is for training.
        """pooler_hidden_size pooler_dropout cls_dropout"""
    )
    network_class = DebertaNetwork

    base_prefix = "deberta"
    tokenizer_class = "DebertaV2Tokenizer"

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.shape = Shape(
            layers=config.whole_number("num_hidden_layers"),
            heads=config.whole_number("num_attention_heads"),
            width=config.whole_number("hidden_size"),
            window=config.whole_number("max_position_embeddings", default=512),
            epsilon=config.positive_number("layer_norm_eps", 1e-7),
            weighs_distances=config.flag("relative_attention", default=False),
        )
        if config.get("attention_head_size", self.shape.head_size) != self.shape.head_size:
            raise needs_torch("has an attention_head_size that does not fill its width")
        mask_head = BERT_MASK_HEAD if config.flag("legacy", default=True) else _MASK_HEAD
        self.heads = Heads(classify=POOLER_HEAD, choice=POOLER_HEAD, mask=mask_head)

        listed_terms = self._listed("pos_att_type")
        self._terms = [term for term in _TABLES_BY_TERM if term in listed_terms]
        # The terms count here even where relative attention is off.
        self._score_scale = (self.shape.head_size * (1 + len(self._terms))) ** -0.5
        self._taps = config.whole_number("conv_kernel_size", least=0, default=0)
        if self._taps and self._taps % 2 == 0:
            raise config.wrong("conv_kernel_size", self._taps, "odd")
        self._activation = config.activation("hidden_act", "gelu")
        self._pool_activation = config.activation("pooler_hidden_act", "gelu")
        self._convolution_activation = config.activation("conv_act", "tanh")

    def find_head(self, checkpoint: Checkpoint, weights: Weights) -> Head | None:
        """v3 learnt to spot replaced words. Its weights hold a head for masked words too, which was never trained."""
        head = super().find_head(checkpoint, weights)
        spots_replaced_words = "mask_predictions.classifier.weight" in weights
        return None if head == "mask" and spots_replaced_words else head

    def network_options(self, head: Head) -> dict[str, Any]:
        return {
            "activation": self._activation,
            "pool_activation": self._activation if head == "mask" else self._pool_activation,
            "score_scale": self._score_scale,
            "convolution_taps": self._taps,
            "convolution_activation": self._convolution_activation,
        }

    def encoder_tensors(self, weights: Weights) -> NamedTensors:
        yield from self._embedding_tensors(weights)
        yield from layer_tensors(weights, _LAYER, layers=self.shape.layers)
        if self.shape.weighs_distances:
            yield from self._distance_tensors(weights)
        elif "layer_norm" in self._listed("norm_rel_ebd"):
            weights.pass_over("encoder.LayerNorm.weight", "encoder.LayerNorm.bias")
        if self._taps:
            yield from self._convolution_tensors(weights)

    def _embedding_tensors(self, weights: Weights) -> NamedTensors:
        config = self.config
        embedding_size = config.whole_number("embedding_size", default=self.shape.width)
        tokens = weights["embeddings.word_embeddings.weight"]
        if tokens.shape[1] != embedding_size:
            raise self.misfit()
        yield "tokens", tokens

        positions_name = "embeddings.position_embeddings.weight"
        if config.flag("position_biased_input", default=True):
            positions = weights[positions_name]
            if len(positions) != self.shape.window:
                raise self.misfit()
            yield "positions", positions
        else:
            weights.pass_over(positions_name)  # Pre-training read them, in its last layer alone.

        if config.whole_number("type_vocab_size", least=0, default=0):
            yield from type_tensors(weights)
        if embedding_size != self.shape.width:
            yield from module_tensors(weights, "embed_up", "embeddings.embed_proj", has_bias=False)
        yield from module_tensors(weights, "embed_norm", "embeddings.LayerNorm")

    def _distance_tensors(self, weights: Weights) -> NamedTensors:
        """The tables do not depend on the text, so they are made once, with the scores' scale in them."""
        embeddings = weights["encoder.rel_embeddings.weight"]
        if "layer_norm" in self._listed("norm_rel_ebd"):
            centred = embeddings - embeddings.mean(axis=1, keepdims=True)
            standardised = centred / np.sqrt(centred.var(axis=1, keepdims=True) + self.shape.epsilon)
            embeddings = standardised * weights["encoder.LayerNorm.weight"] + weights["encoder.LayerNorm.bias"]
        yield ROW_OF_DISTANCE, self._row_of_distance(len(embeddings))

        prefix = "" if self.config.flag("share_att_key", default=False) else "pos_"
        for layer in range(self.shape.layers):
            for term in self._terms:
                table, projection = _TABLES_BY_TERM[term]
                saved = f"encoder.layer.{layer}.attention.self.{prefix}{projection}"
                projected = embeddings @ weights[f"{saved}.weight"].T + weights[f"{saved}.bias"]
                yield f"{table}.{layer}", projected * np.float32(self._score_scale)

    def _row_of_distance(self, rows: int) -> Tensor:
        """Near distances have a row each. With buckets, far ones share rows, by their logarithm."""
        farthest = self.config.whole_number("max_relative_positions", least=-1, default=-1)
        if farthest < 1:
            farthest = self.shape.window
        buckets = self.config.whole_number("position_buckets", least=-1, default=-1)
        span = buckets if buckets > 0 else farthest
        if rows != 2 * span:
            raise self.misfit()

        distances = np.arange(1 - self.shape.window, self.shape.window, dtype=np.float32)
        if buckets > 0:
            distances = _in_buckets(distances, near=buckets // 2, farthest=farthest)
        return np.clip(distances + span, 0, rows - 1)

    def _convolution_tensors(self, weights: Weights) -> NamedTensors:
        kernel = weights["encoder.conv.conv.weight"]  # [outputs, inputs of a group, taps]
        groups = self.config.whole_number("conv_groups", default=1)
        if (kernel.shape[1] * groups, kernel.shape[2]) != (self.shape.width, self._taps):
            raise self.misfit()
        group_of_channel = np.arange(self.shape.width) // kernel.shape[1]
        is_same_group = group_of_channel[:, None] == group_of_channel
        for tap in range(self._taps):
            yield f"convolution.{tap}.weight", np.tile(kernel[:, :, tap], groups).T * is_same_group
        yield f"convolution.{self._taps // 2}.bias", weights["encoder.conv.conv.bias"]
        yield from module_tensors(weights, "convolution_norm", "encoder.conv.LayerNorm")

    def _listed(self, key: str) -> list[str]:
        """Older configs join a list's entries with bars."""
        entries = self.config.get(key, [])
        if isinstance(entries, str):
            return [entry.strip() for entry in entries.lower().split("|")]
        if not isinstance(entries, list):
            raise self.config.wrong(key, entries, "a list of names")
        return entries


def _in_buckets(distances: Tensor, *, near: int, farthest: int) -> Tensor:
    """In float32 throughout, as transformers, since a distance may lie on a bucket's very edge."""
    lengths = np.maximum(np.abs(distances), near)
    share_of_the_range = _log(lengths / near) / _log(np.array([(farthest - 1) / near], np.float32))
    far_buckets = np.ceil(share_of_the_range * (near - 1)) + near
    return np.where(np.abs(distances) <= near, distances, far_buckets * np.sign(distances))


def _log(numbers: NDArray[np.floating]) -> Tensor:
    """numpy's own logarithm in float32 is not always the nearest number."""
    return np.asarray(np.log(numbers, dtype=np.float64), np.float32)


ARCHITECTURE = Deberta
