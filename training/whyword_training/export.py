"""Writing a bundle, and proving it equal to the torch model that it came from."""

import logging
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch

from whyword.backends.onnx import devices
from whyword.backends.onnx.backend import OnnxBackend
from whyword.backends.onnx.packing import MaskedToken
from whyword.bundles import bundle, calibrators, thresholds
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
"""In a logit, between a bundle and torch."""

_MASKED_POSITION = 1
_TRIAL_PASSAGES = [
    ("Good",),
    ("En varm, sjov film.",),
    ("Un film lungo e noioso, che nemmeno gli attori riescono a salvare.",),
    ("这部电影很好看",),
    ("The plot is thin, but the cast is a joy to watch. " * 12,),
    ("A man is playing a guitar.", "Nobody makes music."),
]


def export(model: str | Path, output: Path, *, tolerance: float = TOLERANCE, allow_pickle: bool = False) -> float:
    """Write the bundle of a checkpoint, an adapter or an embedded model. Return the largest error of a logit.

    Nothing is left at `output` if that error is above `tolerance`. The model's calibrator and thresholds go along.
    """
    name, source = find_source(model, allow_pickle=allow_pickle)
    if bundle.is_bundle(source):
        raise InvalidInput(f"{source} is a bundle already")
    require_empty(output)
    checkpoint = Checkpoint.at(source, allow_pickle=allow_pickle)
    with replacing(output) as folder, staging(folder) as scratch:
        folder.mkdir()
        largest_error = write_bundle(as_safetensors(checkpoint, scratch), folder, name, tolerance=tolerance)
        location = BundleLocation(name, folder, source, is_users(model))
        manifest = bundle.Manifest.read(folder)
        thresholds.write(folder, thresholds.read(source, manifest.labels, multi_label=manifest.multi_label))
        calibrator = calibrators.find(location, manifest.fingerprint)
        if calibrator:
            calibrator.write(folder / bundle.CALIBRATOR)
    return largest_error


def write_bundle(checkpoint: Checkpoint, folder: Path, name: str, *, tolerance: float = TOLERANCE) -> float:
    """Fill `folder` with the packed graph where the architecture has one, and else with torch's own export.

    Return the largest error of a logit, and refuse one above `tolerance`. The library finds this function through the
    entry point `whyword.exporters`.
    """
    model, tokenizer = load_torch(checkpoint, name)
    setup = set_up(tokenizer, name)
    fingerprint = checkpoint.fingerprint()
    for leftover in folder.iterdir():  # A conversion that needed torch after all may have begun to write.
        leftover.unlink()
    if _can_be_packed(model, setup, name):
        # What torch loaded, with any adapter merged in, is a plain checkpoint.
        with tempfile.TemporaryDirectory(dir=folder) as plain_folder:
            with raising_os_errors():
                model.save_pretrained(plain_folder)
            write_packed(Checkpoint(Path(plain_folder)), setup, folder, name=name, fingerprint=fingerprint)
    else:
        log.info("%s has no packed graph, so it will run padded, and without ig or lrp", name)
        write_padded(model, tokenizer, setup, folder, name=name, fingerprint=fingerprint)

    largest_error = _largest_error(model, tokenizer, folder)
    if not largest_error <= tolerance:  # NaN fails too.
        raise UnsupportedModel(
            f"ONNX and torch disagree on {name}: a logit differs by {largest_error:.2g}, "
            f"and the tolerance is {tolerance:g}",
            code="export_mismatch",
        )
    return largest_error


def _can_be_packed(model: Any, setup: TokenizerSetup, name: str) -> bool:
    try:
        find_architecture(model.config.to_dict(), name)
    except UnsupportedModel as error:
        if error.code != "needs_export":
            raise
        return False
    # Only the padded graph can feed a piece that the model lacks as the unknown token.
    pieces = setup.tokenizer.get_vocab_size(with_added_tokens=False)
    return bool(pieces <= model.get_input_embeddings().num_embeddings)


def _largest_error(model: Any, tokenizer: Any, folder: Path) -> float:
    """From text to logits: the bundle on all trial passages in one call, against torch on each alone."""
    manifest = bundle.Manifest.read(folder)
    backend = OnnxBackend(folder, manifest, devices.CPU)
    asked = None
    if manifest.head == "mask":
        wanted_id = tokenizer(*_TRIAL_PASSAGES[0])["input_ids"][_MASKED_POSITION]  # Any token would do.
        asked = MaskedToken(_MASKED_POSITION, wanted_id)
    bundle_logits = backend.logits([row._replace(asked=asked) for row in backend.tokens.rows(_TRIAL_PASSAGES)])

    torch_logits = []
    for passage in _TRIAL_PASSAGES:
        as_read = backend.tokens.encode(passage).passage
        inputs = dict(tokenizer(*as_read, truncation=True, max_length=manifest.window, return_tensors="pt"))
        if asked:
            inputs |= {"at": torch.tensor([asked.position]), "wanted": torch.tensor([asked.token_id])}
        with torch.inference_mode():
            torch_logits.append(stock_outputs(model, inputs)[0].numpy())
    return float(np.abs(bundle_logits - torch_logits).max())
