"""Multiple choice with and without multilingual contrastive pre-training, or MCP (Lin et al. 2021)."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product

import numpy as np

from whyword.data.clashes import require_apart
from whyword.data.corpora.questions import Question, read_questions
from whyword.data.journal import read_lines
from whyword.data.overwriting import CONTRASTIVE_TABLES, MCP_INSTANCES
from whyword.errors import InvalidInput
from whyword.evaluation import statistics
from whyword.evaluation.answers import hit
from whyword.views.grids import NONE, Grid, change, percent
from whyword.workflows.answering import answer_questions, is_answered
from whyword.workflows.models import ChosenModel
from whyword_training.experiments.folder import ExperimentFolder
from whyword_training.experiments.markdown import markdown
from whyword_training.experiments.recipes import ContrastiveExperiment, QuestionsSection
from whyword_training.mcp import instances

_DEFAULT_MCP_OPTIONS = 8
_TITLE = "Accuracy in percent, as the mean over seeds"
_HEAD = ["model", "test", "language", "questions", "without MCP", "with MCP", "difference, 95% interval"]


@dataclass(frozen=True)
class _Hits:
    """Of one base model on one test, [seeds, questions]."""

    without_mcp: list[list[float]] = field(default_factory=list)
    with_mcp: list[list[float]] = field(default_factory=list)


def run(experiment: ContrastiveExperiment, folder: ExperimentFolder) -> dict[str, Grid]:
    """The table by its title. Every file is read before the first training starts."""
    from whyword_training.finetune import finetune_choice

    training_set = _read(experiment.train, folder)
    tests = {name: _read(section, folder) for name, section in experiment.test.items()}
    probes = read_questions(folder.paths(experiment.mcp.data), subset=experiment.mcp.subset)
    for questions in tests.values():
        if any(question.answer is None for question in questions):
            raise InvalidInput("a question has no answer; compare on a dev split", field="test")

    instance_files = {seed: folder.path / f"mcp-seed{seed}.jsonl" for seed in experiment.seeds}
    sections = experiment.mcp, experiment.train, *experiment.test.values()
    require_apart(list(instance_files.values()), [path for section in sections for path in folder.paths(section.data)])
    outputs = {folder.tables_file: CONTRASTIVE_TABLES} | dict.fromkeys(instance_files.values(), MCP_INSTANCES)

    def pretrain(name: str, base: str, seed: int) -> str:
        option_count = experiment.mcp.max_options or _DEFAULT_MCP_OPTIONS
        MCP_INSTANCES.write(instance_files[seed], instances(probes, options=option_count, seed=seed))
        questions = read_questions([instance_files[seed]])
        recipe = experiment.mcp.recipe(seed)
        finetune_choice(questions, base=base, output=folder.trained(name), recipe=recipe, device=folder.device)
        return str(folder.trained(name))

    def train_and_test(name: str, base: str, seed: int) -> dict[str, list[float]]:
        recipe = experiment.train.recipe(seed)
        finetune_choice(training_set, base=base, output=folder.trained(name), recipe=recipe, device=folder.device)
        return _hits_by_test(name, tests, folder)

    with folder.claimed(outputs):
        bases = folder.bases(experiment.models)
        hits = {pair: _Hits() for pair in product(bases, tests)}
        for model, seed in product(bases, instance_files):
            pretrained = pretrain(f"{model}-mcp-only-seed{seed}", bases[model], seed)
            without_mcp = train_and_test(f"{model}-seed{seed}", bases[model], seed)
            with_mcp = train_and_test(f"{model}-mcp-seed{seed}", pretrained, seed)
            for test in tests:
                hits[model, test].without_mcp.append(without_mcp[test])
                hits[model, test].with_mcp.append(with_mcp[test])

    rows = []
    for model, test in hits:
        rows += [[model, test, *cells] for cells in _comparison(tests[test], hits[model, test])]
    tables = {_TITLE: Grid(_HEAD, rows, 3)}
    CONTRASTIVE_TABLES.write(folder.tables_file, markdown(tables))
    return tables


def _read(section: QuestionsSection, folder: ExperimentFolder) -> list[Question]:
    return read_questions(folder.paths(section.data), subset=section.subset, max_options=section.max_options)


def _hits_by_test(name: str, tests: dict[str, list[Question]], folder: ExperimentFolder) -> dict[str, list[float]]:
    files = {test: folder.results_file(name, test) for test in tests}
    fingerprint = folder.fingerprint(name)
    unanswered = [test for test in tests if not is_answered(tests[test], files[test], fingerprint)]
    if unanswered:
        with folder.exported(name) as model:
            for test in unanswered:
                answer_questions(tests[test], files[test], ChosenModel(model, model.info()))

    hits = {}
    for test, questions in tests.items():
        lines = read_lines(files[test])
        hits[test] = [hit(question, line["scores"]) for question, line in zip(questions, lines, strict=True)]
    return hits


def _comparison(questions: Sequence[Question], hits: _Hits) -> list[list[str]]:
    """A row for each language. Translations are no separate evidence, so over all languages an id counts once."""
    by_language: dict[str, list[list[int]]] = {}
    by_id: dict[str, list[int]] = {}
    for index, question in enumerate(questions):
        by_language.setdefault(question.language or "(none)", []).append([index])
        by_id.setdefault(question.id, []).append(index)
    rows = [[language, *_figures(groups, hits)] for language, groups in by_language.items()]
    if len(rows) > 1:
        rows.append(["all", *_figures(list(by_id.values()), hits)])
    return rows


def _figures(groups: Sequence[list[int]], hits: _Hits) -> list[str]:
    """Each group of questions counts once, by its mean over seeds."""
    hits_without = np.array(hits.without_mcp)
    hits_with = np.array(hits.with_mcp)
    without_mcp = np.array([hits_without[:, group].mean() for group in groups])
    with_mcp = np.array([hits_with[:, group].mean() for group in groups])
    gain = statistics.paired(with_mcp, without_mcp)
    difference = change(gain.mean, gain.low, gain.high) if gain else NONE
    return [f"{len(groups):,}", percent(without_mcp.mean()), percent(with_mcp.mean()), difference]
