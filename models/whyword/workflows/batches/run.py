"""A batch from start to end: what is already done, what remains, and the results in order."""

import logging
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

from pydantic import BaseModel

from whyword.data.journal import Journal, Line, read_lines
from whyword.data.streams import is_stream
from whyword.errors import InvalidInput, MethodFailed, ModelFailed
from whyword.schema import Failure, ModelInfo, quote_some
from whyword.workflows.batches import flat
from whyword.workflows.batches.gold import GoldNames
from whyword.workflows.batches.outputs import Outputs
from whyword.workflows.batches.record import Record, batch_changed
from whyword.workflows.batches.rows import BatchItem, RowRequest, TaggedRows
from whyword.workflows.results import LineFormat

log = logging.getLogger("whyword")

Rows = TypeVar("Rows", bound=TaggedRows[Any])
Parsed = TypeVar("Parsed")

AnswerMany: TypeAlias = Callable[[Iterable[RowRequest]], Iterator[BaseModel]]
"""From requests to a reply or a `Failure` for each, lazily and in order."""
Recheck: TypeAlias = Callable[[Line, RowRequest], None]
"""It raises if a finished line is not what its request would get now."""


def run_batch(
    items: Rows,
    output: Path | None,
    answer_many: AnswerMany[RowRequest],
    model: ModelInfo,
    line_format_of: Callable[[Rows], LineFormat[Parsed]],
    *,
    progress: bool,
    keep_streamed: bool = False,
    recheck: Recheck[RowRequest] | None = None,
) -> tuple[Journal, LineFormat[Parsed]]:
    """Write a line for each item, after those that an earlier run of the same batch has written.

    An output that ends in .csv or .parquet is written at the end, from lines that are kept beside it in a .jsonl.
    Lines that stay in memory, or go to a pipe or a device, cannot be resumed. `line_format_of` gets the items as the
    batch reads them, which is as it did when it began.
    """
    record = Record.of(items, model.name, model.fingerprint, model.calibrator, model.thresholds)
    outputs = None if output is None else Outputs.named(output)
    if outputs:
        outputs.require_apart_from(items.files, items.path)

    with Journal(outputs.lines if outputs else None, keep_streamed=keep_streamed) as journal:
        is_resuming = journal.is_begun()
        if outputs and is_resuming:
            record = record.continuing(outputs.lines)
        if outputs:
            outputs.table_to_write(record)  # A file in its way is refused before the work, and again after it.
        items_as_begun = items.as_begun(record.defaults, label_is_gold=record.label_is_gold, fields=record.fields)
        line_format = line_format_of(items_as_begun)
        run = _BatchRun(items_as_begun, model, record)

        if is_resuming:
            run.recall(journal, recheck)
        else:
            items.check_before_first_run()
            if outputs and journal.file:
                outputs.require_room_for_record()
                record.write(outputs.lines)
        if journal.counts.total < len(items):
            lines = run.remaining_lines(answer_many, journal.counts.total)
            journal.extend(lines, total=len(items), unit="row", progress=progress)
        if outputs:
            _write_table(outputs, record, line_format)
    return journal, line_format


def is_finished(items: TaggedRows[Any], output: Path, fingerprint: str) -> bool:
    """Whether `output` holds this batch whole, by the model with that fingerprint. No model is opened."""
    if not output.exists():
        return False
    earlier = Record.read(output)
    current = Record.of(items, earlier.model, fingerprint, earlier.calibrator, earlier.thresholds)
    return not current.changes_since(earlier) and sum(1 for _ in read_lines(output)) == len(items)


def _write_table(outputs: Outputs, record: Record, line_format: LineFormat[Any]) -> None:
    table = outputs.table_to_write(record)
    if table is None:
        return
    if not is_stream(table):
        record.tables = sorted({*record.tables, table.name})
        record.write(outputs.lines)
    flat.write_table(table, line_format.columns, map(line_format.flatten, read_lines(outputs.lines)))


