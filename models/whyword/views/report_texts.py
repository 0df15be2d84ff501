"""The sections of an audit's report that show coloured texts."""

from collections.abc import Sequence
from typing import NamedTuple

from whyword.evaluation.audit import wording
from whyword.evaluation.audit.examples import CONFIDENT
from whyword.evaluation.audit.report import Group, LanguageTest
from whyword.evaluation.audit.results import Result
from whyword.views.coloured_text import ColouredText, Legend, beginnings, legend_of
from whyword.views.strings import shortened
from whyword.views.values import shown_values

_MOST_WORDS = 120
_MOST_CHARACTERS = 2000
_LONGEST_LANGUAGE = 20
_LONGEST_ID = 24
_LONGEST_ANNOTATOR = 40
_LONGEST_LABEL = 60


class ShownResult(NamedTuple):
    """A result's text, or the two of its pair, below a line of `facts` such as its id and prediction."""

    language: str
    facts: list[str]
    texts: list[ColouredText]


class Gallery(NamedTuple):
    """Results under one caption. Those of a row stand side by side."""

    caption: str
    rows: list[list[ShownResult]]

    @property
    def legend(self) -> Legend:
        """Of all its texts."""
        texts: list[ColouredText] = []
        for row in self.rows:
            for shown in row:
                texts += shown.texts
        return legend_of(texts)


def translations(test: LanguageTest, most_texts: int) -> Gallery | None:
    """A row for each text, with its languages side by side. None if no languages share an id."""
    candidates = [*test.most_different, *test.typical]
    if not candidates:
        return None
    most_rows = max(1, most_texts // max(map(len, candidates)))
    rows = [[_shown(result) for result in results[:most_texts]] for results in candidates[:most_rows]]
    caption = "Texts that share an id."
    if test.most_different:
        then_typical = ", then typical ones" if len(rows) > len(test.most_different) else ""
        caption += f" First those whose agreement differs most between the languages{then_typical}."
    return Gallery(caption, rows)


def wrong_reasons(groups: Sequence[Group], most_texts: int) -> Gallery | None:
    """The languages share the room evenly. None if no language has both gold labels and rationales."""
    examined = [group for group in groups if group.accuracy and group.has_agreement]
    if not examined:
        return None
    texts_a_language = most_texts // len(examined)
    row = []
    for group in examined:
        row += [_shown(reason.result) for reason in group.wrong_reasons[:texts_a_language] if reason.result]
    caption = (
        f"Correct predictions, at least {CONFIDENT:.0%} sure, that disagree most with people: {_criterion(examined)}."
    )
    cleared_languages = [wording.language_name(group.language) for group in examined if not group.wrong_reasons]
    if cleared_languages:
        caption += f" None was found in {wording.listed(cleared_languages, 'or')}."
    return Gallery(caption, [row] if row else [])


def _criterion(groups: Sequence[Group]) -> str:
    """What a text must fall below, in the figures that these groups have."""
    if not any(group.roc_auc for group in groups):
        return "their RBO is below random"
    if not any(group.rbo_ext for group in groups):
        return "their AUC is below 50"
    return "their AUC and RBO are below 50"


def _shown(result: Result) -> ShownResult:
    texts = beginnings(result, most_words=_MOST_WORDS, most_characters=_MOST_CHARACTERS)
    return ShownResult(shortened(result.language or "", _LONGEST_LANGUAGE), _facts(result), texts)


def _facts(result: Result) -> list[str]:
    facts = []
    if result.name:
        facts.append(f"id {shortened(result.name, _LONGEST_ID)}")
    predicted = result.prediction.label
    if result.prediction.value is None:
        name, number = predicted, f"{result.prediction.probabilities[predicted]:.0%}"
    else:
        name, number = shown_values(result.prediction)[0]
    prediction = f"{shortened(name, _LONGEST_LABEL)} {number}"
    facts.append(f"{prediction} (wrong)" if result.correct is False else prediction)
    if result.label != predicted:
        facts.append(f"explains {shortened(result.label, _LONGEST_LABEL)}")
    if result.agreement:
        metrics = {"AUC": result.agreement.roc_auc, "RBO": result.agreement.rbo_ext}
        facts += [f"{name} {100 * value:.0f}" for name, value in metrics.items() if value is not None]
    if result.annotator is not None:
        facts.append(f"by {shortened(str(result.annotator), _LONGEST_ANNOTATOR)}")
    return facts
