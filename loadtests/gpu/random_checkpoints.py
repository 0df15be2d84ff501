"""The config and random weights of a checkpoint of each architecture, as transformers names them. It needs no torch."""

import dataclasses
from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from whyword.arrays import Tensor
from whyword.schema import Head

NamedWeights = dict[str, Tensor]

_CLASS_ENDINGS: dict[Head, str] = {
    "classify": "ForSequenceClassification",
    "choice": "ForMultipleChoice",
    "mask": "ForMaskedLM",
}
HEADS = tuple(_CLASS_ENDINGS)
_OUTPUTS: dict[Head, int] = {"classify": 2, "choice": 1}


@dataclasses.dataclass(frozen=True, kw_only=True)
class ModelShape:
    """The sizes in which the random models differ."""

    layers: int
    width: int
    inner_width: int
    attention_heads: int
    vocabulary: int
    window: int


class RandomCheckpoint(ABC):
    """Its matrices keep the size of their inputs, so that a model's answers depend clearly on its words."""

    model_type: ClassVar[str]
    class_name: ClassVar[str]
    base_shape: ClassVar[ModelShape]
    """That of the published base model."""
    tiny_shape: ClassVar[ModelShape] = ModelShape(
        layers=2, width=32, inner_width=48, attention_heads=4, vocabulary=200, window=64
    )

    def __init__(self, shape: ModelShape) -> None:
        self.shape = shape
        self._generator = np.random.default_rng(0)

    def config(self, head: Head) -> dict[str, object]:
        """The content of config.json."""
        return {
            "model_type": self.model_type,
            "architectures": [self.class_name + _CLASS_ENDINGS[head]],
            "hidden_size": self.shape.width,
            "intermediate_size": self.shape.inner_width,
            "num_attention_heads": self.shape.attention_heads,
            "num_hidden_layers": self.shape.layers,
            "vocab_size": self.shape.vocabulary,
            "max_position_embeddings": self.shape.window,
            "pad_token_id": 1,
            **self._own_config(),
        }

    @abstractmethod
    def encoder_weights(self) -> NamedWeights:
        """All but the head's."""

    @abstractmethod
    def head_weights(self, head: Head) -> NamedWeights:
        """A head for masked words predicts with the token embeddings."""

    @abstractmethod
    def _own_config(self) -> dict[str, object]: ...

    def _tensor(self, *sizes: int, deviation: float = 0.02) -> Tensor:
        return self._generator.standard_normal(sizes, np.float32) * np.float32(deviation)

    def _token_embeddings(self) -> Tensor:
        return self._tensor(self.shape.vocabulary, self.shape.width, deviation=0.05)

    def _matrix(self, inputs: int, outputs: int) -> Tensor:
        return self._tensor(outputs, inputs, deviation=inputs**-0.5)

    def _scale(self) -> Tensor:
        return 1 + self._tensor(self.shape.width)

    def _linear(self, name: str, inputs: int, outputs: int) -> NamedWeights:
        return {f"{name}.weight": self._matrix(inputs, outputs), f"{name}.bias": self._tensor(outputs)}

    def _dense(self, name: str) -> NamedWeights:
        return self._linear(name, self.shape.width, self.shape.width)

    def _norm(self, name: str) -> NamedWeights:
        return {f"{name}.weight": self._scale(), f"{name}.bias": self._tensor(self.shape.width)}

    def _bert_layers(self, projections: tuple[str, str, str]) -> NamedWeights:
        shape = self.shape
        weights: NamedWeights = {}
        for index in range(shape.layers):
            layer = f"encoder.layer.{index}"
            for projection in projections:
                weights |= self._dense(f"{layer}.attention.self.{projection}")
            weights |= self._dense(f"{layer}.attention.output.dense")
            weights |= self._norm(f"{layer}.attention.output.LayerNorm")
            weights |= self._linear(f"{layer}.intermediate.dense", shape.width, shape.inner_width)
            weights |= self._linear(f"{layer}.output.dense", shape.inner_width, shape.width)
            weights |= self._norm(f"{layer}.output.LayerNorm")
        return weights


class XlmRoberta(RandomCheckpoint):
    """The BERT block, as the default model has it."""

    model_type = "xlm-roberta"
    class_name = "XLMRoberta"
    base_shape = ModelShape(layers=12, width=768, inner_width=3072, attention_heads=12, vocabulary=250_002, window=512)
    # The shipped calibrator has weights for each layer.
    tiny_shape = dataclasses.replace(RandomCheckpoint.tiny_shape, layers=base_shape.layers)

    def encoder_weights(self) -> NamedWeights:
        weights = {
            "embeddings.word_embeddings.weight": self._token_embeddings(),
            "embeddings.position_embeddings.weight": self._tensor(self._position_count(), self.shape.width),
            "embeddings.token_type_embeddings.weight": self._tensor(1, self.shape.width),
            **self._norm("embeddings.LayerNorm"),
            **self._bert_layers(("query", "key", "value")),
        }
        return _under("roberta", weights)

    def head_weights(self, head: Head) -> NamedWeights:
        width = self.shape.width
        if head == "classify":
            return self._dense("classifier.dense") | self._linear("classifier.out_proj", width, _OUTPUTS[head])
        if head == "choice":
            return self._dense("roberta.pooler.dense") | self._linear("classifier", width, _OUTPUTS[head])
        bias = {"bias": self._tensor(self.shape.vocabulary)}
        return _under("lm_head", self._dense("dense") | self._norm("layer_norm") | bias)

    def _own_config(self) -> dict[str, object]:
        return {"max_position_embeddings": self._position_count(), "type_vocab_size": 1, "layer_norm_eps": 1e-5}

    def _position_count(self) -> int:
        """RoBERTa counts positions from past its padding token."""
        return self.shape.window + 2


