"""The library's front door."""

import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar, Unpack

from whyword.backends.onnx import devices
from whyword.backends.rehearsal import Job, PreparedRunner, rehearse
from whyword.backends.runner import CachingRunner, DirectRunner, KnownLogits, Runner
from whyword.bundles.bundle import CALIBRATOR, Head, Manifest
from whyword.bundles.store import BundleLocation, locate
from whyword.data.files import replacing, require_empty
from whyword.errors import DeadlineExceeded, Error, InvalidInput, ModelNotFound
from whyword.schema import (
    Choice,
    ChooseRequest,
    ExplainOptions,
    ExplainRequest,
    Explanation,
    Failure,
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
from whyword.schema.requests import MOST_SAMPLES
from whyword.tasks.choose import ChooseJob
from whyword.tasks.classifier import Classifier
from whyword.tasks.explain import ExplainJob, trace_together
from whyword.tasks.predict import PredictJob
from whyword.tasks.probe import ProbeJob

_Job = TypeVar("_Job", ChooseJob, ProbeJob)

_HEADS = {
    "classify": ("classification", "fine-tune it with `whyword train`"),
    "choice": ("multiple-choice", "use xlmr-commonsense, or fine-tune one with `whyword train --task choice`"),
    "mask": ("masked-language-model", "probe a base model such as FacebookAI/xlm-roberta-base"),
}
_USES = {
    "classify": "predict, and explain without options",
    "choice": "choose, and explain with options",
    "mask": "probe",
}
_VERBS = {"classify": ["predict", "explain"], "choice": ["choose", "explain"], "mask": ["probe"]}


class Model:
    """A model that is ready to run. Threads may share it."""

    def __init__(self, located: BundleLocation, device: devices.Device) -> None:
        self.name, self.located = located.name, located
        self._manifest, self._device = Manifest.read(located.bundle), device
        self._classifier = Classifier.open(located, self._manifest, device) if self._manifest.head else None

    @classmethod
    def load(cls, model: str | Path, *, device: str = "auto") -> "Model":
        """As `whyword.load`."""
        chosen = devices.choose(device)  # A wrong device is refused before anything is downloaded.
        return cls(locate(model), chosen)

    @property
    def labels(self) -> list[str]:
        return list(self._manifest.labels)

    @property
    def classifier(self) -> Classifier:
        return self.head("classify")

    def head(self, kind: Head | None = None) -> Classifier:
        """The model's head, if it is of that kind. Any other is refused by name."""
        own = self._manifest.head
        if self._classifier is None or kind not in (None, own):
            name, fix = _HEADS[kind or "classify"]
            instead = f". They hold a {_HEADS[own][0]} head, for {_USES[own]}" if own else ""
            raise InvalidInput(
                f"the weights of {self.name} hold no {name} head; {fix}{instead}", code="missing_head", field="model"
            )
        return self._classifier

    def answers(self, request: ModelRequest) -> bool:
        return head_for(request) == self._manifest.head

    def save(self, folder: str | Path) -> None:
        """Write the model as a bundle that needs nothing else, with its calibrator."""
        require_empty(Path(folder))
        with replacing(Path(folder)) as partial:
            partial.mkdir()
            for file in filter(Path.is_file, self.located.bundle.iterdir()):
                shutil.copyfile(file, partial / file.name)
            if self._classifier and self._classifier.calibrator:
                self._classifier.calibrator.write(partial / CALIBRATOR)

    def info(self) -> ModelInfo:
        calibrator = self._classifier.calibrator if self._classifier else None
        return ModelInfo(
            name=self.name,
            labels=self.labels,
            multi_label=self._manifest.multi_label,
            window=self._manifest.window,
            methods=self._classifier.methods if self._classifier else [],
            device=self._device.name,
            fingerprint=self._manifest.fingerprint,
            calibrator=calibrator.digest if calibrator else None,
            verbs=_VERBS[self._manifest.head] if self._manifest.head else [],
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
        return PredictJob(self._for(request), request, timeout).run(self._runner(request)).predictions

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
        fields = {
            "question": question,
            "options": predict_items(options, "options"),
            "long_text": long_text,
            "model": model,
            "timeout": timeout,
        }
        request = parse(ChooseRequest, fields)
        return ChooseJob(self._for(request), request, timeout).run(self._runner(request))

    def probe(
        self,
        statements: Iterable[str],
        *,
        masking: Masking = "token",
        model: str | None = None,
        timeout: float | None = None,
    ) -> Probe:
        """Rank statements by their pseudo-log-likelihood under a masked language model."""
        fields = {
            "statements": predict_items(statements, "statements"),
            "masking": masking,
            "model": model,
            "timeout": timeout,
        }
        request = parse(ProbeRequest, fields)
        return ProbeJob(self._for(request), request, timeout).run(self._runner(request))

    def choose_many(self, questions: Iterable[tuple[str, Sequence[str]]]) -> Iterator[Choice]:
        """`choose` for each question and its options, lazily and in order. On a GPU they share model calls."""

        def prepare(question: tuple[str, Sequence[str]]) -> ChooseJob:
            text, options = question
            request = parse(ChooseRequest, {"question": text, "options": predict_items(options, "options")})
            return ChooseJob(self._for(request), request, None)

        return (job.run(runner) for job, runner in self._read_ahead(questions, prepare))

    def probe_many(self, probes: Iterable[Sequence[str]], *, masking: Masking = "token") -> Iterator[Probe]:
        """`probe` for each list of statements, lazily and in order. On a GPU they share model calls."""

        def prepare(statements: Sequence[str]) -> ProbeJob:
            request = parse(ProbeRequest, {"statements": predict_items(statements, "statements"), "masking": masking})
            return ProbeJob(self._for(request), request, None)

        return (job.run(runner) for job, runner in self._read_ahead(probes, prepare))

    def explain(self, text: str, **options: Unpack[ExplainOptions]) -> Explanation:
        """Why the model gives `text` its label. The options are the fields of `ExplainRequest`."""
        job = self._prepare({"text": text, **options})
        return job.run(self._runner(job.request))

    def explain_many(
        self, items: Iterable[str | Mapping[str, Any] | ExplainRequest], **options: Unpack[ExplainOptions]
    ) -> Iterator[Explanation | Failure]:
        """Explain texts or requests lazily and in order. A wrong one yields a `Failure`, and the rest go on.

        `options` are the items' defaults. The LRP passes of many items share model calls, and neighbours with one
        text, such as two annotators' rows, share their masked rows. On a GPU, predictions and `ig` share calls too.
        """
        engine = self.head("choice" if self._manifest.head == "choice" else "classify").backend
        remaining = iter(explain_items(items))
        last = None
        known: KnownLogits = {}
        while chunk := list(islice(remaining, self._device.read_ahead)):
            jobs = [self._try_prepare(ExplainRequest.fields(item, options)) for item in chunk]
            traced = [job for job in jobs if isinstance(job, ExplainJob) and job.is_one_pass]
            traces = trace_together(DirectRunner(engine), traced)
            others = [job for job in jobs if isinstance(job, ExplainJob) and job not in traces]
            # Each begins with its prediction. After that only `ig` has too few rows to fill a call.
            prepared = self._rehearse({job: 2 if job.request.method == "ig" else 1 for job in others})
            for job in jobs:
                if isinstance(job, Failure):
                    yield job
                    continue
                if job.text.passage != last or sum(map(len, known.values())) > MOST_SAMPLES:
                    last, known = job.text.passage, {}
                runner = prepared.backed_by(self._runner(job.request))
                try:
                    yield job.run(CachingRunner(runner, known), traces.get(job))
                except DeadlineExceeded as error:
                    yield Failure.of(error)

    def _read_ahead(self, items: Iterable[Any], prepare: Callable[[Any], _Job]) -> Iterator[tuple[_Job, Runner]]:
        """Each item's job, and its runner. A wrong item raises in its turn, after the jobs before it."""
        remaining = iter(items)
        while chunk := list(islice(remaining, self._device.read_ahead)):
            jobs: list[_Job] = []
            refusal = None
            try:
                for item in chunk:
                    jobs.append(prepare(item))
            except Error as error:
                refusal = error
            prepared = self._rehearse(dict.fromkeys(jobs, 1))
            for job in jobs:
                yield job, prepared.backed_by(DirectRunner(self.head().backend))
            if refusal:
                raise refusal

    def _rehearse(self, questions_by_job: Mapping[Job, int]) -> PreparedRunner:
        """On the CPU a job fills its own calls, and a rehearsal would only cost time."""
        if self._device.rows_ride_free and questions_by_job:
            return rehearse(self.head().backend, questions_by_job)
        return PreparedRunner(answers={})

    def _prepare(self, fields: Any) -> ExplainJob:
        request = parse(ExplainRequest, fields)
        return ExplainJob(self._for(request), request, request.timeout)

    def _try_prepare(self, fields: Any) -> ExplainJob | Failure:
        try:
            return self._prepare(fields)
        except Error as error:
            return Failure.of(error)

    def _for(self, request: ModelRequest) -> Classifier:
        if (name := request.model) not in (None, self.name):
            raise ModelNotFound(
                f"this is {self.name!r}, not {name!r}; load that one, or leave `model` out", field="model"
            )
        return self.head(head_for(request))

    def _runner(self, request: ModelRequest) -> DirectRunner:
        return DirectRunner(self.head().backend, request.timeout)

    def __repr__(self) -> str:
        can = f"labels {self.labels}" if self.labels else f"verbs {self.info().verbs}"
        return f"<whyword.Model {self.name!r} on {self._device.name}, {can}>"


def head_for(request: ModelRequest) -> Head:
    if isinstance(request, ProbeRequest):
        return "mask"
    return "classify" if isinstance(request, PredictRequest) or not request.options else "choice"
