"""Building a packed bundle straight from a checkpoint's safetensors."""

from pathlib import Path

from onnx import TensorProto

from whyword.bundles import bundle, known_keys
from whyword.bundles.architectures.bert import Encoder
from whyword.bundles.checkpoint import Checkpoint
from whyword.bundles.graphs.backward import EncoderShape
from whyword.bundles.graphs.forward import build_forward, build_mask
from whyword.bundles.graphs.lrp import build_lrp
from whyword.bundles.graphs.writer import Graph, write_weights
from whyword.bundles.tokenizer_files import TokenizerSetup, read_tokenizer
from whyword.bundles.weights import require_floats
from whyword.errors import UnsupportedModel
from whyword.schema import Head


def convert(checkpoint: Checkpoint, folder: Path, *, name: str) -> None:
    """Fill the empty `folder`. A checkpoint with no head that whyword runs gets a manifest and a tokenizer alone."""
    config = checkpoint.config()
    require_runnable(checkpoint, name)
    Encoder.of(config, name)  # What is outside the BERT family goes no further.
    known_keys.check_config(config)
    setup = read_tokenizer(checkpoint.tokenizer_folder, config)
    write_packed(checkpoint, setup, folder, name=name, fingerprint=checkpoint.fingerprint())


def require_runnable(checkpoint: Checkpoint, name: str) -> None:
    """Refuse what would give other answers than it was trained to, with torch or without."""
    known_keys.require_stock_model(checkpoint.config(), name)
    require_floats(checkpoint.weight_files())


def write_packed(checkpoint: Checkpoint, setup: TokenizerSetup, folder: Path, *, name: str, fingerprint: str) -> None:
    config = checkpoint.config()
    encoder = Encoder.of(config, name)
    weights = checkpoint.weights()
    head = encoder.head(checkpoint, weights)
    classes = encoder.classes(weights) if head == "classify" else 0
    labels, multi_label = bundle.read_labels(config, classes, name)

    if head:
        references = write_weights(encoder.tensors(weights, head), folder / bundle.WEIGHTS)
        weights.require_all_used()
        if (pieces := setup.size()) > (known := references["tokens"].dims[0]):
            raise UnsupportedModel(f"the tokenizer of {name} has {pieces} tokens, and its weights only {known}")
        _write_graphs(folder, references, encoder, head, outputs=classes or 1, multi_label=multi_label)
    manifest = bundle.Manifest(
        name=name,
        architecture=config["model_type"],
        fingerprint=fingerprint,
        layout="packed",
        window=int(min(encoder.window, setup.max_length or encoder.window)),
        labels=labels,
        multi_label=multi_label,
        head=head,
    )
    finish_bundle(folder, manifest, setup)


def finish_bundle(folder: Path, manifest: bundle.Manifest, setup: TokenizerSetup) -> None:
    """Write the tokenizer, and then the manifest with the fields that say how to call it."""
    (folder / bundle.TOKENIZER).write_text(setup.definition(), encoding="utf-8")
    tokenizer_fields = {
        "mask_id": setup.mask_id() if manifest.head == "mask" else None,
        "feeds_types": setup.feeds_types,
        "cuts_start": setup.truncation_side == "left",
    }
    manifest.model_copy(update=tokenizer_fields).write(folder)


def _write_graphs(
    folder: Path, references: dict[str, TensorProto], encoder: Encoder, head: Head, *, outputs: int, multi_label: bool
) -> None:
    graph = Graph(references)
    if head == "mask":
        build_mask(graph, encoder)
        graph.save(folder / bundle.GRAPH)
        return
    build_forward(graph, encoder, outputs)
    graph.save(folder / bundle.GRAPH)
    shape = EncoderShape(
        layers=encoder.layers,
        heads=encoder.heads,
        width=encoder.width,
        epsilon=encoder.epsilon,
        pool_activation=encoder.family.pool_activation,
        classes=outputs,
        has_rivals=head == "classify" and not multi_label,
    )
    graph = Graph(references)
    build_lrp(graph, shape)
    graph.save(folder / bundle.LRP_GRAPH)
