"""A bundle for each head of an architecture, with random weights and a tokenizer of its own. It needs no torch."""

import argparse
import json
import string
from dataclasses import dataclass
from pathlib import Path

from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, pre_tokenizers, processors

import whyword
from loadtests.gpu.random_checkpoints import ARCHITECTURES, HEADS, ModelShape, XlmRoberta
from loadtests.gpu.texts import LETTERS_OF_A_TOKEN, WORDS
from whyword.bundles.bundle import CALIBRATOR, Manifest
from whyword.bundles.checkpoint import Checkpoint
from whyword.bundles.convert import convert
from whyword.bundles.store import EMBEDDED
from whyword.evaluation.calibrator import Calibrator
from whyword.schema import Head

Models = dict[Head, whyword.Model]


@dataclass(frozen=True)
class RandomModels:
    """Where `write_models` put them."""

    shape: ModelShape
    bundles: dict[Head, Path]
    classifier_checkpoint: Path
    """For the stock tools."""

    def load(self, device: str) -> Models:
        """Load each bundle on `cuda` or `cpu`."""
        return {head: whyword.load(bundle, device=device) for head, bundle in self.bundles.items()}


def add_architecture_option(parser: argparse.ArgumentParser) -> None:
    """`--architecture`, whose values are for `write_models`."""
    names = list(ARCHITECTURES)
    parser.add_argument("--architecture", nargs="+", choices=names, default=names, help="(default: all)")


def write_models(folder: Path, architecture: str, *, tiny: bool) -> RandomModels:
    """Write a bundle for each head into `folder`. Those of XLM-R's shape are the largest, and take 4.5 GB."""
    kind = ARCHITECTURES[architecture]
    source = kind(kind.tiny_shape if tiny else kind.base_shape)
    encoder = source.encoder_weights()
    bundles = {head: folder / head for head in HEADS}
    checkpoint = folder / "checkpoint"
    checkpoint.mkdir()
    _write_tokenizer(checkpoint, source.shape)
    for head in reversed(bundles):  # Each takes the place of the last, and the classifier stays.
        save_file(encoder | source.head_weights(head), checkpoint / "model.safetensors", {"format": "pt"})
        (checkpoint / "config.json").write_text(json.dumps(source.config(head)))
        bundles[head].mkdir()
        convert(Checkpoint(checkpoint), bundles[head], name=head)
    if kind is XlmRoberta:
        _add_calibrator(bundles["classify"])
    return RandomModels(source.shape, bundles, checkpoint)


def _write_tokenizer(folder: Path, shape: ModelShape) -> None:
    """One for all architectures. For ModernBERT it is read as it is saved, whatever class it names."""
    controls = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    stems = {f"▁{word[:LETTERS_OF_A_TOKEN]}" for word in WORDS}
    endings = {word[LETTERS_OF_A_TOKEN:] for word in WORDS} - {""}
    pieces = [*controls, *sorted({*stems, *endings, *string.ascii_lowercase, "▁"})]
    equally_likely_pieces = [(piece, -1.0) for piece in pieces]
    tokenizer = Tokenizer(models.Unigram(equally_likely_pieces, unk_id=controls.index("<unk>"), byte_fallback=False))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.post_processor = processors.BertProcessing(("</s>", pieces.index("</s>")), ("<s>", pieces.index("<s>")))
    tokenizer.save(str(folder / "tokenizer.json"))
    settings = {
        "tokenizer_class": "XLMRobertaTokenizer",
        "model_max_length": shape.window,
        "pad_token": "<pad>",
        "mask_token": "<mask>",
    }
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))


def _add_calibrator(bundle: Path) -> None:
    """The default model has one, which adds a pass of `lrp` to every explanation."""
    shipped = Calibrator.read(EMBEDDED / whyword.DEFAULT_MODEL / CALIBRATOR)
    for_this_bundle = shipped.model_copy(update={"fingerprint": Manifest.read(bundle).fingerprint})
    for_this_bundle.write(bundle / CALIBRATOR)
