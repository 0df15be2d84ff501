"""A batch from start to end: what is already done, what remains, and the results in order."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, Protocol

from whyword.data.journal import Journal, claim, read_lines
from whyword.data.streams import is_stream
from whyword.errors import InvalidInput
from whyword.schema import ExplainRequest, Explanation, Failure, ModelInfo, quote_some
from whyword.workflows.batches import flat
from whyword.workflows.batches.gold import GoldNames
from whyword.workflows.batches.items import BatchItem, BatchItems
from whyword.workflows.batches.outputs import Outputs
from whyword.workflows.batches.record import Record

log = logging.getLogger("whyword")


class Explainer(Protocol):
    """A `whyword.Model`, a `Client` or a `Cluster`."""

    def explain_many(self, items: Iterable[ExplainRequest]) -> Iterator[Explanation | Failure]: ...


@dataclass
class BatchProgress:
    """The output's lines so far. `earlier` of them are from earlier runs."""

    total: int
    done: int = 0
    earlier: int = 0
    failed: int = 0
    first_error: str | None = None

    def count(self, line: dict[str, Any]) -> None:
        self.done += 1
        if "error" in line:
            self.failed += 1
            self.first_error = self.first_error or line["error"]["message"]


def run_batch(
    items: BatchItems,
    output: Path,
    explainer: Explainer,
    model: ModelInfo,
    *,
    progress: Callable[[BatchProgress], None] = lambda tally: None,
) -> BatchProgress:
    """Write a line for each item to `output`, after those that an earlier run of the same batch has written.

    `model` is the one that `explainer` runs. An output that ends in .csv or .parquet is written at the end, from
    lines that are kept beside it in a .jsonl. Lines that go to a pipe or a device are not kept, so that run cannot
    be resumed.
    """
    _require_fit(items, model)
    outputs = Outputs.named(output)
    outputs.require_apart_from(items)
    record = Record.of(items, model.name, model.fingerprint, model.calibrator)
    lines = outputs.lines
    if is_stream(lines) and outputs.table is None:
        items.require_clear_unit()
        run = _Run(items, lines, model, record)
        run.finish(explainer, 0, progress)
        return run.tally

    with claim(lines):
        resuming = lines.exists() and lines.stat().st_size > 0
        if resuming:
            earlier = Record.read(lines)
            if changes := record.changes_since(earlier):
                raise _changed(f"{lines} is from a run that differs in {', '.join(changes)}")
            record = earlier
        outputs.table_to_write(record)  # A file in its way is refused before the work, and again after it.
        run = _Run(items, lines, model, record)
        if not resuming:
            outputs.require_room_for_record()
            items.require_clear_unit()
            record.write(lines)

        run.finish(explainer, run.recall() if resuming else 0, progress)
        if table := outputs.table_to_write(record):
            if not is_stream(table):
                record.tables = sorted({*record.tables, table.name})
                record.write(lines)
            flat.write(lines, table)
    return run.tally


def finished(items: BatchItems, output: Path, fingerprint: str) -> bool:
    """Whether `output` holds this batch whole, by the model with that fingerprint. No model is opened."""
    if not output.exists():
        return False
    earlier = Record.read(output)
    now = Record.of(items, earlier.model, fingerprint, earlier.calibrator)
    return not now.changes_since(earlier) and sum(1 for _ in read_lines(output)) == len(items)


