"""The library's front door."""

import copy
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar, Unpack

from pydantic import BaseModel

from whyword.backends.backend import Backend
from whyword.backends.rehearsal import rehearse
from whyword.backends.runner import DirectRunner
from whyword.bundles import calibrators
from whyword.bundles import thresholds as kept_thresholds
from whyword.bundles.bundle import CALIBRATOR
from whyword.bundles.store import BundleLocation
from whyword.data.files import replacing, require_empty
from whyword.data.splitting import PredictQueue, RequestLimits, lazy_items, predict_options
from whyword.errors import DeadlineExceeded, Error, InvalidInput, ModelNotFound
from whyword.schema import (
    MOST_CHARACTERS,
    Choice,
    ChooseRequest,
    ExplainOptions,
    ExplainRequest,
    Explanation,
    Failure,
    Head,
    LongText,
    Masking,
    ModelInfo,
    ModelRequest,
    Prediction,
    PredictRequest,
    Probe,
    ProbeRequest,
    parse,
)
from whyword.schema.containers import explain_items, predict_items
from whyword.schema.verbs import head_for, verbs_of
from whyword.tasks.choose import ChooseJob
from whyword.tasks.classifier import Classifier
from whyword.tasks.explain import ExplainJob
from whyword.tasks.explain_many import explain_in_order
from whyword.tasks.heads import missing_head
from whyword.tasks.job import Job
from whyword.tasks.predict import PredictJob
from whyword.tasks.probe import ProbeJob

Item = TypeVar("Item")
ReplyType = TypeVar("ReplyType", bound=BaseModel)


