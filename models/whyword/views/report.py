"""An audit as one HTML page that loads nothing and runs no script."""

import re
from collections.abc import Iterable, Sequence

from whyword.evaluation.audit.examples import CONFIDENT
from whyword.evaluation.audit.report import Agreements, Audit, Group, LanguageTest
from whyword.evaluation.audit.results import Result
from whyword.evaluation.statistics import RESAMPLES
from whyword.schema import ResolvedRationale
from whyword.views import grids, plots
from whyword.views.card import coloured_text
from whyword.views.document import document, escape

_MOST_TEXTS = 900
"""How many coloured texts the page holds, which bounds its size."""
_MOST_WORDS, _MOST_CHARACTERS = 120, 2000
_MOST_COMPARISONS = 30
_WORDS_A_LANGUAGE = 5
_KEY = (
    '<div class="ww-legend ww-note"><span class="ww-word ww-for">for the explained label</span> '
    '<span class="ww-word ww-against">against it</span> <span class="ww-word ww-marked">a person marked it</span> '
    '<span class="ww-word" data-rank="1">and ranked it</span></div>'
)


def report(audit: Audit) -> str:
    runs, tests = grids.by_run(audit), {test.run: test for test in audit.language_tests}
    room = max(2, _MOST_TEXTS // len(runs))
    sections = [_run(index, groups, tests.get(run), room) for index, (run, groups) in enumerate(runs.items())]
    parts = _summary(audit, runs, tests), _gate(audit), _across(audit), *sections, _method(audit)
    return document(f'<div class="ww-report">{"".join(parts)}</div>', title="whyword audit", styles="report.css")


def _summary(audit: Audit, runs: dict[tuple[str, str], list[Group]], tests: dict[tuple[str, str], LanguageTest]) -> str:
    findings = []
    for index, (run, groups) in enumerate(runs.items()):
        said = escape(tests[run].verdict if run in tests else "") + _note(_against_baselines(groups))
        findings.append(f'<dt><a href="#run{index}">{escape(" · ".join(run))}</a></dt><dd>{said}</dd>')
    notices = "".join(f'<div class="ww-notice">{escape(warning.message)}.</div>' for warning in audit.warnings)
    languages = ", ".join(dict.fromkeys(map(grids.language, audit.groups)))
    texts = sum(group.count for group in audit.groups)
    return (
        "<header><h1>Right for the right reasons, in every language?</h1>"
        f'<p class="ww-note">A whyword audit of {texts:,} explained texts. Languages: {escape(languages)}.</p></header>'
        + _card("Findings", f"<dl>{''.join(findings)}</dl>", notices)
    )


def _against_baselines(groups: Sequence[Group]) -> str:
    """By whether the intervals overlap, which is stricter than a paired test."""
    said = []
    for metric, name in (("roc_auc", "ROC AUC"), ("rbo_ext", "RBO_EXT")):
        if not (own := [group for group in groups if getattr(group, metric)]):
            continue
        clear = {
            baseline: [
                grids.language(group)
                for group in own
                if getattr(group, metric).low > getattr(getattr(group.baselines, baseline), metric).high
            ]
            for baseline in ("random", "word_length")
        }
        where = [
            "in no language"
            if not found
            else "in every language"
            if len(found) == len(own)
            else f"in {', '.join(found)}"
            for found in clear.values()
        ]
        said.append(f"{name} is clearly above random {where[0]}, and above word length {where[1]}.")
    return " ".join(said) or "No text has a rationale, so there is no agreement to measure."


def _gate(audit: Audit) -> str:
    if not (gate := audit.gate):
        return ""
    notice = f'<div class="ww-notice {"ww-passed" if gate.passed else "ww-failed"}">{escape(grids.outcome(gate))}</div>'
    return _card("Release gate", notice, _table(grids.changes(gate)))


def _across(audit: Audit) -> str:
    scatters = "".join(plots.scatter(audit.groups, each.metric) for each in audit.correlations)
    plotted = f'<div><div class="ww-plots">{scatters}</div>{plots.scatter_legend(audit.groups)}</div>'
    note = _note(
        "Each point is one language of one run. Points share models, so p runs low. Methods and texts may differ too."
    )
    parts = [plotted, _table(grids.correlations(audit.correlations)), note] if scatters else []
    parts += _section("Means and deviations over seeds", _table(grids.seeds(audit)))
    return (
        _card("Do the more accurate runs agree more with people?" if scatters else "Across runs", *parts)
        if parts
        else ""
    )


def _run(index: int, groups: Sequence[Group], test: LanguageTest | None, room: int) -> str:
    first, metrics = groups[0], list(Agreements.model_fields)
    charts = "".join(plots.intervals(groups, metric) for metric in ("accuracy", "roc_auc", "rbo_ext"))
    alone = _note("No text has two annotators, so how far people agree with each other is not known.")
    parts = [
        _note(f"Weights {first.fingerprint}. Percent, with 95% intervals. Agreement is by {first.importance} scores."),
        f'<div><div class="ww-plots">{charts}</div>{plots.legend()}</div>' if charts else "",
        _table(grids.figures(groups, metrics, minor_intervals=True)),
        _table(grids.annotators(groups)) or alone,
        *_section("Faithfulness: did the model use those words?", _table(grids.faithfulness(groups))),
    ]
    if test:
        compared = _table(grids.comparisons(test, _MOST_COMPARISONS))
        folded = compared and f"<details><summary>The tests behind this</summary>{compared}</details>"
        parts += _section("Differences between languages", f"<p>{escape(test.verdict)}</p>{folded}")
        parts += _section("The same sentence in each language", _parallel(test.parallel, room // 2))
    if first.roc_auc or first.rbo_ext:
        words = _table(grids.unmarked_words(groups, _WORDS_A_LANGUAGE)) or _note("No word stands out.")
        parts += _section("Words that the model leans on, and people do not mark", words)
    parts += _section("Right for the wrong reasons", _wrong_reasons(groups, room // 2))
    return _card(" · ".join(first.run), *parts, anchor=f"run{index}")


def _parallel(texts: Sequence[Sequence[Result]], room: int) -> str:
    rows = [_texts(versions[:room]) for versions in texts[: max(1, room // len(texts[0]))]] if texts else []
    note = _note("First the sentences whose agreement differs most between the languages, then typical ones.")
    return f"{note}{_KEY}{''.join(rows)}" if rows else ""


def _wrong_reasons(groups: Sequence[Group], room: int) -> str:
    folds: list[str] = []
    for group in groups:
        if results := [each.result for each in group.wrong_reasons[: room // len(groups)] if each.result]:
            name = escape(grids.language(group))
            folds.append(f"<details{' open' * (not folds)}><summary>{name}</summary>{_texts(results)}</details>")
    note = _note(f"Correct predictions, at least {CONFIDENT:.0%} sure, that agree least with people.")
    return f"{note}{''.join(folds)}" if folds else ""


def _texts(results: Iterable[Result]) -> str:
    return f'<div class="ww-texts">{"".join(map(_text, results))}</div>'


def _text(result: Result) -> str:
    label, agreed = result.prediction.label, result.agreement
    facts = [f"id {result.name[:24]}"] if result.name else []
    facts.append(f"{label[:60]} {result.prediction.probabilities[label]:.0%}" + " (wrong)" * (result.correct is False))
    if result.label != label:
        facts.append(f"explains {result.label[:60]}")
    if agreed:
        values = ("AUC", agreed.roc_auc), ("RBO", agreed.rbo_ext)
        facts += [f"{name} {100 * value:.0f}" for name, value in values if value is not None]
    if result.annotator is not None:
        facts.append(f"by {str(result.annotator)[:40]}")
    said = " · ".join(f"<bdi>{escape(fact)}</bdi>" for fact in facts)
    head = f'<div class="ww-note"><b>{escape((result.language or "")[:20])}</b> {said}</div>'
    return f"<div>{head}{coloured_text(_clipped(result))}</div>"


def _clipped(result: Result) -> Result:
    words = [word for word in result.words[:_MOST_WORDS] if word.end <= _MOST_CHARACTERS] or result.words[:1]
    texts = {}
    for segment, name in enumerate(("text", "text_pair")):
        if (text := getattr(result, name)) and (len(text) > _MOST_CHARACTERS or len(words) < len(result.words)):
            end = max((word.end for word in words if word.segment == segment), default=0)
            texts[name] = text[:end] + " …" * (end < len(text))
    place = {id(word): index for index, word in enumerate(words)}
    rationale = result.rationale or ResolvedRationale()

    def kept(indices: Iterable[int]) -> list[int]:
        return [place[id(result.words[index])] for index in indices if id(result.words[index]) in place]

    rationale = ResolvedRationale(span=kept(rationale.span or []), rank=[kept(tie) for tie in rationale.rank or []])
    return result.model_copy(update=texts | {"words": words, "rationale": rationale})


def _method(audit: Audit) -> str:
    terms = {
        "ROC AUC": "How often a word that a person marked outscores one that they did not.",
        "RBO_EXT": "How far the person's ranking matches the model's top words. First places count most.",
        "Token F1, AUPRC": "As in ERASER. F1 takes as many top words as people mark on average in that language.",
        "Word length, random": "The same figures with no model: longer words first, or the mean over all orders. "
        "A figure that does not beat word length says little about the model.",
        "Intervals": f"Percentiles of {RESAMPLES:,} bootstrap samples of the texts, with seed {audit.seed}. "
        "A text counts once, as the mean over its annotators.",
        "Differences": "Paired over the ids that two languages share: McNemar's exact test for accuracy, and a t-test "
        f"for agreement. After Holm's correction, a run with no true difference shows one at most {audit.alpha:.0%} of "
        "the time. Each language has its own annotators and translations, and those can differ too.",
        "Limits": "Agreement with people does not show that the model used those words. Faithfulness measures that.",
    }
    listed = "".join(f"<dt>{term}</dt><dd>{meaning}</dd>" for term, meaning in terms.items())
    return _card("How to read this", f"<dl>{listed}</dl>", _note(f"whyword {audit.version}"))


def _table(grid: grids.Grid) -> str:
    """Nothing, if it has no rows."""

    def row(cells: Sequence[str], tag: str, kind: str = "") -> str:
        shown = (re.sub(r" (\[.*\])$", r" <small>\1</small>", escape(cell)) for cell in cells[grid.labels :])
        names = "".join(f"<{tag}><bdi>{escape(cell[:80])}</bdi></{tag}>" for cell in cells[: grid.labels])
        return f'<tr class="{kind}">{names}' + "".join(f'<{tag} class="ww-number">{c}</{tag}>' for c in shown) + "</tr>"

    body = "".join(row(cells, "td", "ww-minor" * (index in grid.minor)) for index, cells in enumerate(grid.rows))
    return (
        body
        and f'<div class="ww-table"><table><thead>{row(grid.head, "th")}</thead><tbody>{body}</tbody></table></div>'
    )


def _section(title: str, content: str) -> list[str]:
    return [f"<section><h3>{title}</h3>{content}</section>"] if content else []


def _card(title: str, *parts: str, anchor: str = "") -> str:
    named = f' id="{anchor}"' if anchor else ""
    return f'<section class="ww-card"{named}><h2>{escape(title)}</h2>{"".join(parts)}</section>'


def _note(text: str) -> str:
    return f'<p class="ww-note">{escape(text)}</p>'
