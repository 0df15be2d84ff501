"""`calibrate`: from texts with rationales to a model's calibrator."""

import os
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

import numpy as np

from whyword.backends.graphs import Trace
from whyword.backends.runner import DirectRunner
from whyword.bundles import bundle, calibrators
from whyword.data import overwriting
from whyword.data.journal import progress_bar
from whyword.defaults import DEFAULT_MODEL
from whyword.errors import InvalidInput
from whyword.evaluation import agreement, calibration
from whyword.evaluation.calibrator import Calibrator
from whyword.methods.registry import all_methods
from whyword.model import Model
from whyword.schema import ExplainRequest, Explanation, Failure, ResolvedRationale, parse
from whyword.tasks.classifier import Classifier
from whyword.tasks.explain import ExplainJob
from whyword.tasks.explain_many import trace_together
from whyword.views.grids import Grid, percent
from whyword.views.plain_tables import tables_as_text
from whyword.workflows.batches.items import BatchItems
from whyword.workflows.batches.rows import BatchItem
from whyword.workflows.memory import Data, output_path_of
from whyword.workflows.models import ServiceClient, local_model, require_known_method
from whyword.workflows.reading import ReadingOptions

if TYPE_CHECKING:
    import pandas

_FEWEST_GROUPS = 2 * calibration.FOLDS
_TRACED_TOGETHER = 16
_ANY_LANGUAGE = "all"


@dataclass(frozen=True, repr=False)
class Calibration:
    """A calibrator, and how well it predicts people on texts that it has not seen."""

    calibrator: Calibrator
    method: str
    """Whose scores Platt scaling got."""
    measures: dict[str, calibration.Measures]
    """By language."""
    total: int
    """The number of texts."""
    path: Path | None
    """Where the calibrator was written, if it was."""

    def __iter__(self) -> Iterator[dict[str, Any]]:
        """Each language's measures, as fractions."""
        for language, measures in self.measures.items():
            figures = asdict(measures)
            platt = {f"platt: {scores}": accuracy for scores, accuracy in figures.pop("platt").items()}
            yield {"language": language, **figures, **platt}

    def to_dataframe(self) -> "pandas.DataFrame":
        """A row for each language."""
        import pandas

        return pandas.DataFrame(list(self))

    def tables(self) -> dict[str, Grid]:
        """The figures in percent, by title."""
        by_language = self.measures.values()
        platt_inputs = dict.fromkeys(name for measures in by_language for name in measures.platt)
        of_platt = {name: [measures.platt.get(name) for measures in by_language] for name in platt_inputs}
        of_calibrator = {
            "highlight, ROC AUC": [measures.roc_auc for measures in by_language],
            "highlight, word accuracy": [measures.accuracy for measures in by_language],
            "marking nothing, word accuracy": [measures.unmarked for measures in by_language],
            "keyword, RBO_EXT": [measures.rbo_ext for measures in by_language],
        }
        return {
            f"Platt on {self.method}: word accuracy, held-out fifth": self._grid(of_platt),
            "The calibrator, cross-validated": self._grid(of_calibrator),
        }

    def __repr__(self) -> str:
        return tables_as_text(self.tables())

    def _grid(self, figures: dict[str, list[float | None]]) -> Grid:
        rows = []
        for name, values in figures.items():
            known = [value for value in values if value is not None]
            rows.append([name, *map(percent, values), percent(fmean(known) if known else None)])
        return Grid(["", *self.measures, "mean"], rows)


@dataclass(frozen=True)
class _AnnotatedText:
    """A text with a rationale that is ready to be explained. `calibration.AnnotatedScores` describes the rest."""

    job: ExplainJob
    group: Hashable
    language: str
    gold: str | None


def calibrate(
    data: Data,
    output: str | os.PathLike[str] | None = None,
    *,
    model: str | os.PathLike[str] | Model | None = None,
    device: str = "auto",
    method: str | None = None,
    samples: int | None = None,
    seed: int = 0,
    install: bool = False,
    progress: bool = True,
    **options: Any,
) -> Calibration:
    """Learn which words people would mark and rank, from rows that each have a rationale.

    `output` is a folder for calibrator.json. With `install` that goes where the model finds it when it is next loaded
    or wrapped, and with neither nothing is written. `method` defaults to `lrp` where the model has it, and else to
    `auto`. `options` are those of `ReadingOptions`. Rows that share an id are never split between fitting and testing.
    """
    if isinstance(model, ServiceClient):
        raise InvalidInput("calibrating reads the model's inner workings; give its name or a Model", field="model")
    output = output_path_of(output)
    if install and output is not None:
        raise InvalidInput("give an output or install=True, but not both")
    items = BatchItems(data, samples=samples, seed=seed, **parse(ReadingOptions, options).selection())
    items.check_before_first_run()
    require_known_method(method, model)
    loaded = local_model(DEFAULT_MODEL if model is None else model, device)
    path = _calibrator_file(loaded, output) if install or output is not None else None

    classifier = loaded.classifier
    tracing_method = _tracing_method(classifier)
    method = method or tracing_method or "auto"
    texts = _annotated_texts(classifier, items, method)
    explained = []
    with progress_bar(len(texts), "text", show=progress) as bar:
        for sample in _samples(classifier, texts):
            explained.append(sample)
            bar.update()

    # The traces of the LRP graph serve every method. Without them, the calibrator serves the one that was run.
    calibrator = _fit(classifier, explained, tracing_method or method)
    measures = calibration.measure(explained, seed=seed)
    if path:
        calibrator.write(path)
    return Calibration(calibrator, method, measures, len(texts), path)