class Model:
    """A model that is ready to run, from `whyword.load` or `whyword.wrap`. Threads may share it."""

    def __init__(
        self, backend: Backend, location: BundleLocation | None = None, *, thresholds: Mapping[Any, float] | None = None
    ) -> None:
        """`location` is that of the backend's bundle, if it has one. `thresholds` are as for `with_thresholds`."""
        self.location = location
        self.name = backend.description.name
        self._backend = backend
        self._description = backend.description
        calibrator = calibrators.find(location, self._description.fingerprint) if self._description.head else None
        defaults = dict.fromkeys(self.labels, kept_thresholds.DEFAULT) if self._description.multi_label else {}
        given = {} if thresholds is None else self._checked_thresholds(thresholds)
        self._classifier = Classifier(backend, calibrator, defaults | given)

    @property
    def labels(self) -> list[str]:
        """A classifier's classes, or the targets of a model that gives values. Any other model has none."""
        return list(self._description.labels)

    @property
    def thresholds(self) -> dict[str, float]:
        """For each label of a multi-label model, the least probability at which it is predicted. A copy."""
        return dict(self._classifier.thresholds)

    def with_thresholds(self, thresholds: Mapping[Any, float]) -> "Model":
        """A model that shares these weights, and has those thresholds. A label that is left out keeps its own."""
        changed = copy.copy(self)
        all_thresholds = self.thresholds | self._checked_thresholds(thresholds)
        changed._classifier = replace(self._classifier, thresholds=all_thresholds)
        return changed

    @property
    def classifier(self) -> Classifier:
        """Its classification head."""
        return self.head("classify")

    def head(self, kind: Head | None = None) -> Classifier:
        """The model's head, if it is of that kind. Any other is refused by name."""
        own_head = self._description.head
        if own_head is None or kind not in (None, own_head):
            raise missing_head(self.name, wanted=kind or "classify", own=own_head)
        return self._classifier

    def answers(self, request: ModelRequest) -> bool:
        """Whether it has the head that the request needs."""
        return head_for(request) == self._description.head

    def save(self, folder: str | Path) -> None:
        """Write the model as a bundle that needs nothing else, with its calibrator and its thresholds."""
        if self.location is None:
            raise InvalidInput(f"{self.name} runs as your own Python code, and has no bundle to save", field="model")
        require_empty(Path(folder))
        with replacing(Path(folder)) as partial:
            partial.mkdir()
            for file in filter(Path.is_file, self.location.bundle.iterdir()):
                shutil.copyfile(file, partial / file.name)
            if self._classifier.calibrator:
                self._classifier.calibrator.write(partial / CALIBRATOR)
            kept_thresholds.write(partial, self.thresholds)

    def info(self) -> ModelInfo:
        """What `GET /v1/models` says of it."""
        description, calibrator = self._description, self._classifier.calibrator
        return ModelInfo(
            name=self.name,
            labels=self.labels,
            multi_label=description.multi_label,
            thresholds=self.thresholds,
            has_values=description.has_values,
            window=self._backend.tokens.window or MOST_CHARACTERS,
            methods=self._classifier.methods if description.head else [],
            device=description.device,
            fingerprint=self._classifier.fingerprint,
            calibrator=calibrator.digest if calibrator else None,
            verbs=verbs_of(description.head),
        )

    def predict(
        self,
        texts: str | Iterable[str | Sequence[str]],
        *,
        long_text: LongText | None = None,
        model: str | None = None,
        timeout: float | None = None,
    ) -> list[Prediction]:
        """One prediction a text. An item that is a list of two texts is a pair. A table needs a column text."""
        items = predict_items(texts)
        request = parse(PredictRequest, {"texts": items, "long_text": long_text, "model": model, "timeout": timeout})
        return self._predictions(request)

    def predict_many(
        self,
        texts: str | Iterable[str | Sequence[str]],
        *,
        long_text: LongText | None = None,
        model: str | None = None,
        timeout: float | None = None,
    ) -> Iterator[Prediction | Failure]:
        """Classify texts and pairs lazily and in order. A wrong one yields a `Failure`, and the rest go on.

        `timeout` is the deadline of each group of texts that runs together.
        """
        options = predict_options(long_text=long_text, model=model, timeout=timeout)
        queue = PredictQueue(options, RequestLimits(), fail_alone=True)
        remaining = lazy_items(texts)
        while queue.fill(remaining):
            if queue.has_request:
                try:
                    queue.answered(self._predictions(queue.next_request()))
                except (InvalidInput, DeadlineExceeded) as error:
                    queue.refused(error)
            yield from queue.take()

    def choose(
        self,
        question: str,
        options: Iterable[str],
        *,
        long_text: LongText | None = None,
        model: str | None = None,
        timeout: float | None = None,
    ) -> Choice:
        """The best of the options, by a multiple-choice model."""
        job = self._choose_job(question, options, long_text=long_text, model=model, timeout=timeout)
        return job.run(DirectRunner(self._backend, timeout))

    def probe(
        self,
        statements: Iterable[str],
        *,
        masking: Masking = "token",
        model: str | None = None,
        timeout: float | None = None,
    ) -> Probe:
        """Rank statements by their pseudo-log-likelihood under a masked language model."""
        job = self._probe_job(statements, masking=masking, model=model, timeout=timeout)
        return job.run(DirectRunner(self._backend, timeout))

    def choose_many(self, questions: Iterable[tuple[str, Sequence[str]]]) -> Iterator[Choice]:
        """`choose` for each question and its options, lazily and in order. On a GPU they share model calls."""
        return self._run_many(questions, lambda question: self._choose_job(*question))

    def probe_many(self, probes: Iterable[Sequence[str]], *, masking: Masking = "token") -> Iterator[Probe]:
        """`probe` for each list of statements, lazily and in order. On a GPU they share model calls."""
        return self._run_many(probes, lambda statements: self._probe_job(statements, masking=masking))

    def explain(self, text: str, **options: Unpack[ExplainOptions]) -> Explanation:
        """Why the model gives `text` its label. The options are the fields of `ExplainRequest`."""
        job = self._explain_job({"text": text, **options})
        return job.run(DirectRunner(self._backend, job.request.timeout))

    def explain_many(
        self, items: Iterable[str | Mapping[str, Any] | ExplainRequest], **options: Unpack[ExplainOptions]
    ) -> Iterator[Explanation | Failure]:
        """Explain texts or requests lazily and in order. A wrong one yields a `Failure`, and the rest go on.

        `options` are the items' defaults. The LRP passes of many items share model calls, and neighbours with one
        text, such as two annotators' rows, share their masked rows. On a GPU, predictions and `ig` share calls too.
        """

        def prepare(item: Any) -> ExplainJob | Failure:
            try:
                return self._explain_job(ExplainRequest.fields(item, options))
            except (InvalidInput, ModelNotFound) as error:
                return Failure.of(error)

        if "explain" not in verbs_of(self._description.head):
            raise missing_head(self.name, wanted="classify", own=self._description.head)
        yield from explain_in_order(self._backend, map(prepare, explain_items(items)))

    def _checked_thresholds(self, thresholds: Mapping[Any, float]) -> dict[str, float]:
        return kept_thresholds.checked(thresholds, self.labels, multi_label=self._description.multi_label)

    def _predictions(self, request: PredictRequest) -> list[Prediction]:
        job = PredictJob(self._head_for(request), request, request.timeout)
        return job.run(DirectRunner(self._backend, request.timeout)).predictions

    def _choose_job(self, question: str, options: Iterable[str], **fields: Any) -> ChooseJob:
        request = parse(ChooseRequest, {"question": question, "options": predict_items(options, "options"), **fields})
        return ChooseJob(self._head_for(request), request, request.timeout)

    def _probe_job(self, statements: Iterable[str], **fields: Any) -> ProbeJob:
        request = parse(ProbeRequest, {"statements": predict_items(statements, "statements"), **fields})
        return ProbeJob(self._head_for(request), request, request.timeout)

    def _explain_job(self, fields: Any) -> ExplainJob:
        request = parse(ExplainRequest, fields)
        return ExplainJob(self._head_for(request), request, request.timeout)

    def _head_for(self, request: ModelRequest) -> Classifier:
        if request.model not in (None, self.name):
            cause = f"this is {self.name!r}, not {request.model!r}; load that one, or leave `model` out"
            raise ModelNotFound(cause, field="model")
        return self.head(head_for(request))

    def _run_many(self, items: Iterable[Item], prepare: Callable[[Item], Job[ReplyType]]) -> Iterator[ReplyType]:
        """A wrong item raises in its turn, after the replies before it."""
        remaining = iter(items)
        while chunk := list(islice(remaining, self._backend.read_ahead)):
            jobs: list[Job[ReplyType]] = []
            refusal = None
            try:
                for item in chunk:
                    jobs.append(prepare(item))
            except Error as error:
                refusal = error
            prepared = rehearse(self._backend, jobs)
            for job in jobs:
                yield job.run(prepared.backed_by(DirectRunner(self._backend)))
            if refusal:
                raise refusal

    def __repr__(self) -> str:
        outputs = "values" if self._description.has_values else "labels"
        abilities = f"{outputs} {self.labels}" if self.labels else f"verbs {verbs_of(self._description.head)}"
        return f"<whyword.Model {self.name!r} on {self._description.device}, {abilities}>"
