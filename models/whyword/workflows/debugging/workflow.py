"""`debug`: check what was asked, open the table and the models, run, and write the reports."""

import logging
import os
from collections.abc import Sequence
from typing import Any

from whyword.data.clashes import require_apart
from whyword.data.overwriting import DEBUG_FIGURES, DEBUG_PAGE
from whyword.defaults import DEFAULT_MODEL
from whyword.errors import InvalidInput
from whyword.evaluation.debugging.report import DebugReport
from whyword.loading import PYTHON_PREFIX
from whyword.model import Model
from whyword.schema import LongText, ModelInfo, parse, quote_some
from whyword.text.phrases import Phrase
from whyword.views.debugging.commands import SERVED_MODEL
from whyword.workflows.debugging.memo import open_memo
from whyword.workflows.debugging.options import DebugOptions, as_arguments
from whyword.workflows.debugging.predictor import Predictor
from whyword.workflows.debugging.run import DebugRun, Origin
from whyword.workflows.debugging.stages import Timetable
from whyword.workflows.debugging.table import DebugTable, SlicedItems, draw_sample
from whyword.workflows.memory import Data, output_path_of
from whyword.workflows.models import AnyModel, ChosenModel, choose_model
from whyword.workflows.predicting import require_predictable
from whyword.workflows.reading import ReadingOptions

log = logging.getLogger("whyword")


def debug(
    data: Data,
    *,
    model: AnyModel | None = None,
    by: str | Sequence[str] | None = None,
    ignore: str | Sequence[str] | None = None,
    against: AnyModel | None = None,
    json: str | os.PathLike[str] | None = None,
    html: str | os.PathLike[str] | None = None,
    budget: float | None = None,
    edits: int | None = None,
    margin: float = 0.01,
    alpha: float = 0.05,
    seed: int = 0,
    long_text: LongText | None = None,
    served_model: str | None = None,
    device: str = "auto",
    progress: bool = True,
    **options: Any,
) -> DebugReport:
    """How well a classifier does on a table, which words decide its predictions, and which cause its errors.

    `by` names columns to slice by, and `ignore` words that should not matter. `against` is an older model, and makes
    the report a gate. A call that is interrupted, or that ends at its `budget` of seconds, goes on when it is made
    again. `model` and `served_model` are as for `batch`, and `options` are those of `ReadingOptions`.
    """
    reading = parse(ReadingOptions, options)
    settings = {"budget": budget, "edits": edits, "margin": margin, "alpha": alpha, "seed": seed}
    checked = parse(DebugOptions, {"by": by, "ignore": ignore, "long_text": long_text, **settings})
    ignored_phrases = list(dict.fromkeys(map(Phrase.of, checked.ignore)))
    json_path = output_path_of(json, field="json")
    html_path = output_path_of(html, field="html")
    items = SlicedItems(data, by=checked.by, long_text=long_text, reading=reading)
    require_apart([json_path, html_path], items.files)
    if json_path:
        DEBUG_FIGURES.require_room(json_path)
    if html_path:
        DEBUG_PAGE.require_room(html_path)
    if against is not None and not items.golds():
        cause = "a gate compares accuracy, and no row has a label; call their column label, or give --gold-column"
        raise InvalidInput(cause, field="against")

    new = _classifier(model, items, served_model=served_model, device=device)
    old = None
    if against is not None:
        is_already_open = against == model and served_model is None
        old = new if is_already_open else _classifier(against, items, served_model=None, device=device)
        _require_comparable(new.info, old.info)
    table = DebugTable(items, new.info)
    sample = draw_sample(table, seed=checked.seed)
    if not sample:
        raise InvalidInput(f"{items.name}: no row can be read; {table.first_fault}", code="invalid_file")

    with open_memo([items.sha256, new.info.fingerprint, old and old.info.fingerprint]) as memo:
        timetable = Timetable(memo, budget=checked.budget, progress=progress)
        probes = [row.passage for row in sample]
        new_predictor = Predictor(new, memo, role="new", long_text=long_text, probes=probes)
        old_role = "new" if old and _is_same_model(new, old) else "old"  # In one role, they share their answers.
        old_predictor = Predictor(old, memo, role=old_role, long_text=long_text, probes=probes) if old else None
        run = DebugRun(table, new_predictor, old_predictor, ignored_phrases, checked, timetable)
        report = run.report(sample, _origin(items, model, new, reading))
        if json_path:
            DEBUG_FIGURES.write(json_path, report.model_dump_json(indent=2) + "\n")
        if html_path:
            report.save_html(html_path)
            log.info("Wrote %s", html_path)
        memo.is_needed_again = not report.finished
    return report


def _classifier(model: AnyModel | None, items: SlicedItems, *, served_model: str | None, device: str) -> ChosenModel:
    chosen = choose_model(model, verb="predict", default=DEFAULT_MODEL, served_model=served_model, device=device)
    require_predictable(items, chosen)
    if chosen.info.is_regression:
        cause = f"{chosen.info.name} gives values and no labels, so nothing can flip; score it with `whyword evaluate`"
        raise InvalidInput(cause, field="model")
    return chosen


def _require_comparable(new: ModelInfo, old: ModelInfo) -> None:
    if set(new.labels) != set(old.labels):
        labels = f"{old.name} has the labels {quote_some(old.labels, 10)}, and {new.name} {quote_some(new.labels, 10)}"
        raise InvalidInput(f"{labels}; a gate needs the same in both", field="against")
    if new.multi_label != old.multi_label:
        raise InvalidInput("only one of the two models is multi-label", field="against")


def _is_same_model(new: ChosenModel, old: ChosenModel) -> bool:
    """Equal fingerprints prove it only if one is a digest of files. A wrapped model's may be the user's word."""
    if new.info.fingerprint != old.info.fingerprint:
        return False
    has_files = any(isinstance(model.host, Model) and model.host.location for model in (new, old))
    return has_files or (new.host is old.host and new.info.name == old.info.name)


def _origin(items: SlicedItems, given: AnyModel | None, model: ChosenModel, reading: ReadingOptions) -> Origin:
    name = DEFAULT_MODEL if given is None else given
    if not isinstance(model.host, Model):
        name = SERVED_MODEL
    arguments = as_arguments(items.path, name, reading) if items.path and isinstance(name, str | os.PathLike) else None
    location = model.host.location if isinstance(model.host, Model) else None
    has_checkpoint = location is not None and location.source != location.bundle
    is_python = isinstance(name, str) and name.startswith(PYTHON_PREFIX)
    return Origin(items.name if items.path else None, arguments, trainable=has_checkpoint and not is_python)
