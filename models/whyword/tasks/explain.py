"""The way of an explain request: words, a method's scores, importance, agreement."""

from collections.abc import Iterator

import numpy as np

from whyword.arrays import Floats
from whyword.backends.graphs import Trace
from whyword.backends.runner import CachingRunner, Runner
from whyword.errors import InvalidInput
from whyword.evaluation import agreement, faithfulness
from whyword.evaluation.calibrator import Calibrator
from whyword.methods.masked import Attribution, MaskedText
from whyword.methods.normalise import normalise, ranks
from whyword.methods.registry import all_methods, find_method
from whyword.schema import (
    Agreement,
    ExplainRequest,
    Explanation,
    Faithfulness,
    Notice,
    Provenance,
    Scale,
    Settings,
    Word,
    quote_some,
)
from whyword.schema.replies import RESULT_FORMAT
from whyword.tasks import explain_cost
from whyword.tasks.attribute import attribute
from whyword.tasks.classifier import Classifier
from whyword.tasks.counterfactual import CounterfactualFinder
from whyword.tasks.explained_text import TextUnderExplanation
from whyword.tasks.job import Job
from whyword.tasks.plan import make_plan
from whyword.text.rationales import resolve
from whyword.version import __version__


class ExplainJob(Job[Explanation]):
    """One text to explain."""

    def __init__(self, classifier: Classifier, request: ExplainRequest, timeout: float | None) -> None:
        _check_options(classifier, request)
        text = TextUnderExplanation(classifier, request)
        _check_label(request.label, text)
        self.request = request
        self.text = text
        self._classifier = classifier
        self._plan = make_plan(request, text)
        if not self._plan.by_sentence:
            text.require_few_units()
        self._rationale = request.rationale and resolve(request.rationale, text.passage, text.units, unit=request.unit)
        self._calibrator = self._fitting_calibrator()

        self.cost = explain_cost.estimate(text, request, self._plan)
        if timeout is not None:
            explain_cost.check(self.cost, text, request, self._plan, timeout)
        self.has_optional_work = request.counterfactual
        self.is_urgent = self.is_one_pass and not request.counterfactual
        # It begins with its prediction. After that, only the gradients to the gates are too few rows to fill a call.
        self.small_questions = 2 if self._plan.graph == "ig" else 1

    @property
    def is_one_pass(self) -> bool:
        """Whether it needs only one window's trace, which costs about as little as a prediction."""
        return self._plan.reads_traces and len(self.text.windows) == 1

    def run(self, runner: Runner, traces: list[Trace] | None = None) -> Explanation:
        """`traces` are the text's from `explain_many.trace_together`."""
        request, text = self.request, self.text
        exact_runner = CachingRunner(runner, precision=self._plan.prediction_precision)
        calibrator_reads_traces = self._calibrator is not None and self._calibrator.reads_traces
        if self._plan.reads_traces or calibrator_reads_traces:
            rows = text.windowed.rows
            traces = traces or CachingRunner(runner).traces(rows, [None] * len(rows))
            exact_runner.adopt(rows, traces)

        logits = text.windowed.logits(exact_runner)
        prediction = self._classifier.prediction(logits, text.labels, [], target=request.label)
        label = prediction.label if request.label is None else request.label
        label_index = text.labels.index(label)

        method_runner = self._method_runner(exact_runner)
        finder = CounterfactualFinder(text, request, label_index, logits) if request.counterfactual else None
        listener = finder.take_hints if finder else None
        attribution = attribute(text, method_runner, label_index, self._plan, request, listener)
        importance = self._importance(attribution.scores)
        agreed, agreement_warnings = self._agreement(attribution, importance, runner)
        faithful = None
        if request.faithfulness:
            erasure_scale: Scale = "value" if self._plan.scale == "value" else "probability"
            faithful = self._faithfulness(text.masked(exact_runner, label_index, erasure_scale), importance)
        chances = {}
        if self._calibrator:
            features = text.features(attribution.scores, traces if calibrator_reads_traces else None)
            chances = self._calibrator.apply(features)
        words = self._words(attribution, importance, chances)
        warnings = [*text.warnings(), *attribution.warnings, *self._precision_warnings(), *agreement_warnings]

        runners = {exact_runner, method_runner}
        counterfactual = None
        if finder:  # It comes last, since it may take all the time that is left.
            search_runner = self._search_runner(exact_runner)
            runners.add(search_runner)
            counterfactual, search_warnings = finder.find(search_runner, attribution.scores)
            warnings += search_warnings

        return Explanation(
            text=request.text,
            text_pair=request.text_pair,
            options=request.options,
            prediction=prediction,
            label=label,
            method=self._plan.name,
            caption=self._plan.caption,
            base_value=attribution.base_value,
            words=words,
            rationale=self._rationale,
            agreement=agreed,
            faithfulness=faithful,
            counterfactual=counterfactual,
            settings=self._settings(),
            warnings=warnings,
            provenance=self._provenance(runners, attribution),
        )

    def _method_runner(self, exact_runner: CachingRunner) -> CachingRunner:
        """Whatever the method's precision, it gets the whole text's exact logits, and so adds up to them."""
        backend, plan = self._classifier.backend, self._plan
        if backend.arithmetic(plan.graph, plan.precision) == backend.arithmetic(plan.graph, plan.prediction_precision):
            return exact_runner
        rows = self.text.windowed.rows
        fast_runner = exact_runner.at(plan.precision)
        fast_runner.assume(rows, exact_runner.logits(rows))
        return fast_runner

    def _search_runner(self, exact_runner: CachingRunner) -> CachingRunner:
        """It gives the logits that `predict` gives, and knows those that the method has run in that arithmetic."""
        backend, precision = self._classifier.backend, self._plan.prediction_precision
        is_as_predict = backend.arithmetic("forward", precision) == backend.arithmetic("forward", None)
        exact_runner.forget_traced_logits()
        return exact_runner.for_optional_work().at(precision if is_as_predict else None)

    def _precision_warnings(self) -> list[Notice]:
        """Only a request that names `fast` is told, since `auto` promises no arithmetic."""
        if self.request.precision != "fast":
            return []
        message = self._classifier.backend.why_not_fast(self._plan.graph)
        return [Notice(code="not_fast", message=message)] if message else []

    def _fitting_calibrator(self) -> Calibrator | None:
        """A calibrator knows words, from the one method that it was fitted to. LRP's pass can be added to any."""
        calibrator, request = self._classifier.calibrator, self.request
        if calibrator is None or request.unit != "word":
            return None
        if calibrator.reads_traces:
            return calibrator
        default_plan = make_plan(request.model_copy(update={"scale": None}), self.text)
        fitted_scale = "probability" if calibrator.format == 1 else default_plan.scale
        has_same_scores = calibrator.method == request.method and self._plan.scale == fitted_scale
        return calibrator if has_same_scores else None

    def _importance(self, scores: Floats) -> Floats:
        """[..., players] to [..., units], with NaN for a unit that was not read."""
        return self.text.spread(np.abs(scores) if self.request.importance == "absolute" else scores)

    def _agreement(
        self, attribution: Attribution, importance: Floats, runner: Runner
    ) -> tuple[Agreement | None, list[Notice]]:
        if not self._rationale:
            return None, []
        draws = self._drawn_importances(attribution, runner)
        request = self.request
        return agreement.measure(importance, self._rationale, rbo_p=request.rbo_p, top_k=request.top_k, draws=draws)

    def _drawn_importances(self, attribution: Attribution, runner: Runner) -> Iterator[Floats]:
        if attribution.draws is None:
            return
        for draw in attribution.draws:
            runner.checkpoint()
            yield self._importance(draw)

    def _faithfulness(self, masked: MaskedText, importance: Floats) -> Faithfulness:
        plays = self.text.plays
        persons_units = self._persons_units()
        is_marked = np.isin(np.flatnonzero(plays), persons_units) if persons_units else None
        return faithfulness.measure(masked, ranks(importance[plays]), top_k=self.request.top_k, marked=is_marked)

    def _persons_units(self) -> list[int]:
        """Those that the rationale marks, or else those that it ranks."""
        if not self._rationale:
            return []
        return self._rationale.span or self._rationale.ranked_words()

    def _words(self, attribution: Attribution, importance: Floats, chances: dict[str, Floats]) -> list[Word]:
        text, is_read = self.text, self.text.is_read
        by_player = {"score": attribution.scores, **chances}
        if attribution.errors is not None:
            by_player["error"] = attribution.errors
        columns = {name: text.spread(values)[is_read].tolist() for name, values in by_player.items()}
        columns["normalised"] = normalise(importance[is_read]).tolist()
        columns["rank"] = ranks(importance[is_read]).tolist()

        values_of_read_units = zip(*columns.values(), strict=True)
        no_values = [None] * len(columns)
        words = []
        for unit, was_read in zip(text.units, is_read, strict=True):
            values = next(values_of_read_units) if was_read else no_values
            figures = dict(zip(columns, values, strict=True))
            words.append(Word(text=unit.text(text.passage), **unit._asdict(), **figures))
        return words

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
            counterfactual=request.counterfactual or None,
            auto=request.method == "auto",
            scale=self._plan.scale,
            long_text=windowed.long_text if windowed.exceeds_window else None,
        )

    def _provenance(self, runners: set[CachingRunner], attribution: Attribution) -> Provenance:
        windows = len(self.text.windows)
        return Provenance(
            model=self._classifier.name,
            fingerprint=self._classifier.fingerprint,
            calibrator=self._calibrator.digest if self._calibrator else None,
            version=__version__,
            format=RESULT_FORMAT,
            device=self._classifier.description.device,
            precision=self._classifier.backend.arithmetic(self._plan.graph, self._plan.precision),
            seed=self.request.seed,
            rows=sum(runner.row_count for runner in runners),
            tokens=sum(runner.token_count for runner in runners),
            stopped=attribution.stopped,
            windows=windows if windows > 1 else None,
        )


