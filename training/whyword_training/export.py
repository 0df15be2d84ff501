"""Writing a bundle, and proving it equal to the torch model that it came from."""

import logging
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch

from whyword.backends.onnx import devices
from whyword.backends.onnx.backend import OnnxBackend
from whyword.bundles import bundle, calibrators
from whyword.bundles.architectures import find_architecture
from whyword.bundles.checkpoint import Checkpoint
from whyword.bundles.convert import write_packed
from whyword.bundles.store import BundleLocation, find_source, is_users
from whyword.bundles.tokenizer_files import TokenizerSetup
from whyword.data.files import replacing, require_empty, staging
from whyword.errors import InvalidInput, UnsupportedModel
from whyword_training.loading import load_torch
from whyword_training.padded import stock_outputs, write_padded
from whyword_training.pickles import as_safetensors
from whyword_training.saving import raising_os_errors
from whyword_training.tokenizer_export import set_up

log = logging.getLogger("whyword")

TOLERANCE = 1e-4
_PROBES = [
    ("Good",),
    ("En varm, sjov film.",),
    ("Un film lungo e noioso, che nemmeno gli attori riescono a salvare.",),
    ("这部电影很好看",),
    ("The plot is thin, but the cast is a joy to watch. " * 12,),
    ("A man is playing a guitar.", "Nobody makes music."),
]


def export(model: str | Path, output: Path, *, tolerance: float = TOLERANCE, allow_pickle: bool = False) -> float:
    """Write the bundle of a checkpoint, an adapter or an embedded model. Return the largest error of a logit.

    Nothing is left at `output` if that error is above `tolerance`. The model's calibrator goes along.
    """
    name, source = find_source(model, allow_pickle=allow_pickle)
    if bundle.is_bundle(source):
        raise InvalidInput(f"{source} is a bundle already")
    require_empty(output)
    checkpoint = Checkpoint.at(source, allow_pickle=allow_pickle)
    with replacing(output) as folder, staging(folder) as scratch:
        folder.mkdir()
        error = write_bundle(as_safetensors(checkpoint, scratch), folder, name, tolerance=tolerance)
        location = BundleLocation(name, folder, source, is_users(model))
        if calibrator := calibrators.find(location, bundle.Manifest.read(folder).fingerprint):
            calibrator.write(folder / bundle.CALIBRATOR)
    return error


def write_bundle(checkpoint: Checkpoint, folder: Path, name: str, *, tolerance: float = TOLERANCE) -> float:
    """Fill `folder` with the packed graph where the architecture has one, and else with torch's own export."""
    model, tokenizer = load_torch(checkpoint, name)
    setup, fingerprint = set_up(tokenizer, name), checkpoint.fingerprint()
    for stale in folder.iterdir():
        stale.unlink()
    if _can_be_packed(model, setup, name):
        # What torch loaded, with any adapter merged in, is a plain checkpoint.
        with tempfile.TemporaryDirectory(dir=folder) as plain:
            with raising_os_errors():
                model.save_pretrained(plain)
            write_packed(Checkpoint(Path(plain)), setup, folder, name=name, fingerprint=fingerprint)
    else:
        log.info("%s has no packed graph, so it will run padded, and without ig or lrp", name)
        write_padded(model, tokenizer, setup, folder, name=name, fingerprint=fingerprint)

    worst = _largest_error(model, tokenizer, folder)
    if not worst <= tolerance:
        raise UnsupportedModel(
            f"ONNX and torch disagree on {name}: a logit differs by {worst:.2g}, and the tolerance is {tolerance:g}",
            code="export_mismatch",
        )
    return worst


def _can_be_packed(model: Any, setup: TokenizerSetup, name: str) -> bool:
    try:
        find_architecture(model.config.to_dict(), name)
    except UnsupportedModel as error:
        if error.code != "needs_export":
            raise
        return False
    return bool(setup.tokenizer.get_vocab_size(with_added_tokens=False) <= model.get_input_embeddings().num_embeddings)


def _largest_error(model: Any, tokenizer: Any, folder: Path) -> float:
    """From text to logits: the bundle on all probes in one call, against torch on each alone."""
    manifest = bundle.Manifest.read(folder)
    backend = OnnxBackend(folder, manifest, devices.CPU)
    encoded = [backend.tokens.encode(probe) for probe in _PROBES]
    asked = (1, tokenizer(*_PROBES[0])["input_ids"][1]) if manifest.head == "mask" else None
    ours = backend.logits([row._replace(asked=asked) for row in backend.tokens.rows(_PROBES)])
    theirs = []
    for each in encoded:
        inputs = dict(tokenizer(*each.passage, truncation=True, max_length=manifest.window, return_tensors="pt"))
        if asked:
            inputs |= {"at": torch.tensor(asked[:1]), "wanted": torch.tensor(asked[1:])}
        with torch.inference_mode():
            theirs.append(stock_outputs(model, inputs)[0].numpy())
    return float(np.abs(ours - theirs).max())
