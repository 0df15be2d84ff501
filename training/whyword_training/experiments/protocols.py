"""BASE, CROSS and MULTI (Jørgensen et al. 2022): train on one language or on all, and test on each."""

import logging
import random
from collections.abc import Sequence
from itertools import product
from pathlib import Path

from whyword.data.examples import Example, read_examples
from whyword.data.overwriting import AUDIT_FIGURES, AUDIT_PAGE, PROTOCOL_TABLES
from whyword.errors import InvalidInput
from whyword.evaluation.audit import audit
from whyword.schema import Failure, MethodName
from whyword.views.grids import Grid
from whyword.workflows.batches import BatchItems, finished, run_batch
from whyword_cli import batch
from whyword_cli.audit import write
from whyword_training.experiments import tables
from whyword_training.experiments.bench import Bench
from whyword_training.experiments.recipes import Protocols
from whyword_training.experiments.tables import MULTI, TrainedModel

log = logging.getLogger("whyword")


def run(recipe: Protocols, bench: Bench) -> dict[str, Grid]:
    """Every file is read before the first training starts."""
    from whyword_training.finetune import finetune

    sets = {language: _examples(recipe, bench.paths([path])[0]) for language, path in recipe.train.data.items()}
    if MULTI in sets or len({frozenset(example.label for example in each) for each in sets.values()}) > 1:
        raise InvalidInput(
            f"the sets must have the same labels, which `labels` can pick; and none is {MULTI}", field="train"
        )
    languages = list(sets) if {"base", "cross"}.intersection(recipe.protocols) else []
    if "multi" in recipe.protocols:
        sets[MULTI] = [example for each in sets.values() for example in each]
        languages.append(MULTI)
    tests = {
        (language, method): _items(recipe, bench, language, method)
        for language in languages
        for method in recipe.test.methods
    }

    runs = []
    page, figures = bench.folder / "audit.html", bench.folder / "audit.json"
    with bench.claimed({page: AUDIT_PAGE, figures: AUDIT_FIGURES, bench.tables_file: PROTOCOL_TABLES}):
        for (model, base), language, seed in product(
            bench.bases(recipe.models).items(), languages, dict.fromkeys(recipe.seeds)
        ):
            name = f"{model}-{language}-seed{seed}"
            files = {method: bench.folder / "results" / f"{name}.{method}.jsonl" for method in recipe.test.methods}
            runs.append(TrainedModel(name, model, language, files))
            finetune(
                sets[language],
                base=base,
                output=bench.trained(name),
                recipe=recipe.train.recipe(seed),
                device=bench.device,
            )
            weights = bench.fingerprint(name)
            if left := [method for method in files if not finished(tests[language, method], files[method], weights)]:
                with bench.exported(name) as loaded:
                    for method in left:
                        log.info("Explaining with %s and %s", name, method)
                        with batch.progress_bar() as progress:
                            run_batch(tests[language, method], files[method], loaded, loaded.info(), progress=progress)
        found = audit(file for each in runs for file in each.files.values())
        write(found, html=page, json=figures)
        grids = tables.of_protocols(found, runs, recipe.protocols)
        PROTOCOL_TABLES.write(bench.tables_file, tables.markdown(grids))
    for warning in found.warnings:
        log.warning("%s", warning.message)
    return grids


def _examples(recipe: Protocols, path: Path) -> Sequence[Example]:
    """The same sample for every seed, so that the seeds differ in training alone."""
    wanted = recipe.train.labels
    examples = [example for example in read_examples(path) if wanted is None or example.label in wanted]
    return (
        random.Random(0).sample(examples, most)
        if (most := recipe.train.examples) and most < len(examples)
        else examples
    )


def _items(recipe: Protocols, bench: Bench, trained_on: str, method: MethodName) -> BatchItems:
    test = recipe.test
    items = BatchItems(
        bench.paths([test.data])[0],
        joined=bench.paths([test.labels])[0] if test.labels else None,
        subset=test.subset,
        only=None if trained_on == MULTI or "cross" in recipe.protocols else trained_on,
        method=method,
        samples=test.samples,
        importance=test.importance,
    )
    if not any(item.tags["language"] and not isinstance(item.request, Failure) for item in items):
        raise InvalidInput(f"no good row of {test.data} has a language", field="test")
    return items
