"""The way of an explain request: words, a method's scores, importance, agreement."""

from collections.abc import Iterator, Sequence

import numpy as np

from whyword.arrays import Floats
from whyword.backends.onnx.backend import Trace
from whyword.backends.runner import CachingRunner, Runner
from whyword.errors import InvalidInput
from whyword.evaluation import agreement, faithfulness
from whyword.evaluation.calibrator import Calibrator
from whyword.methods.masked import Attribution, MaskedText
from whyword.methods.normalise import normalise, ranks
from whyword.schema import ExplainRequest, Explanation, Faithfulness, Notice, Provenance, Settings, Word, quote_some
from whyword.tasks import explain_cost
from whyword.tasks.attribute import attribute
from whyword.tasks.classifier import Classifier
from whyword.tasks.explained_text import TextUnderExplanation
from whyword.tasks.plan import make_plan
from whyword.text.rationales import resolve
from whyword.version import __version__


class ExplainJob:
    """A request that has passed every check."""

    def __init__(self, classifier: Classifier, request: ExplainRequest, timeout: float | None) -> None:
        _check_options(classifier, request)
        self.request, self._classifier = request, classifier
        self.text = text = TextUnderExplanation(classifier, request)
        if request.label is not None and request.label not in text.labels:
            raise InvalidInput(
                f"{classifier.name} has no {quote_some([request.label])}; its labels are {quote_some(text.labels, 30)}",
                code="unknown_label",
                field="label",
            )
        self._rationale = request.rationale and resolve(request.rationale, text.passage, text.units, unit=request.unit)
        self._plan = make_plan(request, text)
        self._calibrator = self._fitting_calibrator()
        self.cost = explain_cost.estimate(text, request, self._plan)
        if timeout is not None:
            explain_cost.check(self.cost, text, request, self._plan, timeout)

    @property
    def is_one_pass(self) -> bool:
        """Whether it is `lrp` on one window, which costs about as little as a prediction."""
        return self._plan.method == "lrp" and len(self.text.windows) == 1

    def run(self, runner: Runner, traces: list[Trace] | None = None) -> Explanation:
        """`traces` are the text's from `trace_together`."""
        request, text = self.request, self.text
        exact = CachingRunner(runner, precision=self._plan.prediction_precision)
        rows = text.windowed.rows
        calibrator_needs_trace = self._calibrator is not None and self._calibrator.method == "lrp"
        if self._plan.method == "lrp" or calibrator_needs_trace:
            traces = traces or CachingRunner(runner).traces(rows, [None] * len(rows))
            exact.adopt(rows, traces)

        prediction = self._classifier.prediction(text.windowed.logits(exact), text.labels, [])
        label = prediction.label if request.label is None else request.label
        label_index = text.labels.index(label)
        of_the_method = self._method_runner(exact)
        attribution = attribute(text, of_the_method, label_index, self._plan, request)
        importance = self._importance(attribution.scores)

        agreed, undefined = None, list[Notice]()
        if self._rationale:
            draws = self._drawn_importances(attribution, runner)
            agreed, undefined = agreement.measure(
                importance, self._rationale, rbo_p=request.rbo_p, top_k=request.top_k, draws=draws
            )
        faithful = self._faithfulness(text.masked(exact, label_index), importance) if request.faithfulness else None
        chances = {}
        if self._calibrator:
            features = text.features(attribution.scores, traces if calibrator_needs_trace else None)
            chances = self._calibrator.apply(features)

        return Explanation(
            text=request.text,
            text_pair=request.text_pair,
            options=request.options,
            prediction=prediction,
            label=label,
            method=self._plan.method,
            base_value=attribution.base_value,
            words=self._words(attribution, importance, chances),
            rationale=self._rationale,
            agreement=agreed,
            faithfulness=faithful,
            settings=self._settings(),
            warnings=[*text.warnings(), *attribution.warnings, *self._precision_warnings(), *undefined],
            provenance=self._provenance({exact, of_the_method}, attribution),
        )

    def _method_runner(self, exact: CachingRunner) -> CachingRunner:
        """Whatever the method's precision, it gets the whole text's logits from `exact`, and so adds up to them."""
        engine, plan = self._classifier.backend, self._plan
        if engine.arithmetic(plan.graph, plan.precision) == engine.arithmetic(plan.graph, plan.prediction_precision):
            return exact
        rows = self.text.windowed.rows
        fast = exact.at(plan.precision)
        fast.assume(rows, exact.logits(rows))
        return fast

    def _precision_warnings(self) -> list[Notice]:
        """Only a request that names `fast` is told, since `auto` promises no arithmetic."""
        if self.request.precision != "fast":
            return []
        cause = self._classifier.backend.why_not_fast(self._plan.graph)
        return [Notice(code="not_fast", message=f"fast ran in float32, since {cause}")] if cause else []

    def _fitting_calibrator(self) -> Calibrator | None:
        """A calibrator knows words, from the one method that it was fitted to. LRP's pass can be added to any."""
        calibrator, request = self._classifier.calibrator, self.request
        if calibrator is None or request.unit != "word":
            return None
        if calibrator.method == "lrp":
            return calibrator
        default_plan = make_plan(request.model_copy(update={"scale": None}), self.text)
        same_scores = calibrator.method == request.method and self._plan.scale == default_plan.scale
        return calibrator if same_scores else None

    def _importance(self, scores: Floats) -> Floats:
        """[..., players] to [..., units], with NaN for a unit that was not read."""
        return self.text.spread(np.abs(scores) if self.request.importance == "absolute" else scores)

    def _drawn_importances(self, attribution: Attribution, runner: Runner) -> Iterator[Floats]:
        for draw in () if attribution.draws is None else attribution.draws:
            runner.checkpoint()
            yield self._importance(draw)

    def _faithfulness(self, masked: MaskedText, importance: Floats) -> Faithfulness:
        plays, rationale, marked = self.text.plays, self._rationale, None
        if rationale and (indices := rationale.span or [index for tie in rationale.rank or [] for index in tie]):
            marked = np.isin(np.arange(len(plays)), indices)[plays]
        return faithfulness.measure(masked, ranks(importance[plays]), top_k=self.request.top_k, marked=marked)

    def _words(self, attribution: Attribution, importance: Floats, chances: dict[str, Floats]) -> list[Word]:
        text, is_read = self.text, self.text.is_read
        by_player = {"score": attribution.scores, **chances}
        if attribution.errors is not None:
            by_player["error"] = attribution.errors
        columns = {name: text.spread(values)[is_read].tolist() for name, values in by_player.items()}
        columns["normalised"] = normalise(importance[is_read]).tolist()
        columns["rank"] = ranks(importance[is_read]).tolist()
        scored = (dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True))
        unread = dict.fromkeys(columns)
        return [
            Word(text=unit.text(text.passage), **unit._asdict(), **(next(scored) if was_read else unread))
            for unit, was_read in zip(text.units, is_read, strict=True)
        ]

    def _settings(self) -> Settings:
        request, windowed = self.request, self.text.windowed
        return Settings(
            unit=request.unit,
            importance=request.importance,
            samples=self._plan.samples,
            rbo_p=request.rbo_p,
            top_k=request.top_k,
            tolerance=request.tolerance,
            settle=request.settle or None,
            auto=request.method == "auto",
            scale=self._plan.scale,
            long_text=windowed.long_text if windowed.exceeds_window else None,
        )

    def _provenance(self, runners: set[CachingRunner], attribution: Attribution) -> Provenance:
        windows = len(self.text.windows)
        return Provenance(
            model=self._classifier.name,
            fingerprint=self._classifier.manifest.fingerprint,
            calibrator=self._calibrator.digest if self._calibrator else None,
            version=__version__,
            device=self._classifier.backend.device.name,
            precision=self._classifier.backend.arithmetic(self._plan.graph, self._plan.precision),
            seed=self.request.seed,
            rows=sum(runner.row_count for runner in runners),
            tokens=sum(runner.token_count for runner in runners),
            stopped=attribution.stopped,
            windows=windows if windows > 1 else None,
        )


def trace_together(runner: Runner, jobs: Sequence[ExplainJob]) -> dict[ExplainJob, list[Trace]]:
    """The jobs' passes through the LRP graph, in model calls that they share."""
    rows = [row for job in jobs for row in job.text.windowed.rows]
    traces = iter(CachingRunner(runner).traces(rows, [None] * len(rows)))
    return {job: [next(traces) for _ in job.text.windowed.rows] for job in jobs}


def _check_options(classifier: Classifier, request: ExplainRequest) -> None:
    if request.method not in ("auto", *classifier.methods):
        raise InvalidInput(
            f"{classifier.name} is a {classifier.manifest.architecture} model that runs as torch exported it, "
            f"and has no {request.method}; use auto, {', '.join(classifier.methods)}",
            code="unsupported_method",
            field="method",
        )
    if request.options and request.text_pair is not None:
        raise InvalidInput("each option is the question's second text; leave text_pair out", field="text_pair")
    if request.method not in ("auto", "shapley") and (request.settle or request.tolerance is not None):
        field = "settle" if request.settle else "tolerance"
        raise InvalidInput(f"only shapley can stop early; set method to shapley, or leave {field} out", field=field)