class _BatchRun(Generic[RowRequest]):
    """Makes the lines. `record` has the model's fingerprint as the batch began, which they keep."""

    def __init__(self, items: TaggedRows[RowRequest], model: ModelInfo, record: Record) -> None:
        self._items = items
        self._model = model
        self._fingerprint_as_begun = record.fingerprint
        self._watch = _ModelWatch(model.name, record.fingerprint)
        self._gold_names = GoldNames(model) if record.began_under_format_1 else GoldNames.of(model, self._items.golds())
        if self._gold_names.by_place:
            log.warning("The numbers of the gold labels are taken for %s, from 0", quote_some(model.labels, 10))

    def recall(self, journal: Journal, recheck: Recheck[RowRequest] | None) -> None:
        """Check that each line of the earlier runs is its own row's, and `recheck` the first result of each method."""
        rechecked_methods = set()
        items = iter(self._items)
        for number, line in enumerate(journal.recall(), 1):
            item = next(items, None)
            if item is None or not _is_result_of(item, line):
                raise InvalidInput(
                    f"{journal.output}, line {number}: it is not the result of that row of the input; "
                    "delete it and the lines below, and run again",
                    code="invalid_file",
                )
            self._watch.check(line)
            is_first_of_its_method = "error" not in line and line.get("method") not in rechecked_methods
            if recheck and is_first_of_its_method and not isinstance(item.request, Failure):
                rechecked_methods.add(line.get("method"))
                recheck(line, item.request)

    def remaining_lines(self, answer_many: AnswerMany[RowRequest], done: int) -> Iterator[Line]:
        # The model reads ahead in a pass of its own, so that no run of bad rows has to wait in memory.
        requests = (item.request for item in islice(self._items, done, None) if not isinstance(item.request, Failure))
        replies = answer_many(requests)
        for item in islice(self._items, done, None):
            reply = item.request if isinstance(item.request, Failure) else _next_reply(replies, item)
            self._items.require_unchanged()
            assert reply is not None, "only an input that changed can give the two passes different rows"
            line = self._line(item, reply)
            self._watch.check(line)
            yield line
        self._items.require_unchanged()
        next(replies, None)  # Lets the generator run to its end and release what it holds.

    def _line(self, item: BatchItem[RowRequest], reply: BaseModel) -> Line:
        line: Line = item.tags | {"gold": self._gold_names.named(item.tags["gold"])}
        line |= reply.model_dump(mode="json", exclude=set(item.tags))
        if "error" in line:
            source = self._items.path.name if self._items.path else self._items.name
            line["error"]["message"] = f"{source}, {item.place}: {line['error']['message']}"
            return line
        provenance = line["provenance"]
        if provenance["model"] == self._model.name and provenance["fingerprint"] == self._model.fingerprint:
            provenance["fingerprint"] = self._fingerprint_as_begun
        return line


class _CalibratorScope(NamedTuple):
    """Whether a calibrator applies to a row depends on these, so only rows that are alike in them are compared."""

    model: str
    method: str
    unit: str | None
    scale: str | None
    auto: bool | None


class _ModelWatch:
    """A service may come back with other weights or another calibrator, and a cluster's nodes may differ."""

    def __init__(self, model: str, fingerprint: str) -> None:
        self._fingerprints = {model: fingerprint}
        self._calibrators: dict[_CalibratorScope, str | None] = {}

    def check(self, line: Line) -> None:
        provenance = line.get("provenance")
        if not provenance:
            return
        model = provenance["model"]
        fingerprint = provenance["fingerprint"]
        first_fingerprint = self._fingerprints.setdefault(model, fingerprint)
        if fingerprint != first_fingerprint:
            raise batch_changed(
                f"the model {model} changed during the batch, from {first_fingerprint} to {fingerprint}"
            )

        names_its_calibrator = "settings" in line and provenance.get("format", 1) > 1
        if names_its_calibrator:
            settings = line["settings"]
            scope = _CalibratorScope(model, line["method"], *map(settings.get, ("unit", "scale", "auto")))
            calibrator = provenance.get("calibrator")
            if self._calibrators.setdefault(scope, calibrator) != calibrator:
                raise batch_changed(f"the calibrator of {model} changed during the batch")


def _next_reply(replies: Iterator[BaseModel], item: BatchItem[Any]) -> BaseModel | None:
    """A fault of the user's own code may pass, as a lost connection does, so it stops the run and fails no row."""
    try:
        return next(replies, None)
    except (ModelFailed, MethodFailed) as error:
        raise type(error)(f"the run stopped before {item.place}, since {error.message}") from error.__cause__


def _is_result_of(item: BatchItem[Any], line: Line) -> bool:
    """A row that failed has no text to compare. An earlier release may have read other blanks, or no id."""
    if line.get("id") not in (None, item.tags["id"]):
        return False
    if "text" not in line or isinstance(item.request, Failure):
        return True
    return bool(str(line["text"]).split() == item.request.text.split())
