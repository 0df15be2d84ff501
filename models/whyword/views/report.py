"""An audit as one HTML page that loads nothing, runs no script, and folds nothing away that print would lose."""

from collections.abc import Sequence

from whyword.evaluation.audit import wording
from whyword.evaluation.audit.report import Audit, Group, LanguageTest
from whyword.evaluation.audit.word_usage import FEWEST_TEXTS_OF_A_WORD
from whyword.views import glossary, grids, plots, report_texts
from whyword.views.document import document, escape
from whyword.views.findings import findings
from whyword.views.markup import card, note, paragraph, section, table

_MOST_TEXTS = 900
"""How many coloured texts the page holds, which bounds its size."""
_MOST_COMPARISONS = 30
_WORDS_A_LANGUAGE = 5


def report(audit: Audit) -> str:
    runs, tests = grids.by_run(audit), {test.run: test for test in audit.language_tests}
    room = max(2, _MOST_TEXTS // len(runs))
    sections = [_run(index, groups, tests.get(run), room) for index, (run, groups) in enumerate(runs.items())]
    parts = _header(audit), _gate(audit), _findings(audit), _across(audit), *sections, _method(audit)
    return document(f'<div class="ww-report">{"".join(parts)}</div>', title="whyword audit", styles="report.css")


def _header(audit: Audit) -> str:
    sizes = [sum(group.count for group in groups) for groups in grids.by_run(audit).values()]
    subject = wording.counted(max(sizes), "explained text")
    if min(sizes) < max(sizes):
        subject = f"{min(sizes):,} to {subject}"
    if len(sizes) > 1:
        subject = f"{len(sizes)} runs, each of {subject}"
    caption = f"A whyword {audit.version} audit of {subject}."
    if any(group.language for group in audit.groups):
        caption += f" Languages: {', '.join(dict.fromkeys(map(grids.language, audit.groups)))}."
    return f"<header><h1>{_question(audit)}</h1>{note(caption)}</header>"


def _question(audit: Audit) -> str:
    """The one that the figures answer."""
    has_accuracy = any(group.accuracy for group in audit.groups)
    has_agreement = any(group.has_agreement for group in audit.groups)
    if not has_accuracy and not has_agreement:
        return "An audit"
    measured = [group for group in audit.groups if (group.has_agreement if has_agreement else group.accuracy)]
    languages = {group.language for group in audit.groups}
    covers_every_language = len(languages) > 1 and {group.language for group in measured} == languages
    if has_accuracy and has_agreement:
        question = "Right for the right reasons"
    else:
        question = "How often right" if has_accuracy else "The same reasons as people"
    return f"{question}, in every language?" if covers_every_language else f"{question}?"


def _findings(audit: Audit) -> str:
    entries = []
    for index, (run, groups) in enumerate(grids.by_run(audit).items()):
        said = "".join(map(paragraph, findings(audit, groups)))
        entries.append(f'<dt><a href="#run{index}">{escape(" · ".join(run))}</a></dt><dd>{said}</dd>')
    notices = (f'<div class="ww-notice">{escape(warning.message)}.</div>' for warning in audit.warnings)
    return card("Findings", *notices, f"<dl>{''.join(entries)}</dl>")


def _gate(audit: Audit) -> str:
    """Green only if every figure held. A pass on too few texts has the colour of a warning."""
    if not (gate := audit.gate):
        return ""
    is_undecided = any(change.too_few_texts for change in gate.changes)
    colour = "ww-failed" if not gate.passed else "" if is_undecided else "ww-passed"
    verdict = f'<div class="ww-notice {colour}">{escape(gate.verdict)}</div>'
    changes = table(grids.changes(gate))
    return card("Release gate", verdict, changes, changes and note("Percent, on the texts that both results have."))


def _across(audit: Audit) -> str:
    seeds = section("Means and deviations over seeds", table(grids.seeds(audit)))
    if not audit.correlations:
        return seeds and card("Across runs", seeds)
    scatters = "".join(plots.scatter(audit.groups, each.metric) for each in audit.correlations)
    return card(
        "Does agreement with people rise with accuracy?",
        f'<div><div class="ww-plots">{scatters}</div>{plots.scatter_legend(audit.groups)}</div>',
        table(grids.correlations(audit.correlations)),
        note("Each point is one language of one run. Where points share a model or texts, p runs low."),
        seeds,
    )


def _run(index: int, groups: Sequence[Group], test: LanguageTest | None, room: int) -> str:
    return card(
        " · ".join(groups[0].run),
        note(f"Weights {groups[0].fingerprint}. {grids.caption(groups)}"),
        _charts(groups),
        table(grids.figures(groups, minor_intervals=True)),
        _annotators(groups),
        section("Faithfulness: did the model use those words?", table(grids.faithfulness(groups))),
        section("Differences between languages", _differences(test) if test else ""),
        section("Translations side by side", report_texts.translations(test, room // 2) if test else ""),
        section("Words that the model leans on, and people do not mark", _unmarked_words(groups)),
        section("Right for the wrong reasons", report_texts.wrong_reasons(groups, room // 2)),
        anchor=f"run{index}",
    )


def _charts(groups: Sequence[Group]) -> str:
    accuracy = plots.intervals(groups, "accuracy")
    agreement = plots.intervals(groups, "roc_auc") + plots.intervals(groups, "rbo_ext")
    if not accuracy and not agreement:
        return ""
    return f'<div><div class="ww-plots">{accuracy}{agreement}</div>{plots.legend(with_baselines=bool(agreement))}</div>'


def _annotators(groups: Sequence[Group]) -> str:
    if any(group.annotators for group in groups):
        return table(grids.annotators(groups))
    if any(group.has_agreement for group in groups):
        return note("No text has the spans of two annotators, so how far people agree with each other is not known.")
    return ""


def _differences(test: LanguageTest) -> str:
    if not test.comparisons:
        return ""
    left_out = ""
    if len(test.comparisons) > _MOST_COMPARISONS:
        left_out = f"These are the {_MOST_COMPARISONS} of {len(test.comparisons):,} tests with the lowest p."
    return paragraph(test.verdict) + table(grids.comparisons(test, _MOST_COMPARISONS)) + note(left_out)


def _unmarked_words(groups: Sequence[Group]) -> str:
    """A language is cleared only if it has enough rationales for a word to stand out."""
    clear_languages = [
        wording.language_name(group.language)
        for group in groups
        if not group.unmarked_words
        and any(figure and figure.count >= FEWEST_TEXTS_OF_A_WORD for figure in (group.roc_auc, group.rbo_ext))
    ]
    words = table(grids.unmarked_words(groups, _WORDS_A_LANGUAGE))
    sentences = ["These are leads to follow up, and were not tested."] if words else []
    if clear_languages:
        sentences.append(f"No word stands out in {wording.listed(clear_languages, 'or')}.")
    return words + note(" ".join(sentences))


def _method(audit: Audit) -> str:
    terms = glossary.terms(audit)
    entries = "".join(f"<dt>{escape(term)}</dt><dd>{escape(meaning)}</dd>" for term, meaning in terms.items())
    return entries and card("How to read this", f"<dl>{entries}</dl>")
