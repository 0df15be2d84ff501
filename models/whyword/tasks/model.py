"""The library's front door."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, Unpack

from whyword.errors import DeadlineExceeded, Error, InvalidInput, ModelNotFound
from whyword.runtime import devices
from whyword.runtime.bundle import Manifest
from whyword.runtime.runner import DirectRunner
from whyword.runtime.store import Exporter, Located, locate
from whyword.schema import (
    ExplainOptions,
    ExplainRequest,
    Explanation,
    Failure,
    ModelInfo,
    Prediction,
    PredictRequest,
    parse,
)
from whyword.tasks.classifier import Classifier
from whyword.tasks.explain import ExplainJob
from whyword.tasks.predict import PredictJob

_READ_AHEAD = 64


class Model:
    """A model that is ready to run. Threads may share it."""

    def __init__(self, located: Located, device: devices.Device) -> None:
        self.name, self.located = located.name, located
        self._manifest, self._device = Manifest.read(located.bundle), device
        self._classifier = Classifier.open(located, self._manifest, device) if self._manifest.labels else None

    @classmethod
    def load(cls, model: str | Path, *, device: str = "auto", exporter: Exporter | None = None) -> "Model":
        """As `whyword.load`. `exporter` takes over for an architecture that needs torch."""
        chosen = devices.choose(device)  # A wrong device is refused before anything is downloaded.
        return cls(locate(model, exporter=exporter), chosen)

    @property
    def labels(self) -> list[str]:
        return list(self._manifest.labels)

    @property
    def classifier(self) -> Classifier:
        if self._classifier is None:
            raise InvalidInput(
                f"model: the weights of {self.name} hold no classification head; fine-tune it with `whyword train`",
                code="missing_head",
            )
        return self._classifier

    def info(self) -> ModelInfo:
        return ModelInfo(
            name=self.name,
            labels=self.labels,
            multi_label=self._manifest.multi_label,
            window=self._manifest.window,
            methods=self._classifier.methods if self._classifier else [],
            device=self._device.name,
            fingerprint=self._manifest.fingerprint,
        )

    def predict(
        self, texts: str | Iterable[str | Sequence[str]], *, model: str | None = None, timeout: float | None = None
    ) -> list[Prediction]:
        """One prediction a text. An item that is a list of two texts is a pair."""
        request = parse(PredictRequest, {"texts": [texts] if isinstance(texts, str) else texts, "timeout": timeout})
        classifier = self._named(model)
        return (
            PredictJob(classifier, request, request.timeout)
            .run(DirectRunner(classifier.engine, request.timeout))
            .predictions
        )

    def explain(self, text: str, **options: Unpack[ExplainOptions]) -> Explanation:
        """Why the model gives `text` its label. The options are the fields of `ExplainRequest`."""
        job = self._prepare({"text": text, **options})
        return job.run(DirectRunner(self.classifier.engine, job.request.timeout))

    def explain_many(
        self, items: Iterable[str | Mapping[str, Any] | ExplainRequest], **options: Unpack[ExplainOptions]
    ) -> Iterator[Explanation | Failure]:
        """Explain texts or requests lazily and in order. A wrong one yields a `Failure`, and the rest go on.

        `options` are the items' defaults. The LRP passes of many items share model calls.
        """
        engine, remaining = self.classifier.engine, iter(items)
        while chunk := list(islice(remaining, _READ_AHEAD)):
            jobs = [self._try_prepare(ExplainRequest.fields(item, options)) for item in chunk]
            traced = [job for job in jobs if isinstance(job, ExplainJob) and job.request.method == "lrp"]
            rows = [job.reading.encoded.row for job in traced]
            traces = dict(zip(traced, DirectRunner(engine).traces(rows, [None] * len(rows)), strict=True))
            for job in jobs:
                if isinstance(job, Failure):
                    yield job
                    continue
                try:
                    yield job.run(DirectRunner(engine, job.request.timeout), traces.get(job))
                except DeadlineExceeded as error:
                    yield Failure.of(error)

    def _prepare(self, fields: Any) -> ExplainJob:
        request = parse(ExplainRequest, fields)
        return ExplainJob(self._named(request.model), request, request.timeout)

    def _try_prepare(self, fields: Any) -> ExplainJob | Failure:
        try:
            return self._prepare(fields)
        except Error as error:
            return Failure.of(error)

    def _named(self, name: str | None) -> Classifier:
        if name not in (None, self.name):
            raise ModelNotFound(f"model: this is {self.name!r}, not {name!r}; load that one, or leave `model` out")
        return self.classifier

    def __repr__(self) -> str:
        return f"<whyword.Model {self.name!r} on {self._device.name}, labels {self.labels}>"
