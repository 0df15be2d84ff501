"""`batch`: explain every row of a table."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from whyword.data.journal import Journal, Line
from whyword.defaults import DEFAULT_CHOOSER, DEFAULT_MODEL
from whyword.errors import InvalidInput
from whyword.model import Model
from whyword.schema import ExplainRequest, ModelInfo, quote_some
from whyword.workflows.batches import flat
from whyword.workflows.batches.items import BatchItems
from whyword.workflows.batches.recheck import recheck_explanation
from whyword.workflows.batches.run import AnswerMany, Recheck, run_batch
from whyword.workflows.memory import Data, output_path_of
from whyword.workflows.models import AnyModel, choose_model, require_known_method
from whyword.workflows.reading import ReadingOptions
from whyword.workflows.results import LineFormat, Results

if TYPE_CHECKING:
    from whyword.evaluation.audit import Audit
    from whyword.evaluation.audit.results import FailedRow, Result

ExplainedRow: TypeAlias = "Result | FailedRow"


class Explanations(Results[ExplainedRow]):
    """Each is a `whyword.Explanation` with its row's `id`, `language` and `gold`, or a `whyword.Failure`."""

    def audit(self, *, against: "Explanations | None" = None, **options: Any) -> "Audit":
        """`whyword.evaluation.audit.audit` of these results, with its options. `against` are an older model's."""
        from whyword.evaluation.audit import audit

        with ExitStack() as files:
            new = files.enter_context(self._in_a_file("results.jsonl"))
            old = [] if against is None else [files.enter_context(against._in_a_file("older-results.jsonl"))]
            return audit(new, against=old, **options)

    @contextmanager
    def _in_a_file(self, name: str) -> Iterator[Path]:
        if self.path:
            yield self.path
            return
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, name)
            Journal(path).extend(self.journal.lines(), total=self.total, unit="row", progress=False)
            yield path


def batch(
    data: Data,
    output: str | os.PathLike[str] | None = None,
    *,
    model: AnyModel | None = None,
    served_model: str | None = None,
    device: str = "auto",
    ray: str | None = None,
    actors: int | None = None,
    progress: bool = True,
    **options: Any,
) -> Explanations:
    """Explain every row of a file, a list or a data frame. A row that is wrong fails alone.

    With an `output` (.jsonl, .csv or .parquet), the same call resumes; with none, the results stay in memory.
    `model` is a name, a `whyword.Model` or a `Client`, among whose models `served_model` picks. `ray` is a cluster's
    address, and `actors` the most that run there. `options` are those of `Model.explain`, as each row's defaults, and
    those of `ReadingOptions`, such as `text_column`.
    """
    if actors is not None and ray is None:
        raise InvalidInput("it counts Ray's actors; give a Ray address too, or leave it out", field="actors")
    explain_options = {name: value for name, value in options.items() if name not in ReadingOptions.model_fields}
    items = BatchItems(data, **ReadingOptions.among(options).selection(), model=served_model, **explain_options)
    default = DEFAULT_CHOOSER if items.are_questions else DEFAULT_MODEL
    output_path = output_path_of(output)

    if ray is None:
        require_known_method(items.defaults.method, model)
        verb = "choose" if items.are_questions else "predict"
        chosen = choose_model(model, verb=verb, default=default, served_model=served_model, device=device)
        recheck = partial(recheck_explanation, chosen.host) if isinstance(chosen.host, Model) else None
        return explain_items(
            items, output_path, chosen.host.explain_many, chosen.info, progress=progress, recheck=recheck
        )

    from whyword.workflows.batches.cluster import Cluster

    name = _name_for_ray(default if model is None else model)
    # Ray prints its news of dead actors, which must not land among lines that go to /dev/stdout.
    with redirect_stdout(sys.stderr), Cluster(ray, name, device=device, actors=actors) as cluster:
        return explain_items(items, output_path, cluster.explain_many, cluster.info(), progress=progress)


def explain_items(
    items: BatchItems,
    output: Path | None,
    explain_many: AnswerMany[ExplainRequest],
    model: ModelInfo,
    *,
    progress: bool = True,
    recheck: Recheck[ExplainRequest] | None = None,
) -> Explanations:
    """`batch`, once the data is read and the model is open. `model` is the one that `explain_many` runs."""
    _require_fit(items, model)

    def line_format_of(rows: BatchItems) -> LineFormat[ExplainedRow]:
        columns = flat.explanation_columns(model, counterfactuals=rows.may_ask_for_counterfactuals)
        return LineFormat(_parse_line, columns, partial(flat.explanation_cells, model=model))

    journal, line_format = run_batch(
        items, output, explain_many, model, line_format_of, progress=progress, recheck=recheck
    )
    return Explanations(journal, line_format, model.name, items.frame_index)


def _parse_line(line: Line) -> ExplainedRow:
    from whyword.evaluation.audit.results import FailedRow, Result  # Slow to import, and the command needs neither.

    return FailedRow.model_validate(line) if "error" in line else Result.model_validate(line)


def _name_for_ray(model: AnyModel) -> str:
    if not isinstance(model, str | os.PathLike):
        raise InvalidInput(
            "each Ray node loads the model itself; give its name, its folder or python:module:name", field="model"
        )
    return model if isinstance(model, str) else str(Path(model).absolute())


def _require_fit(items: BatchItems, model: ModelInfo) -> None:
    """An option that would fail every row is wrong use."""
    defaults = items.defaults
    if items.are_questions and model.labels:
        raise InvalidInput(
            f"the rows have options, and {model.name} has no multiple-choice head; name one that has, "
            "or give --skip-columns options",
            code="missing_head",
            field="model",
        )
    if not model.labels and "explain" not in model.verbs:
        raise InvalidInput(
            f"{model.name} has no classification head; fine-tune it with `whyword train`",
            code="missing_head",
            field="model",
        )
    if model.labels and defaults.label not in (None, *model.labels):
        raise InvalidInput(
            f"{model.name} has no {defaults.label!r}; its labels are {quote_some(model.labels, 30)}",
            code="unknown_label",
            field="label",
        )
    if defaults.scale == "value" and not model.has_values:
        raise InvalidInput(f"{model.name} has no value; use logit or probability", field="scale")
    if defaults.scale == "probability" and model.is_regression:
        raise InvalidInput(f"{model.name} is a regression model, and has no probability; leave it out", field="scale")
    if defaults.counterfactual and model.is_regression:
        raise InvalidInput(f"{model.name} is a regression model, and has no label to change", field="counterfactual")
    if defaults.method not in ("auto", *model.methods):
        raise InvalidInput(
            f"{model.name} has no {defaults.method}; use auto, {', '.join(model.methods)}",
            code="unsupported_method",
            field="method",
        )