def _calibrator_file(model: Model, folder: str | os.PathLike[str] | None) -> Path:
    fingerprint = model.head().description.fingerprint
    file = calibrators.home(model.location, fingerprint) if folder is None else Path(folder, bundle.CALIBRATOR)
    overwriting.CALIBRATOR.require_room(file)
    if calibrators.is_of_another_model(file, model.location, fingerprint):
        raise InvalidInput(f"{file} belongs to another model; name another --output", code="output_exists")
    return file


def _tracing_method(classifier: Classifier) -> str | None:
    """The name of whyword's method that reads the LRP graph's traces, if the model can run it."""
    for name, method in all_methods().items():
        if method.gradients == "relevance" and classifier.can_run(method):
            return name
    return None


def _annotated_texts(classifier: Classifier, items: BatchItems, method: str) -> list[_AnnotatedText]:
    """Every row is checked before the first one runs."""
    if method != "auto" and method not in classifier.methods:
        raise InvalidInput(
            f"{classifier.name} has no {method}; use auto, {', '.join(classifier.methods)}",
            code="unsupported_method",
            field="method",
        )
    texts = []
    for item in items:
        try:
            texts.append(_annotated_text(classifier, item, method))
        except InvalidInput as error:
            raise InvalidInput(f"{item.place}: {error.message}", code=error.code) from None
    group_count = len({text.group for text in texts})
    if group_count < _FEWEST_GROUPS:
        raise InvalidInput(f"calibrating needs at least {_FEWEST_GROUPS} different texts, and there are {group_count}")
    return texts


def _annotated_text(classifier: Classifier, item: BatchItem[ExplainRequest], method: str) -> _AnnotatedText:
    if isinstance(item.request, Failure):
        raise InvalidInput(item.request.error.message, code=item.request.error.code)
    request = item.request.model_copy(update={"method": method, "label": None})
    if request.rationale is None or request.unit != "word" or request.options:
        raise InvalidInput("calibrating needs a rationale for every text, on the unit word and without options")
    tags = item.tags
    return _AnnotatedText(
        job=ExplainJob(classifier, request, None),
        group=request.text if tags["id"] is None else tags["id"],
        language=tags["language"] or _ANY_LANGUAGE,
        gold=None if tags["gold"] is None else str(tags["gold"]),
    )


def _samples(classifier: Classifier, texts: Sequence[_AnnotatedText]) -> Iterator[calibration.AnnotatedScores]:
    runner = DirectRunner(classifier.backend)
    for first in range(0, len(texts), _TRACED_TOGETHER):
        chunk = texts[first : first + _TRACED_TOGETHER]
        traces_by_job = trace_together(runner, [text.job for text in chunk]) if classifier.backend.has_gradients else {}
        for text in chunk:
            traces = traces_by_job.get(text.job)
            yield _sample(text, text.job.run(runner, traces), traces)


def _sample(text: _AnnotatedText, explanation: Explanation, traces: list[Trace] | None) -> calibration.AnnotatedScores:
    is_scored = text.job.text.plays
    scores = np.array([word.score for word in explanation.words], float)[is_scored]
    return calibration.AnnotatedScores(
        group=text.group,
        language=text.language,
        label=text.gold or explanation.label,
        scores=scores,
        features=text.job.text.features(scores, traces),
        rationale=agreement.among(explanation.rationale or ResolvedRationale(), np.flatnonzero(is_scored).tolist()),
    )


def _fit(classifier: Classifier, samples: Sequence[calibration.AnnotatedScores], method: str) -> Calibrator:
    highlight = calibration.fit(samples, "highlight")
    keyword = calibration.fit(samples, "keyword")
    if not highlight and not keyword:
        raise InvalidInput("the rationales mark every word or none, so there is nothing to learn")
    return Calibrator(
        fingerprint=classifier.description.fingerprint,
        method=method,
        texts=len(samples),
        highlight=highlight,
        keyword=keyword,
    )
