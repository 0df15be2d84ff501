"""The sections of an audit's report that show coloured texts."""

from collections.abc import Iterable, Sequence

from whyword.evaluation.audit import wording
from whyword.evaluation.audit.examples import CONFIDENT
from whyword.evaluation.audit.report import Group, LanguageTest
from whyword.evaluation.audit.results import Result
from whyword.schema import ResolvedRationale
from whyword.views.card import coloured_text
from whyword.views.document import escape
from whyword.views.markup import note, shortened

_MOST_WORDS, _MOST_CHARACTERS = 120, 2000


def translations(test: LanguageTest, room: int) -> str:
    """At most `room` texts."""
    texts = [*test.most_different, *test.typical]
    if not texts:
        return ""
    shown = [[_clipped(result) for result in text[:room]] for text in texts[: max(1, room // max(map(len, texts)))]]
    caption = "Texts that share an id."
    if test.most_different:
        then_typical = ", then typical ones" if len(shown) > len(test.most_different) else ""
        caption += f" First those whose agreement differs most between the languages{then_typical}."
    return note(caption) + _key([result for text in shown for result in text]) + "".join(map(_texts, shown))


def wrong_reasons(groups: Sequence[Group], room: int) -> str:
    """At most `room` texts. Only a language that has gold labels and rationales can have any."""
    examined = [group for group in groups if group.accuracy and group.has_agreement]
    if not examined:
        return ""
    clear_languages, shown = [], []
    for group in examined:
        if not group.wrong_reasons:
            clear_languages.append(wording.language_name(group.language))
        shown += [_clipped(each.result) for each in group.wrong_reasons[: room // len(examined)] if each.result]
    caption = f"Correct predictions, at least {CONFIDENT:.0%} sure, that disagree most with people: {_bar(examined)}."
    if clear_languages:
        caption += f" None was found in {wording.listed(clear_languages, 'or')}."
    return note(caption) + (_key(shown) + _texts(shown) if shown else "")


def _bar(groups: Sequence[Group]) -> str:
    """What a text must fall below, in the figures that these groups have."""
    if not any(group.roc_auc for group in groups):
        return "their RBO is below random"
    if not any(group.rbo_ext for group in groups):
        return "their AUC is below 50"
    return "their AUC and RBO are below 50"


def _key(results: Sequence[Result]) -> str:
    """Of the marks that these texts have."""
    rationales = [result.rationale for result in results if result.rationale]
    keys = [
        '<span class="ww-word ww-for">for the explained label</span>',
        '<span class="ww-word ww-against">against it</span>',
    ]
    if any(word.score is None for result in results for word in result.words):
        keys.append('<span class="ww-word ww-unread">not read by the model</span>')
    if any(rationale.span for rationale in rationales):
        keys.append('<span class="ww-word ww-marked">a person marked it</span>')
    if any(tie for rationale in rationales for tie in rationale.rank or []):
        keys.append('<span class="ww-word" data-rank="1">a person ranked it</span>')
    return f'<div class="ww-legend ww-note">{" ".join(keys)}</div>'


def _texts(results: Iterable[Result]) -> str:
    return f'<div class="ww-texts">{"".join(map(_text, results))}</div>'


def _text(result: Result) -> str:
    label, agreement = result.prediction.label, result.agreement
    facts = [f"id {shortened(result.name, 24)}"] if result.name else []
    wrong = " (wrong)" if result.correct is False else ""
    facts.append(f"{shortened(label, 60)} {result.prediction.probabilities[label]:.0%}{wrong}")
    if result.label != label:
        facts.append(f"explains {shortened(result.label, 60)}")
    if agreement:
        values = ("AUC", agreement.roc_auc), ("RBO", agreement.rbo_ext)
        facts += [f"{name} {100 * value:.0f}" for name, value in values if value is not None]
    if result.annotator is not None:
        facts.append(f"by {shortened(str(result.annotator), 40)}")
    said = " · ".join(f"<bdi>{escape(fact)}</bdi>" for fact in facts)
    head = f'<div class="ww-note"><b>{escape(shortened(result.language or "", 20))}</b> {said}</div>'
    return f"<div>{head}{coloured_text(result)}</div>"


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