JOB = ExplainJob


def _check_options(classifier: Classifier, request: ExplainRequest) -> None:
    if request.options and request.text_pair is not None:
        raise InvalidInput("each option is the question's second text; leave text_pair out", field="text_pair")
    _check_scale(classifier, request.scale)
    if request.counterfactual and classifier.description.is_regression:
        cause = f"{classifier.name} is a regression model, and has no label to change; leave counterfactual out"
        raise InvalidInput(cause, field="counterfactual")
    if request.method == "auto":
        return
    method = find_method(request.method)
    if not classifier.can_run(method):
        raise InvalidInput(
            f"{classifier.name} has no {request.method}, which needs gradients: only the architectures that whyword's "
            f"own engine knows have those; use auto, {', '.join(classifier.methods)}",
            code="unsupported_method",
            field="method",
        )
    for field in ("settle", "tolerance"):
        if getattr(request, field) and field not in method.options:
            able = " or ".join(name for name, other in all_methods().items() if field in other.options)
            raise InvalidInput(f"only {able} can stop early; set method to {able}, or leave {field} out", field=field)


def _check_scale(classifier: Classifier, scale: Scale | None) -> None:
    if scale == "value" and not classifier.description.has_values:
        cause = f"{classifier.name} is no regression model or reranker, and has no value; use logit or probability"
        raise InvalidInput(cause, field="scale")
    if scale == "probability" and classifier.description.is_regression:
        cause = f"{classifier.name} is a regression model, and has no probability; leave scale out"
        raise InvalidInput(cause, field="scale")


def _check_label(label: str | None, text: TextUnderExplanation) -> None:
    if label is not None and label not in text.labels:
        raise InvalidInput(
            f"{text.classifier.name} has no {quote_some([label])}; its labels are {quote_some(text.labels, 30)}",
            code="unknown_label",
            field="label",
        )