class _Run:
    def __init__(self, items: BatchItems, output: Path, model: ModelInfo, record: Record) -> None:
        """`record` has the defaults and the model's fingerprint as the batch began, which every line keeps."""
        self._items = items.as_begun(record.defaults, label_is_gold=record.label_is_gold)
        self._output, self._model = output, model
        self._gold_names = GoldNames(model) if record.began_under_format_1 else GoldNames.of(model, self._items.golds())
        if self._gold_names.by_place:
            log.info("The numbers of the gold labels are taken for %s, from 0", quote_some(model.labels, 10))
        self._fingerprints = {model.name: record.fingerprint}
        self._calibrators: dict[tuple[str, ...], str | None] = {}
        self.tally = BatchProgress(len(items))

    def recall(self) -> int:
        """Count the lines of earlier runs, and return their length. Each must be its own row's."""
        remaining, length = iter(self._items), 0
        for line, end in read_lines(self._output):
            item = next(remaining, None)
            if item is None or not _is_result_of(item, line):
                raise InvalidInput(
                    f"{self._output}, line {self.tally.done + 1}: it is not the result of that row of the input; "
                    "delete it and the lines below, and run again",
                    code="invalid_file",
                )
            self._require_same_model(line)
            self.tally.count(line)
            length = end
        self.tally.earlier = self.tally.done
        return length

    def finish(self, explainer: Explainer, length: int, progress: Callable[[BatchProgress], None]) -> None:
        progress(self.tally)
        if self.tally.done == self.tally.total:
            return
        # The explainer reads ahead in a pass of its own, so that no run of bad rows has to wait in memory.
        ahead = (item.request for item in islice(self._items, self.tally.done, None))
        results = explainer.explain_many(request for request in ahead if isinstance(request, ExplainRequest))
        with closing(Journal(self._output, length)) as journal:
            for item in islice(self._items, self.tally.done, None):
                result = item.request if isinstance(item.request, Failure) else next(results, None)
                self._items.require_unchanged()
                assert result is not None
                line = self._line(item, result)
                self._require_same_model(line)
                journal.add(line)
                self.tally.count(line)
                progress(self.tally)
        self._items.require_unchanged()
        next(results, None)  # Lets the explainer run to its end and release what it holds.

    def _line(self, item: BatchItem, result: Explanation | Failure) -> dict[str, Any]:
        gold = self._gold_names.named(item.tags["gold"])
        line: dict[str, Any] = item.tags | {"gold": gold} | result.model_dump(mode="json")
        if isinstance(result, Failure):
            line["error"]["message"] = f"{self._items.path.name}, {item.place}: {result.error.message}"
        elif (result.provenance.model, result.provenance.fingerprint) == (self._model.name, self._model.fingerprint):
            line["provenance"]["fingerprint"] = self._fingerprints[self._model.name]
        return line

    def _require_same_model(self, line: dict[str, Any]) -> None:
        """A service may come back with other weights or another calibrator, and a cluster's nodes may differ."""
        if provenance := line.get("provenance"):
            name, fingerprint = provenance["model"], provenance["fingerprint"]
            if (first := self._fingerprints.setdefault(name, fingerprint)) != fingerprint:
                raise _changed(f"the model {name} changed during the batch, from {first} to {fingerprint}")
            if provenance.get("format", 1) > 1:
                self._require_same_calibrator(line)

    def _require_same_calibrator(self, line: dict[str, Any]) -> None:
        """Whether one applies depends on a row's unit, method and scale, so only rows alike in those are compared."""
        name, calibrator = line["provenance"]["model"], line["provenance"].get("calibrator")
        alike = name, line["method"], *(str(line["settings"].get(key)) for key in ("unit", "scale", "auto"))
        if self._calibrators.setdefault(alike, calibrator) != calibrator:
            raise _changed(f"the calibrator of {name} changed during the batch")


def _is_result_of(item: BatchItem, line: dict[str, Any]) -> bool:
    """A row that failed has no text to compare. An earlier release may have read other blanks, or no id."""
    if line.get("id") not in (None, item.tags["id"]):
        return False
    if "text" not in line or not isinstance(item.request, ExplainRequest):
        return True
    return str(line["text"]).split() == item.request.text.split()


def _require_fit(items: BatchItems, model: ModelInfo) -> None:
    """An option that would fail every row is wrong use."""
    defaults = items.defaults
    if items.choosing and model.labels:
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
    if defaults.method not in ("auto", *model.methods):
        raise InvalidInput(
            f"{model.name} has no {defaults.method}; use auto, {', '.join(model.methods)}",
            code="unsupported_method",
            field="method",
        )


def _changed(cause: str) -> InvalidInput:
    return InvalidInput(f"{cause}; undo that to resume, or name another output", code="batch_changed")
