"""Multiple choice with and without multilingual contrastive pre-training (Lin et al. 2021)."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from whyword.arrays import Floats
from whyword.data.corpora.questions import Question, read_questions
from whyword.data.journal import read_lines
from whyword.data.overwriting import CONTRASTIVE_TABLES, MCP_INSTANCES
from whyword.errors import InvalidInput
from whyword.evaluation import statistics
from whyword.evaluation.answers import hit
from whyword.views.grids import NONE, Grid, change, percent
from whyword.workflows.answering import evaluate, is_answered
from whyword_cli.options import require_apart
from whyword_training.experiments.bench import Bench
from whyword_training.experiments.recipes import Contrastive, Questions
from whyword_training.experiments.tables import markdown
from whyword_training.mcp import instances


def run(recipe: Contrastive, bench: Bench) -> dict[str, Grid]:
    """Every file is read before the first training starts."""
    from whyword_training.finetune import finetune_choice

    train, tests = _read(recipe.train, bench), {name: _read(test, bench) for name, test in recipe.test.items()}
    probes = read_questions(bench.paths(recipe.mcp.data), subset=recipe.mcp.subset)
    if any(question.answer is None for test in tests.values() for question in test):
        raise InvalidInput("a question has no answer; compare on a dev split", field="test")
    hits: dict[tuple[str, str, bool], list[list[float]]] = {}
    mcp_files = {seed: bench.folder / f"mcp-seed{seed}.jsonl" for seed in recipe.seeds}
    sections = recipe.mcp, recipe.train, *recipe.test.values()
    require_apart([*mcp_files.values()], [path for section in sections for path in bench.paths(section.data)])
    with bench.claimed({bench.tables_file: CONTRASTIVE_TABLES} | dict.fromkeys(mcp_files.values(), MCP_INSTANCES)):
        for (model, base), seed in product(bench.bases(recipe.models).items(), dict.fromkeys(recipe.seeds)):
            made, pretrained = mcp_files[seed], bench.trained(f"{model}-mcp-only-seed{seed}")
            MCP_INSTANCES.write(made, instances(probes, options=recipe.mcp.max_options or 8, seed=seed))
            settings = recipe.mcp.recipe(seed)
            finetune_choice(read_questions([made]), base=base, output=pretrained, recipe=settings, device=bench.device)
            for mcp in (False, True):
                name, start = f"{model}{'-mcp' * mcp}-seed{seed}", str(pretrained) if mcp else base
                settings = recipe.train.recipe(seed)
                finetune_choice(train, base=start, output=bench.trained(name), recipe=settings, device=bench.device)
                for test, found in _answer(name, tests, bench).items():
                    hits.setdefault((model, test, mcp), []).append(found)
    rows = [
        [model, test, *cells]
        for model, test, mcp in hits
        if not mcp
        for cells in _compared(tests[test], np.array(hits[model, test, False]), np.array(hits[model, test, True]))
    ]
    head = ["model", "test", "language", "questions", "without MCP", "with MCP", "difference, 95% interval"]
    grids = {"Accuracy in percent, as the mean over seeds": Grid(head, rows, 3)}
    CONTRASTIVE_TABLES.write(bench.tables_file, markdown(grids))
    return grids


def _read(section: Questions, bench: Bench) -> list[Question]:
    return read_questions(bench.paths(section.data), subset=section.subset, max_options=section.max_options)


def _answer(name: str, tests: dict[str, list[Question]], bench: Bench) -> dict[str, list[float]]:
    files = {test: bench.folder / "results" / f"{name}.{test}.jsonl" for test in tests}
    weights = bench.fingerprint(name)
    if left := [test for test in tests if not is_answered(tests[test], files[test], weights)]:
        with bench.exported(name) as model:
            for test in left:
                evaluate(tests[test], model, model.info(), predictions=files[test])
    return {
        test: [hit(question, line["scores"]) for question, (line, _) in zip(tests[test], read_lines(file), strict=True)]
        for test, file in files.items()
    }


def _compared(questions: Sequence[Question], without: Floats, with_mcp: Floats) -> list[list[str]]:
    """From [seeds, questions]. Translations are no separate evidence, so over all languages an id counts once."""

    def cells(name: str, groups: Sequence[list[int]]) -> list[str]:
        a, b = (np.array([hits[:, group].mean() for group in groups]) for hits in (without, with_mcp))
        found = statistics.paired(b, a)
        return [name, f"{len(groups):,}", percent(a.mean()), percent(b.mean()), change(*found[:3]) if found else NONE]

    languages: dict[str, list[list[int]]] = {}
    ids: dict[str, list[int]] = {}
    for index, question in enumerate(questions):
        languages.setdefault(question.language or "(none)", []).append([index])
        ids.setdefault(question.id, []).append(index)
    rows = [cells(language, groups) for language, groups in languages.items()]
    return [*rows, cells("all", [*ids.values()])] if rows[1:] else rows
