"""BASE, CROSS and MULTI (Jørgensen et al. 2022): train on one language or on all, and test on each."""

import logging
import random
from collections.abc import Mapping
from itertools import chain, product
from pathlib import Path

from whyword.data.examples import Example, read_examples
from whyword.data.overwriting import AUDIT_FIGURES, AUDIT_PAGE, PROTOCOL_TABLES
from whyword.errors import InvalidInput
from whyword.methods.registry import find_method
from whyword.schema import Failure
from whyword.views.grids import Grid
from whyword.workflows.auditing import audit_to_files
from whyword.workflows.batches.items import BatchItems
from whyword.workflows.batches.run import is_finished
from whyword.workflows.explaining import explain_items
from whyword_training.experiments.folder import ExperimentFolder
from whyword_training.experiments.markdown import markdown
from whyword_training.experiments.protocol_tables import MULTI, TrainedModel, protocol_tables
from whyword_training.experiments.recipes import ClassifierTrainingSection, ProtocolExperiment

log = logging.getLogger("whyword")


def run(experiment: ProtocolExperiment, folder: ExperimentFolder) -> dict[str, Grid]:
    """The tables by title. Every file is read before the first training starts."""
    from whyword_training.finetune import finetune

    training_sets = _training_sets(experiment, folder)
    tests = {language: _tests_by_method(experiment, folder, language) for language in training_sets}
    page = folder.path / "audit.html"
    figures = folder.path / "audit.json"

    with folder.claimed({page: AUDIT_PAGE, figures: AUDIT_FIGURES, folder.tables_file: PROTOCOL_TABLES}):
        bases = folder.bases(experiment.models)
        trained_models = []
        for model, language, seed in product(bases, training_sets, dict.fromkeys(experiment.seeds)):
            name = f"{model}-{language}-seed{seed}"
            finetune(
                training_sets[language],
                base=bases[model],
                output=folder.trained(name),
                recipe=experiment.train.recipe(seed),
                device=folder.device,
            )
            result_files = _explain(name, tests[language], folder)
            trained_models.append(TrainedModel(name, model, language, result_files))

        all_results = [file for trained in trained_models for file in trained.files.values()]
        audit = audit_to_files(all_results, html=page, json=figures)
        tables = protocol_tables(audit, trained_models, experiment.protocols)
        PROTOCOL_TABLES.write(folder.tables_file, markdown(tables))
    for warning in audit.warnings:
        log.warning("%s", warning.message)
    return tables


def _training_sets(experiment: ProtocolExperiment, folder: ExperimentFolder) -> dict[str, list[Example]]:
    """Those that the protocols need, by language. `MULTI` has all languages together."""
    section = experiment.train
    by_language = {language: _examples(section, folder.first_path(path)) for language, path in section.data.items()}
    label_sets = {frozenset(example.label for example in examples) for examples in by_language.values()}
    if MULTI in by_language or len(label_sets) > 1:
        raise InvalidInput(
            f"the sets must have the same labels, which `labels` can pick; and none is {MULTI}", field="train"
        )
    training_sets = {}
    if "base" in experiment.protocols or "cross" in experiment.protocols:
        training_sets.update(by_language)
    if "multi" in experiment.protocols:
        training_sets[MULTI] = list(chain.from_iterable(by_language.values()))
    return training_sets


def _examples(section: ClassifierTrainingSection, path: Path) -> list[Example]:
    """The same sample for every seed, so that the seeds differ in training alone."""
    examples = read_examples(path)
    if section.labels is not None:
        examples = [example for example in examples if example.label in section.labels]
    if section.examples and section.examples < len(examples):
        return random.Random(0).sample(examples, section.examples)
    return examples


def _tests_by_method(experiment: ProtocolExperiment, folder: ExperimentFolder, language: str) -> dict[str, BatchItems]:
    """What the models that are trained on that language explain."""
    section = experiment.test
    is_tested_on_all = language == MULTI or "cross" in experiment.protocols
    tests = {}
    for method in section.methods:
        if method != "auto":
            find_method(method)
        items = BatchItems(
            folder.first_path(section.data),
            joined=folder.first_path(section.labels) if section.labels else None,
            subset=section.subset,
            only=None if is_tested_on_all else language,
            method=method,
            samples=section.samples,
            importance=section.importance,
        )
        if not any(item.tags["language"] and not isinstance(item.request, Failure) for item in items):
            raise InvalidInput(f"no good row of {section.data} has a language", field="test")
        tests[method] = items
    return tests


def _explain(name: str, tests: Mapping[str, BatchItems], folder: ExperimentFolder) -> dict[str, Path]:
    """The trained model's result file for each method. It is exported only if one of them is unfinished."""
    files = {method: folder.results_file(name, method) for method in tests}
    fingerprint = folder.fingerprint(name)
    unfinished = [method for method in tests if not is_finished(tests[method], files[method], fingerprint)]
    if unfinished:
        with folder.exported(name) as model:
            for method in unfinished:
                log.info("Explaining with %s and %s", name, method)
                explain_items(tests[method], files[method], model.explain_many, model.info())
    return files
