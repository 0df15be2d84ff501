"""The part of a repair that needs torch: training the old model's weights, and saving them as it was saved."""

import logging
import shutil
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from whyword.arrays import Floats
from whyword.backends.torch_window import window_of
from whyword.bundles import hub
from whyword.errors import InvalidInput
from whyword.text.words import Passage
from whyword_training.loading import load_torch
from whyword_training.loop import fit, plan_batches
from whyword_training.repair.answers import predictions_of
from whyword_training.repair.edits import IgnoredPhrases, has_words
from whyword_training.repair.loss import RepairLoss
from whyword_training.repair.old_model import OldModel
from whyword_training.repair.quick_tokens import quick_tokens
from whyword_training.repair.rows import RepairRow, within_window
from whyword_training.run_folder import RunFolder, RunIdentity
from whyword_training.torch_device import choose_device

log = logging.getLogger("whyword")

_FILES_THAT_STAY = ("config.json", hub.ADAPTER_CONFIG, hub.CROSS_ENCODER_CONFIG, hub.THRESHOLDS, *hub.TOKENIZER_FILES)


def tune(
    old: OldModel,
    table_rows: Sequence[RepairRow],
    folder: RunFolder,
    identity: RunIdentity,
    *,
    ignored: IgnoredPhrases,
    device: str,
) -> None:
    """Train on the rows, or go on with that, and leave the finished model in the folder."""
    device = choose_device(device)
    model, tokenizer = load_torch(old.checkpoint, old.name, trainable=True)
    window = window_of(model.get_base_model() if old.checkpoint.adapter else model, tokenizer)

    rows = [within_window(row, old.loaded) for row in table_rows]
    cut = sum(row != whole for row, whole in zip(rows, table_rows, strict=True))
    if cut:
        log.warning("%d of %d texts are longer than %d tokens, and are cut", cut, len(rows), window)
    neutral_by_passage = {row.passage: ignored.deleted_from(row.passage) for row in rows}
    rows = [row for row in rows if has_words(neutral_by_passage[row.passage])]
    if not rows:
        raise InvalidInput("no text has a word left to train on once these are deleted", field="ignore")
    neutral = [neutral_by_passage[row.passage] for row in rows]

    loss = RepairLoss(
        model.to(device),
        tokenizer,
        rows=rows,
        neutral=neutral,
        targets=_targets(old, rows, neutral),
        ignored=ignored,
        window=window,
        multi_label=old.loaded.info().multi_label,
    )
    losses = loss.losses()
    log.info("Training on %s, with %d rows", device, len(rows))
    folder.remove_leftovers()
    folder.write_record(identity, window=window, examples_cut=cut, finished=False)
    steps = plan_batches(losses.lengths, identity.recipe)
    # An adapter cannot hold a change to the embeddings.
    with nullcontext() if old.checkpoint.adapter else quick_tokens(model, _tokens_of(ignored, tokenizer)):
        fit(model, losses, steps, recipe=identity.recipe, state_file=folder.state_file, before_step=loss.set_progress)
    with folder.saving_model() as staged:
        _save(model, old, staged)
    folder.write_record(identity, window=window, examples_cut=cut, finished=True)


def _tokens_of(ignored: IgnoredPhrases, tokenizer: Any) -> set[int]:
    """Those of each spelling, at a text's start and after a blank."""
    texts = [before + spelling for spelling in ignored.all_spellings() for before in ("", " ")]
    return {token for text in texts for token in tokenizer(text, add_special_tokens=False)["input_ids"]}


def _targets(old: OldModel, rows: Sequence[RepairRow], neutral: Sequence[Passage]) -> Floats:
    """[rows, labels]: a row's gold labels, or without any the old model's probabilities for its neutral passage."""
    labels = old.loaded.labels
    targets = np.array([[label in (row.gold or ()) for label in labels] for row in rows], float)
    unlabelled = [index for index, row in enumerate(rows) if row.gold is None]
    if unlabelled:
        log.info("%d rows have no label, so they keep the old model's answers", len(unlabelled))
    predictions = predictions_of(old.loaded, [neutral[index] for index in unlabelled], "Asking the old model")
    for index, prediction in zip(unlabelled, predictions, strict=True):
        targets[index] = [prediction.probabilities[label] for label in labels]
    return targets


def _save(model: Any, old: OldModel, staged: Path) -> None:
    """Only the weights are new. The labels, the tokenizer and the thresholds are the old model's own files."""
    for file in hub.matching(old.folder, _FILES_THAT_STAY):
        shutil.copyfile(file, staged / file.name)
    if not old.checkpoint.adapter:
        model.save_pretrained(staged)
        return
    model.save_pretrained(staged, save_embedding_layers=_had_embeddings(model, old))
    (staged / "README.md").unlink(missing_ok=True)  # PEFT's empty form.
    shutil.copyfile(old.folder / hub.ADAPTER_CONFIG, staged / hub.ADAPTER_CONFIG)


def _had_embeddings(model: Any, old: OldModel) -> bool:
    """Whether the adapter holds the whole table of token embeddings, as one that adds tokens does."""
    table = model.get_input_embeddings()
    table_name = next(name for name, module in model.named_modules() if module is table)
    keys = (f"{table_name}.weight", f"{table_name}.base_layer.weight")
    return not old.checkpoint.adapter_shapes().keys().isdisjoint(keys)
