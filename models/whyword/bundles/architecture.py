"""What each file in `architectures` provides: the way from a checkpoint to a network and its weights."""

import dataclasses
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from whyword.arrays import Tensor
from whyword.bundles import bundle
from whyword.bundles.checkpoint import Checkpoint
from whyword.bundles.graphs.forward import build_forward
from whyword.bundles.graphs.lrp import build_lrp
from whyword.bundles.graphs.network import Network
from whyword.bundles.graphs.shape import Shape
from whyword.bundles.graphs.weights_file import WeightReferences
from whyword.bundles.graphs.writer import Graph
from whyword.bundles.known_keys import class_of_its_own
from whyword.bundles.model_config import Config
from whyword.bundles.weights import Weights
from whyword.errors import UnsupportedModel
from whyword.schema import Head

NamedTensors = Iterator[tuple[str, Tensor]]

_STOCK_HEADS = (
    "Model|LMHeadModel|For(MaskedLM|CausalLM|PreTraining|NextSentencePrediction|SequenceClassification"
    "|TokenClassification|MultipleChoice|QuestionAnswering)"
)


class PooledHead(NamedTuple):
    """Where a checkpoint keeps the two linear layers of a head for classes or for multiple choice."""

    pool: str
    classify: str


class MaskHead(NamedTuple):
    """Where a masked language model keeps its head."""

    dense: str
    norm: str
    decoder: str | None
    """None if it always predicts with its table of token embeddings."""
    bias: str


class Heads(NamedTuple):
    """Where a checkpoint would keep each kind of head."""

    classify: PooledHead
    choice: PooledHead
    mask: MaskHead


class Architecture(ABC):
    """One model's settings. To make one refuses what its network would compute wrongly, or sends that to torch."""

    model_types: ClassVar[Collection[str]]
    class_names: ClassVar[Collection[str]]
    """How the names of its classes in transformers start."""
    config_keys: ClassVar[frozenset[str]]
    """Those beside `known_keys.CONFIG_KEYS` that are implemented, checked or harmless."""
    network_class: ClassVar[type[Network]]

    base_prefix: str
    """The name under which a model with a head keeps its encoder."""
    tokenizer_class: str
    """For a checkpoint that names none."""
    heads: Heads
    shape: Shape

    def __init__(self, config: Config) -> None:
        self.config = config
        config.require_unset("is_decoder", "is_causal", "add_cross_attention")
        stock_class = re.compile(f"(TF|Flax)?({'|'.join(self.class_names)})({_STOCK_HEADS})")
        for saved_class in config.get("architectures", []):
            if not stock_class.fullmatch(saved_class):
                raise class_of_its_own(config.name, saved_class)

    @abstractmethod
    def network_options(self, head: Head) -> dict[str, Any]:
        """The fields of its `network_class` that are neither the shape's nor `head`."""

    @abstractmethod
    def encoder_tensors(self, weights: Weights) -> NamedTensors:
        """The weights before the head, under the network's names. A matrix is [inputs, outputs]."""

    def head_tensors(self, weights: Weights, head: Head) -> NamedTensors:
        """`pool` and `classify`, or for a masked language model `pool`, `pool_norm` and `vocabulary`."""
        if head == "mask":
            yield from module_tensors(weights, "pool", self.heads.mask.dense)
            yield from module_tensors(weights, "pool_norm", self.heads.mask.norm)
            yield from self._vocabulary_tensors(weights)
        else:
            pooled_head = self.heads.choice if head == "choice" else self.heads.classify
            yield from module_tensors(weights, "pool", pooled_head.pool)
            yield from module_tensors(weights, "classify", pooled_head.classify)

    @property
    def window(self) -> int:
        return self.shape.window

    def network_settings(self, head: Head | None) -> dict[str, Any]:
        """What the manifest keeps of the network."""
        if head is None:
            return {}
        return dataclasses.asdict(self.shape) | {"head": head} | self.network_options(head)

    def find_head(self, checkpoint: Checkpoint, weights: Weights) -> Head | None:
        """The head that the weights hold, if whyword runs that kind."""

        def holds(*modules: str) -> bool:
            return all(f"{module}.weight" in weights for module in modules)

        if checkpoint.is_for("ForTokenClassification") or checkpoint.is_for("ForQuestionAnswering"):
            return None
        if checkpoint.is_for("ForMultipleChoice"):
            return "choice" if holds(*self.heads.choice) else None
        if holds(*self.heads.classify):
            return "classify"
        if holds(self.heads.mask.dense, self.heads.mask.norm):
            return "mask"
        return None

    def count_classes(self, weights: Weights) -> int:
        """How many outputs the classification head has."""
        return len(weights[f"{self.heads.classify.classify}.weight"])

    def tensors(self, weights: Weights, head: Head) -> NamedTensors:
        """Every weight under the network's name for it."""
        if self.shape.width % self.shape.heads:
            raise self.misfit()
        yield from self.encoder_tensors(weights)
        yield from self.head_tensors(weights, head)

    def write_graphs(self, folder: Path, references: WeightReferences, manifest: bundle.Manifest) -> None:
        """Write the graphs that a bundle stores, on the weights that `tensors` gave."""
        network = self.network_class(**manifest.network)
        forward_graph = Graph(references)
        build_forward(forward_graph, network)
        forward_graph.save(folder / bundle.GRAPH)
        if manifest.head != "mask":
            lrp_graph = Graph(references)
            build_lrp(lrp_graph, network, has_rivals=manifest.has_softmax)
            lrp_graph.save(folder / bundle.LRP_GRAPH)

    def misfit(self) -> UnsupportedModel:
        """The refusal of weights that have other sizes than the config gives."""
        return UnsupportedModel("the window, width or heads in config.json do not fit the checkpoint's weights")

    def _vocabulary_tensors(self, weights: Weights) -> NamedTensors:
        mask_head = self.heads.mask
        has_tied_weights = self.config.flag("tie_word_embeddings", default=True) or mask_head.decoder is None
        # A checkpoint may hold the bias twice. transformers takes the decoder's, unless it ties that to the head's.
        decoder_bias = f"{mask_head.decoder}.bias"
        is_tied_to_the_heads = has_tied_weights and mask_head.bias in weights
        uses_decoder_bias = decoder_bias in weights and not is_tied_to_the_heads
        yield "vocabulary.bias", weights[decoder_bias if uses_decoder_bias else mask_head.bias]
        if not has_tied_weights:
            yield "vocabulary.weight", weights[f"{mask_head.decoder}.weight"]


def module_tensors(weights: Weights, name: str, saved_name: str, *, has_bias: bool = True) -> NamedTensors:
    """A linear layer or a layer norm under the network's `name` for it."""
    yield f"{name}.weight", weights[f"{saved_name}.weight"].T
    if has_bias:
        yield f"{name}.bias", weights[f"{saved_name}.bias"]
