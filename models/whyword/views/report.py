"""An audit as one HTML page that loads nothing, runs no script, and folds nothing away that print would lose."""

from collections.abc import Sequence
from typing import NamedTuple

from whyword.evaluation.audit import wording
from whyword.evaluation.audit.report import METRICS, Audit, Gate, Group, LanguageTest
from whyword.evaluation.audit.word_usage import FEWEST_TEXTS_OF_A_WORD
from whyword.views import glossary, grids, plots, report_texts
from whyword.views.document import render_page
from whyword.views.findings import findings
from whyword.views.gate_colour import gate_colour
from whyword.views.grids import Grid

_MOST_TEXTS = 900
"""How many coloured texts the page holds, which bounds its size."""
_GALLERIES_A_RUN = 2
_MOST_COMPARISONS = 30
_WORDS_A_LANGUAGE = 5


class _GateCard(NamedTuple):
    verdict: str
    colour: str
    """A class of the stylesheet. Without one, the verdict has the colour of a warning."""
    changes: Grid


class _Differences(NamedTuple):
    verdict: str
    comparisons: Grid
    note: str


class _RunCard(NamedTuple):
    """What `templates/report_run.html` shows."""

    name: str
    findings: list[str]
    caption: str
    plots: list[plots.IntervalPlot]
    figures: Grid
    has_agreement: bool
    annotators: Grid
    faithfulness: Grid
    explains_values: bool
    differences: _Differences | None
    translations: report_texts.Gallery | None
    unmarked_words: Grid
    unmarked_words_note: str
    wrong_reasons: report_texts.Gallery | None


def report(audit: Audit) -> str:
    """The whole page. An audit that was read from JSON holds no coloured texts, so its page shows none."""
    runs = list(grids.by_run(audit).values())
    texts_a_gallery = max(1, _MOST_TEXTS // len(runs) // _GALLERIES_A_RUN)
    return render_page(
        "report.html",
        "report.css",
        question=_question(audit),
        subject=_subject(audit),
        gate=_gate_card(audit.gate) if audit.gate else None,
        warnings=audit.warnings,
        scatters=[plots.scatter(audit.groups, correlation.metric) for correlation in audit.correlations],
        hues=plots.hues(audit.groups),
        correlations=grids.correlations(audit.correlations),
        seeds=grids.seeds(audit),
        runs=[_run_card(audit, groups, texts_a_gallery) for groups in runs],
        terms=glossary.terms(audit),
    )


def _question(audit: Audit) -> str:
    """The title, which asks only what the figures answer."""
    with_accuracy = {group.language for group in audit.groups if group.accuracy}
    with_agreement = {group.language for group in audit.groups if group.has_agreement}
    if with_accuracy and with_agreement:
        question = "Right for the right reasons"
    elif with_accuracy:
        question = "How often right"
    elif with_agreement:
        question = "The same reasons as people"
    else:
        return "An audit"
    languages = {group.language for group in audit.groups}
    measured_languages = with_agreement or with_accuracy
    covers_every_language = len(languages) > 1 and measured_languages == languages
    return f"{question}, in every language?" if covers_every_language else f"{question}?"


def _subject(audit: Audit) -> str:
    """As in "A whyword 0.3 audit of 2 runs, each of 750 explained texts. Languages: en, da." """
    run_sizes = [sum(group.count for group in groups) for groups in grids.by_run(audit).values()]
    texts = wording.counted(max(run_sizes), "explained text")
    if min(run_sizes) < max(run_sizes):
        texts = f"{min(run_sizes):,} to {texts}"
    if len(run_sizes) > 1:
        texts = f"{len(run_sizes)} runs, each of {texts}"
    subject = f"A whyword {audit.version} audit of {texts}."
    if any(group.language for group in audit.groups):
        languages = dict.fromkeys(map(grids.language, audit.groups))
        subject += f" Languages: {', '.join(languages)}."
    return subject


def _gate_card(gate: Gate) -> _GateCard:
    return _GateCard(gate.verdict, gate_colour(gate), grids.changes(gate))


def _run_card(audit: Audit, groups: Sequence[Group], texts_a_gallery: int) -> _RunCard:
    run = groups[0].run
    language_test = next((test for test in audit.language_tests if test.run == run), None)
    plot_of_each_metric = [plots.intervals(groups, metric) for metric in METRICS]
    return _RunCard(
        name=" · ".join(run),
        findings=findings(audit, groups),
        caption=f"Weights {groups[0].fingerprint}. {grids.caption(groups)}",
        plots=[plot for plot in plot_of_each_metric if plot],
        figures=grids.figures(groups, minor_intervals=True),
        has_agreement=any(group.has_agreement for group in groups),
        annotators=grids.annotators(groups),
        faithfulness=grids.faithfulness(groups),
        explains_values=groups[0].explains_values,
        differences=_differences(language_test) if language_test else None,
        translations=report_texts.translations(language_test, texts_a_gallery) if language_test else None,
        unmarked_words=grids.unmarked_words(groups, _WORDS_A_LANGUAGE),
        unmarked_words_note=_about_unmarked_words(groups),
        wrong_reasons=report_texts.wrong_reasons(groups, texts_a_gallery),
    )


def _differences(test: LanguageTest) -> _Differences | None:
    if not test.comparisons:
        return None
    note = ""
    if len(test.comparisons) > _MOST_COMPARISONS:
        note = f"These are the {_MOST_COMPARISONS} of {len(test.comparisons):,} tests with the lowest p."
    return _Differences(test.verdict, grids.comparisons(test, _MOST_COMPARISONS), note)


def _about_unmarked_words(groups: Sequence[Group]) -> str:
    """A language is cleared only if it has enough rationales for a word to stand out."""
    sentences = []
    if any(group.unmarked_words for group in groups):
        sentences.append("These are leads to follow up, and were not tested.")
    cleared_languages = []
    for group in groups:
        rationale_counts = [figure.count for figure in (group.roc_auc, group.rbo_ext) if figure]
        has_enough_rationales = max(rationale_counts, default=0) >= FEWEST_TEXTS_OF_A_WORD
        if has_enough_rationales and not group.unmarked_words:
            cleared_languages.append(wording.language_name(group.language))
    if cleared_languages:
        sentences.append(f"No word stands out in {wording.listed(cleared_languages, 'or')}.")
    return " ".join(sentences)
