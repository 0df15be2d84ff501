"""Building a packed bundle straight from a checkpoint's safetensors."""

from pathlib import Path

from tokenizers import Tokenizer

from whyword.bundles import bundle
from whyword.bundles.backward import EncoderShape
from whyword.bundles.checkpoint import Checkpoint
from whyword.bundles.families import Encoder
from whyword.bundles.graph import build_forward, build_mask
from whyword.bundles.lrp_graph import build_lrp
from whyword.bundles.onnx_writer import Graph, write_weights
from whyword.bundles.tokenizer_files import read_mask_id, read_tokenizer, read_tokenizer_config
from whyword.errors import UnsupportedModel


def convert(checkpoint: Checkpoint, folder: Path, *, name: str, tokenizer: Tokenizer | None = None) -> None:
    """Fill the empty `folder`. A checkpoint with no head that whyword runs gets a manifest and a tokenizer alone."""
    config = checkpoint.config()
    encoder = Encoder.of(config, name)
    weights = checkpoint.weights()
    tokenizer = tokenizer or read_tokenizer(checkpoint.tokenizer_folder)
    limit = read_tokenizer_config(checkpoint.tokenizer_folder).get("model_max_length")
    head = encoder.head(checkpoint, weights)
    classes = encoder.classes(weights) if head == "classify" else 0
    labels, multi_label = bundle.read_labels(config, classes, name)

    if head:
        references = write_weights(encoder.tensors(weights, head), folder / bundle.WEIGHTS)
        weights.check_merged()
        if (pieces := tokenizer.get_vocab_size()) > (known := references["tokens"].dims[0]):
            raise UnsupportedModel(f"the tokenizer of {name} has {pieces} tokens, and its weights only {known}")
        for file, half in ((bundle.GRAPH, False), (bundle.HALF_GRAPH, True)):
            graph = Graph(references)
            if head == "mask":
                build_mask(graph, encoder, half=half)
            else:
                build_forward(graph, encoder, classes or 1, half=half)
            graph.save(folder / file)
        if head != "mask":
            shape = EncoderShape(
                layers=encoder.layers,
                heads=encoder.heads,
                width=encoder.width,
                epsilon=encoder.epsilon,
                pool_activation=encoder.family.pool_activation,
                classes=classes or 1,
                has_rivals=head == "classify" and not multi_label,
            )
            graph = Graph(references)
            build_lrp(graph, shape)
            graph.save(folder / bundle.LRP_GRAPH)
    (folder / bundle.TOKENIZER).write_text(tokenizer.to_str(), encoding="utf-8")
    bundle.Manifest(
        name=name,
        architecture=config["model_type"],
        fingerprint=checkpoint.fingerprint(),
        layout="packed",
        window=int(min(encoder.window, limit or encoder.window)),
        labels=labels,
        multi_label=multi_label,
        head=head,
        mask_id=read_mask_id(checkpoint.tokenizer_folder, tokenizer) if head == "mask" else None,
    ).write(folder)
