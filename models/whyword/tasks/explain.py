"""The way of an explain request: words, a method's scores, importance, agreement."""

from collections.abc import Sequence

import numpy as np

from whyword.arrays import Floats
from whyword.backends.onnx.engine import Trace
from whyword.backends.onnx.runner import Runner
from whyword.errors import InvalidInput
from whyword.evaluation import agreement, faithfulness
from whyword.methods import load_method
from whyword.methods.masked import Attribution, MaskedText
from whyword.methods.normalise import normalise, ranks
from whyword.schema import ExplainRequest, Explanation, Faithfulness, Notice, Provenance, Settings, Word, quote_some
from whyword.tasks import cost
from whyword.tasks.choose import QuestionReading
from whyword.tasks.classifier import Classifier
from whyword.tasks.reading import Reading
from whyword.text.rationales import resolve
from whyword.version import __version__


class ExplainJob:
    """A request that has passed every check. It runs once. `cost` estimates the tokens that it will take."""

    def __init__(self, classifier: Classifier, request: ExplainRequest, timeout: float | None) -> None:
        _check_options(classifier, request)
        self.request, self._classifier = request, classifier
        self.reading = reading = (QuestionReading if request.options else Reading)(classifier, request)
        if request.label is not None and request.label not in reading.labels:
            raise InvalidInput(
                f"label: {classifier.name} has no {quote_some([request.label])}; "
                f"its labels are {quote_some(reading.labels, 30)}",
                code="unknown_label",
            )
        self._rationale = request.rationale and resolve(
            request.rationale, reading.passage, reading.units, unit=request.unit
        )
        self.cost = cost.estimate(reading, request, request.method, len(reading.players))
        if timeout is not None:
            cost.check(reading, request, timeout)
        calibrator = classifier.calibrator
        # A calibrator knows words, from the one method that it was fitted to. LRP's pass can be added to any.
        fits = calibrator and request.unit == "word" and calibrator.method in ("lrp", request.method)
        self._calibrator = calibrator if fits else None
        self.needs_trace = "lrp" in (request.method, self._calibrator and self._calibrator.method)

    def run(self, runner: Runner, traces: list[Trace] | None = None) -> Explanation:
        """`traces` are the text's from `trace_together`."""
        request, reading, labels = self.request, self.reading, self.reading.labels
        if self.needs_trace:
            traces = reading.adopt(traces) if traces else reading.trace(runner)
        prediction = self._classifier.prediction(reading.logits(runner, reading.whole)[0], labels, [])
        label = prediction.label if request.label is None else request.label
        text = reading.masked(runner, labels.index(label), traces)
        found = self._attribute(text)

        importance = self._importance(found.scores)
        agreed, undefined = None, list[Notice]()
        if self._rationale:
            draws = None if found.draws is None else self._importance(found.draws)
            agreed, undefined = agreement.measure(
                importance, self._rationale, rbo_p=request.rbo_p, top_k=request.top_k, draws=draws
            )
        faithful = self._faithfulness(text, importance) if request.faithfulness else None
        return Explanation(
            text=request.text,
            text_pair=request.text_pair,
            options=request.options,
            prediction=prediction,
            label=label,
            method=request.method,
            base_value=found.base_value,
            words=self._words(found, importance, traces[0] if traces else None),
            rationale=self._rationale,
            agreement=agreed,
            faithfulness=faithful,
            settings=Settings(
                **request.model_dump(include=set(Settings.model_fields) - {"settle"}), settle=request.settle or None
            ),
            warnings=[*reading.warnings, *found.warnings, *undefined],
            provenance=Provenance(
                model=self._classifier.name,
                fingerprint=self._classifier.manifest.fingerprint,
                version=__version__,
                device=self._classifier.engine.device.name,
                seed=request.seed,
                rows=reading.rows,
                tokens=reading.tokens,
                stopped=found.stopped,
            ),
        )

    def _attribute(self, text: MaskedText) -> Attribution:
        request = self.request
        stops = {}
        if request.method == "shapley":
            top_k = request.top_k if request.settle else None
            stops = {"tolerance": request.tolerance, "top_k": top_k, "absolute": request.importance == "absolute"}
        return load_method(request.method)(text, samples=request.samples, seed=request.seed, **stops)

    def _importance(self, scores: Floats) -> Floats:
        """[..., players] to [..., units], with -inf beyond the window."""
        spread = self.reading.spread(np.abs(scores) if self.request.importance == "absolute" else scores)
        return np.where(self.reading.in_window, spread, -np.inf)

    def _faithfulness(self, text: MaskedText, importance: Floats) -> Faithfulness:
        plays, rationale, marked = self.reading.plays, self._rationale, None
        if rationale and (indices := rationale.span or [index for tie in rationale.rank or [] for index in tie]):
            marked = np.isin(np.arange(len(plays)), indices)[plays]
        return faithfulness.measure(text, ranks(importance[plays]), top_k=self.request.top_k, marked=marked)

    def _words(self, found: Attribution, importance: Floats, trace: Trace | None) -> list[Word]:
        reading, seen = self.reading, self.reading.in_window
        by_player = {"score": found.scores} | ({} if found.errors is None else {"error": found.errors})
        if self._calibrator:
            own = trace if self._calibrator.method == "lrp" else None
            by_player |= self._calibrator.apply(reading.features(found.scores, own))
        columns = {name: reading.spread(values)[seen].tolist() for name, values in by_player.items()}
        columns |= {"normalised": normalise(importance[seen]).tolist(), "rank": ranks(importance[seen]).tolist()}
        scored = (dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True))
        unread = dict.fromkeys(columns)
        return [
            Word(text=unit.text(reading.passage), **unit._asdict(), **(next(scored) if inside else unread))
            for unit, inside in zip(reading.units, seen, strict=True)
        ]


def trace_together(runner: Runner, jobs: Sequence[ExplainJob]) -> dict[ExplainJob, list[Trace]]:
    """The jobs' passes through the LRP graph, in model calls that they share."""
    rows = [row for job in jobs for row in job.reading.whole]
    traces = iter(runner.traces(rows, [None] * len(rows)))
    return {job: [next(traces) for _ in job.reading.inputs] for job in jobs}


def _check_options(classifier: Classifier, request: ExplainRequest) -> None:
    if request.method not in classifier.methods:
        raise InvalidInput(
            f"method: {classifier.name} is a {classifier.manifest.architecture} model that runs as torch exported it, "
            f"and has no {request.method}; use {', '.join(classifier.methods)}",
            code="unsupported_method",
        )
    if request.options and request.text_pair is not None:
        raise InvalidInput("text_pair: each option is the question's second text; leave text_pair out")
    if request.method != "shapley" and (request.settle or request.tolerance is not None):
        field = "settle" if request.settle else "tolerance"
        raise InvalidInput(f"{field}: only shapley can stop early; set method to shapley, or leave {field} out")
