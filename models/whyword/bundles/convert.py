"""Building a packed bundle straight from a checkpoint's safetensors."""

from pathlib import Path

from whyword.bundles import bundle, hub, known_keys
from whyword.bundles.architectures import find_architecture
from whyword.bundles.checkpoint import Checkpoint
from whyword.bundles.graphs.weights_file import WeightReferences, write_weights
from whyword.bundles.tokenizer_files import TokenizerSetup, read_tokenizer
from whyword.bundles.weights import require_floats
from whyword.data.json_files import read_json_if_there
from whyword.errors import UnsupportedModel


def convert(checkpoint: Checkpoint, folder: Path, *, name: str) -> None:
    """Fill the empty `folder`. A checkpoint with no head that whyword runs gets a manifest and a tokenizer alone."""
    config = checkpoint.config()
    require_runnable(checkpoint, name)
    architecture = find_architecture(config, name)
    known_keys.check_config(config, architecture.config_keys)
    setup = read_tokenizer(checkpoint.tokenizer_folder, config, default_class=architecture.tokenizer_class)
    write_packed(checkpoint, setup, folder, name=name, fingerprint=checkpoint.fingerprint())


def require_runnable(checkpoint: Checkpoint, name: str) -> None:
    """Refuse what would give other answers than it was trained to, with torch or without."""
    known_keys.require_stock_model(checkpoint.config(), name)
    require_floats(checkpoint.weight_files())
    _require_no_prompt(checkpoint, name)


def write_packed(checkpoint: Checkpoint, setup: TokenizerSetup, folder: Path, *, name: str, fingerprint: str) -> None:
    """Write the bundle's files into `folder`, with the tokenizer of `setup` and under the given `fingerprint`."""
    config = checkpoint.config()
    architecture = find_architecture(config, name)
    weights = checkpoint.weights(architecture.base_prefix)
    head = architecture.find_head(checkpoint, weights)
    classes = architecture.count_classes(weights) if head == "classify" else 0
    labels, multi_label, has_values = bundle.read_labels(config, classes, name)

    references: WeightReferences = {}
    if head:
        references = write_weights(architecture.tensors(weights, head), folder / bundle.WEIGHTS)
        weights.require_all_used()
        _require_vector_for_each_token(setup, references, name)
    manifest = bundle.Manifest(
        name=name,
        architecture=config["model_type"],
        fingerprint=fingerprint,
        layout="packed",
        window=int(min(architecture.window, setup.max_length or architecture.window)),
        labels=labels,
        multi_label=multi_label,
        has_values=has_values,
        head=head,
        network=architecture.network_settings(head),
    )
    if head:
        architecture.write_graphs(folder, references, manifest)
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


def _require_no_prompt(checkpoint: Checkpoint, name: str) -> None:
    settings = read_json_if_there((checkpoint.adapter or checkpoint.folder) / hub.CROSS_ENCODER_CONFIG)
    if settings.get("model_type") == "CrossEncoder" and settings.get("default_prompt_name"):
        raise UnsupportedModel(
            f"{name} puts a prompt before each query, by its {hub.CROSS_ENCODER_CONFIG}; open it as a CrossEncoder, "
            "and call whyword.wrap(encoder.predict, regression=True, pairs=True)"
        )


def _require_vector_for_each_token(setup: TokenizerSetup, references: WeightReferences, name: str) -> None:
    tokens = setup.vocabulary_size()
    vectors = references["tokens"].dims[0]
    if tokens > vectors:
        raise UnsupportedModel(f"the tokenizer of {name} has {tokens} tokens, and its weights only {vectors}")