class ModernBert(RandomCheckpoint):
    """With mean pooling, and local attention in two layers of three."""

    model_type = "modernbert"
    class_name = "ModernBert"
    base_shape = ModelShape(layers=22, width=768, inner_width=1152, attention_heads=12, vocabulary=50_368, window=8192)
    # Its rows too can be long enough for the graphs' ways of saving memory.
    tiny_shape = dataclasses.replace(RandomCheckpoint.tiny_shape, attention_heads=2, window=1088)

    def encoder_weights(self) -> NamedWeights:
        width = self.shape.width
        inner_width = self.shape.inner_width
        weights = {
            "embeddings.tok_embeddings.weight": self._token_embeddings(),
            "embeddings.norm.weight": self._scale(),
            "final_norm.weight": self._scale(),
        }
        for index in range(self.shape.layers):
            layer = {
                "attn.Wqkv.weight": self._matrix(width, 3 * width),
                "attn.Wo.weight": self._matrix(width, width),
                "mlp_norm.weight": self._scale(),
                "mlp.Wi.weight": self._matrix(width, 2 * inner_width),
                "mlp.Wo.weight": self._matrix(inner_width, width),
            }
            if index:
                layer["attn_norm.weight"] = self._scale()
            weights |= _under(f"layers.{index}", layer)
        return _under("model", weights)

    def head_weights(self, head: Head) -> NamedWeights:
        width = self.shape.width
        weights = {"head.dense.weight": self._matrix(width, width), "head.norm.weight": self._scale()}
        if head == "mask":
            return weights | {"decoder.bias": self._tensor(self.shape.vocabulary)}
        return weights | self._linear("classifier", width, _OUTPUTS[head])

    def _own_config(self) -> dict[str, object]:
        return {"classifier_pooling": "mean", "local_attention": 128, "global_attn_every_n_layers": 3}


class DebertaV3(RandomCheckpoint):
    """With both tables by distance, and no absolute positions."""

    model_type = "deberta-v2"
    class_name = "DebertaV2"
    base_shape = ModelShape(layers=12, width=768, inner_width=3072, attention_heads=12, vocabulary=128_100, window=512)

    def encoder_weights(self) -> NamedWeights:
        weights = {
            "embeddings.word_embeddings.weight": self._token_embeddings(),
            **self._norm("embeddings.LayerNorm"),
            "encoder.rel_embeddings.weight": self._tensor(2 * self._buckets(), self.shape.width),
            **self._norm("encoder.LayerNorm"),
            **self._bert_layers(("query_proj", "key_proj", "value_proj")),
        }
        return _under("deberta", weights)

    def head_weights(self, head: Head) -> NamedWeights:
        if head != "mask":
            return self._dense("pooler.dense") | self._linear("classifier", self.shape.width, _OUTPUTS[head])
        bias = {"bias": self._tensor(self.shape.vocabulary)}
        return _under("cls.predictions", self._dense("transform.dense") | self._norm("transform.LayerNorm") | bias)

    def _own_config(self) -> dict[str, object]:
        return {
            "relative_attention": True,
            "position_buckets": self._buckets(),
            "pos_att_type": ["p2c", "c2p"],
            "share_att_key": True,
            "norm_rel_ebd": "layer_norm",
            "position_biased_input": False,
            "pooler_hidden_size": self.shape.width,
        }

    def _buckets(self) -> int:
        return self.shape.window // 2


class DebertaV2(DebertaV3):
    """v3 with a convolution beside its first layer. It has no base model, and two layers show all that differs."""

    base_shape = dataclasses.replace(DebertaV3.base_shape, layers=2, vocabulary=1000)
    _TAPS = 3

    def encoder_weights(self) -> NamedWeights:
        width = self.shape.width
        convolution = {
            "conv.weight": self._tensor(width, width, self._TAPS, deviation=(self._TAPS * width) ** -0.5),
            "conv.bias": self._tensor(width),
            **self._norm("LayerNorm"),
        }
        return super().encoder_weights() | _under("deberta.encoder.conv", convolution)

    def _own_config(self) -> dict[str, object]:
        return super()._own_config() | {"conv_kernel_size": self._TAPS, "conv_act": "gelu"}


ARCHITECTURES: dict[str, type[RandomCheckpoint]] = {
    "xlm-roberta": XlmRoberta,
    "modernbert": ModernBert,
    "deberta-v3": DebertaV3,
    "deberta-v2": DebertaV2,
}


def _under(module: str, weights: NamedWeights) -> NamedWeights:
    return {f"{module}.{name}": weight for name, weight in weights.items()}
