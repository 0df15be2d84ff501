"""`repair`, from the table to the comparison. torch is imported only once all input has been checked."""

import hashlib
import json
import logging
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import whyword
from whyword.bundles.store import has_torch
from whyword.errors import InvalidInput
from whyword.schema import parse
from whyword.text.vocabulary import Vocabulary
from whyword.workflows.memory import Data
from whyword.workflows.reading import ReadingOptions
from whyword_training import hold_out as holding_out
from whyword_training.repair.comparison import Comparison, compare
from whyword_training.repair.edits import IgnoredPhrases, phrases_of
from whyword_training.repair.old_model import OldModel, require_name, require_outside
from whyword_training.repair.recipe import default_recipe
from whyword_training.repair.rows import RepairRow, read_rows
from whyword_training.run_folder import RunFolder, RunIdentity

log = logging.getLogger("whyword")

_SHARE_HELD_OUT = 0.2
_MOST_TEXTS_HELD_OUT = 500
_FEWEST_TEXTS = 5


@dataclass(frozen=True, kw_only=True)
class RepairIdentity(RunIdentity):
    """`base` is the old model."""

    base_fingerprint: str
    ignore: list[str]
    rationales: bool


def repair(
    data: Data,
    output: str | os.PathLike[str],
    *,
    model: str | os.PathLike[str],
    ignore: str | Iterable[str] = (),
    rationales: bool = False,
    epochs: int | None = None,
    learning_rate: float | None = None,
    batch_size: int | None = None,
    seed: int = 0,
    hold_out: float | None = None,
    device: str = "auto",
    **options: Any,
) -> Comparison:
    """Train `model` further on a file, a list or a data frame, and write it to the new folder `output`.

    The words and phrases of `ignore` stop mattering, and with `rationales` the model attends to the rows' marked
    words. `model` names a checkpoint or an adapter, and is not changed. The same call resumes. Old and new are
    compared on the share `hold_out` of the texts, by default a fifth and at most 500, which is not trained on.
    `options` are those of `ReadingOptions`, such as `text_column`.
    """
    phrases = phrases_of(ignore)
    if not phrases and not rationales:
        raise InvalidInput("say what to repair: --ignore with the words that should not matter, or --rationales")
    reading = parse(ReadingOptions, options)
    require_name(model)
    require_outside(Path(output), model)
    if not has_torch():
        raise InvalidInput(
            'this needs the train extra: in the checkout, run pip install ".[train]"; --table-only works without it',
            code="missing_extra",
        )
    folder = RunFolder(Path(output))
    old = OldModel.open(model, earlier=folder.earlier, device=device)
    old.require_outside(folder.path)
    folder.require_empty_or_begun()

    rows = read_rows(data, old.loaded, rationales=rationales, reading=reading)
    ignored = IgnoredPhrases(phrases, [row.passage for row in rows])
    ignored.warn_of_absent()
    held_indices = _held_out(rows, hold_out, seed)
    training_rows = [row for index, row in enumerate(rows) if index not in held_indices]

    recipe = default_recipe(
        old.checkpoint, row_count=len(training_rows), phrase_count=len(phrases), rationales=rationales
    )
    settings = {"epochs": epochs, "learning_rate": learning_rate, "batch_size": batch_size, "seed": seed}
    given: dict[str, Any] = {name: value for name, value in settings.items() if value is not None}
    identity = RepairIdentity(
        base=old.name,
        revision=old.revision,
        recipe=replace(recipe, **given),
        examples=len(rows),
        examples_sha256=hashlib.sha256(json.dumps([row.as_json() for row in rows]).encode()).hexdigest(),
        examples_held_out=len(held_indices) or None,
        base_fingerprint=old.loaded.info().fingerprint,
        ignore=[phrase.text for phrase in phrases],
        rationales=rationales,
    )
    folder.require_same_run(identity)

    if folder.earlier and folder.earlier.finished:
        log.info("%s is already repaired", folder.path)
    else:
        from whyword_training.repair.tuning import tune

        tune(old, training_rows, folder, identity, ignored=ignored, device=device)
    folder.tidy_up()
    if old.loaded.info().calibrator:
        log.info("The old model's calibrator does not fit the new weights; `whyword calibrate` fits another")

    new = whyword.load(folder.path, device=old.loaded.info().device)
    held_rows = [rows[index] for index in sorted(held_indices)]
    vocabulary = Vocabulary(row.passage for row in rows)
    return compare(old.loaded, new, held_rows, ignored=ignored, vocabulary=vocabulary, seed=seed)


def _held_out(rows: Sequence[RepairRow], share: float | None, seed: int) -> set[int]:
    """The indices of the rows. Those with one first text stay together."""
    texts = [row.passage[0] for row in rows]
    if share is None:
        text_count = len(set(texts))
        if text_count < _FEWEST_TEXTS:
            raise InvalidInput(f"the table has {text_count} different texts, and a repair needs some hundred")
        share = min(_SHARE_HELD_OUT, _MOST_TEXTS_HELD_OUT / text_count)
    return set(holding_out.choose(texts, share, seed))
