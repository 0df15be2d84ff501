"""A model of XLM-R's shape for each head, with random weights and a tokenizer of its own. It needs no torch."""

import json
import string
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models

import whyword
from loadtests.gpu.texts import LETTERS_OF_A_TOKEN, WORDS
from whyword.arrays import Tensor
from whyword.bundles.bundle import CALIBRATOR, Manifest
from whyword.bundles.checkpoint import Checkpoint
from whyword.bundles.convert import convert
from whyword.bundles.store import EMBEDDED
from whyword.evaluation.calibrator import Calibrator
from whyword.schema import Head

Models = dict[Head, whyword.Model]

_LAYERS = 12  # The shipped calibrator has weights for each.
_UNUSED_POSITIONS = 2  # RoBERTa counts positions from past its padding token.
_CLASSES: dict[Head, str] = {
    "classify": "XLMRobertaForSequenceClassification",
    "choice": "XLMRobertaForMultipleChoice",
    "mask": "XLMRobertaForMaskedLM",
}


@dataclass(frozen=True)
class ModelShape:
    """The sizes in which the random models differ."""

    width: int
    attention_heads: int
    vocabulary: int
    window: int


XLMR = ModelShape(width=768, attention_heads=12, vocabulary=250_002, window=512)
TINY = ModelShape(width=32, attention_heads=4, vocabulary=200, window=64)


@dataclass(frozen=True)
class RandomModels:
    """Where `write_models` put them."""

    bundles: dict[Head, Path]
    classifier_checkpoint: Path
    """For the stock tools."""

    def load(self, device: str) -> Models:
        """Load each bundle on `cuda` or `cpu`."""
        return {head: whyword.load(bundle, device=device) for head, bundle in self.bundles.items()}


def write_models(folder: Path, shape: ModelShape) -> RandomModels:
    """Write a bundle for each head into `folder`. For XLM-R's shape they take 4.5 GB."""
    layers = _RandomLayers(shape.width)
    encoder = _encoder_weights(layers, shape)
    bundles = {head: folder / head for head in _CLASSES}
    checkpoint = folder / "checkpoint"
    checkpoint.mkdir()
    _write_tokenizer(checkpoint, shape)
    for head in reversed(bundles):  # Each takes the place of the last, and the classifier stays.
        weights = encoder | _head_weights(layers, shape, head)
        save_file(weights, checkpoint / "model.safetensors", {"format": "pt"})
        (checkpoint / "config.json").write_text(json.dumps(_config(shape, head)))
        bundles[head].mkdir()
        convert(Checkpoint(checkpoint), bundles[head], name=head)
    _add_calibrator(bundles["classify"])
    return RandomModels(bundles, checkpoint)


class _RandomLayers:
    """Matrices that keep the size of their inputs, so that a model's answers depend clearly on its words."""

    def __init__(self, width: int) -> None:
        self._width = width
        self._generator = np.random.default_rng(0)

    def tensor(self, *shape: int, deviation: float) -> Tensor:
        return self._generator.standard_normal(shape, np.float32) * np.float32(deviation)

    def linear(self, name: str, inputs: int, outputs: int) -> dict[str, Tensor]:
        weight = self.tensor(outputs, inputs, deviation=inputs**-0.5)
        return {f"{name}.weight": weight, f"{name}.bias": self.tensor(outputs, deviation=0.02)}

    def norm(self, name: str) -> dict[str, Tensor]:
        scale, shift = self.tensor(2, self._width, deviation=0.02)
        return {f"{name}.weight": 1 + scale, f"{name}.bias": shift}


def _encoder_weights(layers: _RandomLayers, shape: ModelShape) -> dict[str, Tensor]:
    width = shape.width
    weights = {
        "embeddings.word_embeddings.weight": layers.tensor(shape.vocabulary, width, deviation=0.05),
        "embeddings.position_embeddings.weight": layers.tensor(shape.window + _UNUSED_POSITIONS, width, deviation=0.02),
        "embeddings.token_type_embeddings.weight": layers.tensor(1, width, deviation=0.02),
        **layers.norm("embeddings.LayerNorm"),
    }
    for index in range(_LAYERS):
        layer = f"encoder.layer.{index}"
        for part in ("self.query", "self.key", "self.value", "output.dense"):
            weights |= layers.linear(f"{layer}.attention.{part}", width, width)
        weights |= layers.norm(f"{layer}.attention.output.LayerNorm")
        weights |= layers.linear(f"{layer}.intermediate.dense", width, 4 * width)
        weights |= layers.linear(f"{layer}.output.dense", 4 * width, width)
        weights |= layers.norm(f"{layer}.output.LayerNorm")
    return {f"roberta.{name}": weight for name, weight in weights.items()}


def _head_weights(layers: _RandomLayers, shape: ModelShape, head: Head) -> dict[str, Tensor]:
    width = shape.width
    if head == "classify":
        return layers.linear("classifier.dense", width, width) | layers.linear("classifier.out_proj", width, 2)
    if head == "choice":
        return layers.linear("roberta.pooler.dense", width, width) | layers.linear("classifier", width, 1)
    bias = {"lm_head.bias": layers.tensor(shape.vocabulary, deviation=0.02)}
    return layers.linear("lm_head.dense", width, width) | layers.norm("lm_head.layer_norm") | bias


def _config(shape: ModelShape, head: Head) -> dict[str, object]:
    return {
        "model_type": "xlm-roberta",
        "architectures": [_CLASSES[head]],
        "hidden_size": shape.width,
        "intermediate_size": 4 * shape.width,
        "num_attention_heads": shape.attention_heads,
        "num_hidden_layers": _LAYERS,
        "vocab_size": shape.vocabulary,
        "max_position_embeddings": shape.window + _UNUSED_POSITIONS,
        "type_vocab_size": 1,
        "layer_norm_eps": 1e-5,
        "pad_token_id": 1,
    }


def _write_tokenizer(folder: Path, shape: ModelShape) -> None:
    controls = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    stems = {f"▁{word[:LETTERS_OF_A_TOKEN]}" for word in WORDS}
    endings = {word[LETTERS_OF_A_TOKEN:] for word in WORDS} - {""}
    pieces = [*controls, *sorted({*stems, *endings, *string.ascii_lowercase, "▁"})]
    equally_likely_pieces = [(piece, -1.0) for piece in pieces]
    tokenizer = Tokenizer(models.Unigram(equally_likely_pieces, unk_id=controls.index("<unk>"), byte_fallback=False))
    tokenizer.save(str(folder / "tokenizer.json"))
    settings = {"tokenizer_class": "XLMRobertaTokenizer", "model_max_length": shape.window}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))


def _add_calibrator(bundle: Path) -> None:
    """The default model has one, which adds a pass of `lrp` to every explanation."""
    shipped = Calibrator.read(EMBEDDED / whyword.DEFAULT_MODEL / CALIBRATOR)
    for_this_bundle = shipped.model_copy(update={"fingerprint": Manifest.read(bundle).fingerprint})
    for_this_bundle.write(bundle / CALIBRATOR)
