"""Forward prediction: do rationales help readers to name a text's label? The readers are the user's own."""

import random
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean
from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, ValidationError

from whyword.data.tables import Table, fold_label
from whyword.data.tables.columns import unreadable
from whyword.errors import InvalidInput
from whyword.evaluation import statistics
from whyword.evaluation.audit.results import Result
from whyword.evaluation.statistics import Estimate
from whyword.schema import quote_some

RationaleSource = Literal["person", "model"]
COLUMNS = ("item", "text", "choices", "answer")
SheetRows = list[list[str]]
"""Each row has a cell for each of `COLUMNS`."""

_ITEM_NUMBERS = range(10**7, 10**8)  # Drawn at random, so that an item's name gives nothing away.
_LONGEST_LANGUAGE_CODE = 20
_MOST_LISTED_LABELS = 30


class StudyItem(BaseModel):
    """One row of one reader's sheet. `text` numbers the text within its language; `shown` is of its rationale."""

    reader: int
    text: int
    language: str | None
    shown: bool
    truth: str
    labels: list[str]


class Key(BaseModel):
    """What the sheets must not give away."""

    format: Literal[1] = 1
    source: RationaleSource
    seed: int
    items: dict[str, StudyItem]

    @classmethod
    def read(cls, path: Path) -> "Key":
        """Open a stored one. Any other file raises `InvalidInput`."""
        try:
            return cls.model_validate_json(path.read_bytes())
        except OSError as error:
            raise unreadable(f"cannot read {path}: {error.strerror}") from error
        except ValidationError:
            raise unreadable(f"{path} is no key of `whyword forward sheets`, or a newer whyword wrote it") from None


class Outcome(BaseModel):
    """How often readers were right. The difference is paired by text where most were read both ways."""

    language: str | None
    shown: Estimate | None
    hidden: Estimate | None
    difference: float | None
    p: float | None


class _StudyText(NamedTuple):
    result: Result
    truth: str


class _Answer(NamedTuple):
    item: StudyItem
    is_right: bool


def make(
    results: Iterable[Result], *, source: RationaleSource, readers: int, texts: int | None, seed: int
) -> tuple[Key, dict[str, SheetRows]]:
    """The key, and each sheet's rows by its name. There are `readers` sheets for each language.

    A reader sees each text once, in an order of their own, and half of them with the rationale. The next reader
    sees the other half so. With a person's rationale the truth is `gold`; with the model's, its prediction.
    """
    if readers < 1 or (texts is not None and texts < 2):
        raise InvalidInput("there must be at least one reader and two texts")
    texts_by_language = _usable_texts(results, source)
    generator = random.Random(seed)
    most_items = readers * sum(map(len, texts_by_language.values()))
    item_numbers = iter(generator.sample(_ITEM_NUMBERS, most_items))

    items: dict[str, StudyItem] = {}
    sheets: dict[str, SheetRows] = {}
    for language, usable in texts_by_language.items():
        chosen = generator.sample(usable, min(texts or len(usable), len(usable)))
        # With the texts in order of their labels, taking every second one shows each label's rationales equally often.
        chosen.sort(key=lambda text: text.truth)
        for reader in range(readers):
            rows = []
            for number, (result, truth) in enumerate(chosen):
                name = f"i{next(item_numbers)}"
                is_shown = (number + reader) % 2 == 0
                labels = list(result.prediction.probabilities)
                items[name] = StudyItem(
                    reader=reader, text=number, language=language, shown=is_shown, truth=truth, labels=labels
                )
                marks = _marks(result, source) if is_shown else set()
                rows.append([name, _bracketed(result, marks), " / ".join(labels), ""])
            generator.shuffle(rows)
            sheets[_sheet_name(len(sheets) + 1, language)] = rows
    return Key(source=source, seed=seed, items=items), sheets


def score(key: Key, sheets: Sequence[Path]) -> tuple[list[Outcome], int]:
    """The outcome in each language and, if there are several, over all; and how many rows were left blank."""
    answers, blank_count = _read_answers(key, sheets)
    if not answers:
        raise InvalidInput("no row has an answer yet; the readers write theirs in the column `answer`")
    answers_by_language: dict[str | None, list[_Answer]] = {}
    for answer in answers:
        answers_by_language.setdefault(answer.item.language, []).append(answer)
    outcomes = [_outcome(language, its_answers) for language, its_answers in answers_by_language.items()]
    if len(outcomes) > 1:
        outcomes.append(_outcome("all", answers))
    return outcomes, blank_count


def _usable_texts(results: Iterable[Result], source: RationaleSource) -> dict[str | None, list[_StudyText]]:
    """By language. Of results with the same text, the first is taken."""
    texts_by_language: dict[str | None, list[_StudyText]] = {}
    seen = set()
    for result in results:
        truth = _truth(result, source)
        if truth and (result.language, result.content) not in seen:
            seen.add((result.language, result.content))
            texts_by_language.setdefault(result.language, []).append(_StudyText(result, truth))
    if not texts_by_language:
        need = "a rationale and one gold label" if source == "person" else "its predicted label explained"
        raise InvalidInput(f"no result has {need}")
    return texts_by_language


def _truth(result: Result, source: RationaleSource) -> str | None:
    """The label that readers should name. None if the result is of no use to the study."""
    if not result.prediction.probabilities:
        raise InvalidInput("readers name a text's class, and these results are of a regression model, which has none")
    if source == "model":
        return result.label if result.label == result.prediction.label else None
    gold_labels = list(result.truth or ())
    return gold_labels[0] if len(gold_labels) == 1 and _marks(result, source) else None


def _marks(result: Result, source: RationaleSource) -> set[int]:
    """The indices of the words that readers are shown as the rationale."""
    if source == "model":
        return {index for index, word in enumerate(result.words) if word.rank and word.rank <= result.settings.top_k}
    if not result.rationale:
        return set()
    return set(result.rationale.span or result.rationale.ranked_words())


def _bracketed(result: Result, marks: set[int]) -> str:
    """The text, with each stretch of marked words in double brackets."""
    texts = []
    for segment, text in enumerate(filter(None, (result.text, result.text_pair))):
        segment_marks = {index for index in marks if result.words[index].segment == segment}
        for index in sorted(segment_marks, reverse=True):  # From the end, so that earlier offsets stay true.
            word = result.words[index]
            opening = "" if index - 1 in segment_marks else "[["
            closing = "" if index + 1 in segment_marks else "]]"
            text = text[: word.start] + opening + text[word.start : word.end] + closing + text[word.end :]
        texts.append(text)
    return "\n".join(texts)


def _sheet_name(number: int, language: str | None) -> str:
    """Safe as a file's name, whatever the language is called."""
    code = "".join(filter(str.isalnum, language or ""))[:_LONGEST_LANGUAGE_CODE]
    return f"reader-{number}-{code}" if code else f"reader-{number}"


def _read_answers(key: Key, sheets: Sequence[Path]) -> tuple[list[_Answer], int]:
    """The answers, and how many rows have none."""
    answers: dict[str, _Answer] = {}
    blank_count = 0
    for path in sheets:
        for row in Table(path, COLUMNS, keys=["item"], quiet=True):
            place = f"{path}, {row.place}"
            if row.fault:
                raise unreadable(f"{place}: {row.fault}")
            name = str(row.fields.get("item", "")).strip()
            label = str(row.fields.get("answer", "")).strip()
            item = key.items.get(name)
            if item is None:
                raise unreadable(f"{place}: the item {quote_some([name])} is not in this key")
            if not label:
                blank_count += 1
                continue
            if name in answers:
                raise unreadable(f"{place}: the item {quote_some([name])} is answered twice")
            if fold_label(label) not in map(fold_label, item.labels):
                choices = quote_some(item.labels, _MOST_LISTED_LABELS)
                raise unreadable(f"{place}: {quote_some([label])} is none of {choices}")
            answers[name] = _Answer(item, is_right=fold_label(label) == fold_label(item.truth))
    return list(answers.values()), blank_count


def _outcome(language: str | None, answers: Sequence[_Answer]) -> Outcome:
    answers_by_text: dict[tuple[str | None, int], list[_Answer]] = {}
    for answer in answers:
        answers_by_text.setdefault((answer.item.language, answer.item.text), []).append(answer)
    shown = np.array([_share_right(text_answers, shown=True) for text_answers in answers_by_text.values()])
    hidden = np.array([_share_right(text_answers, shown=False) for text_answers in answers_by_text.values()])
    most_were_read_both_ways = np.isnan(shown + hidden).mean() < 0.5
    test = statistics.paired if most_were_read_both_ways else statistics.unpaired
    difference = test(shown, hidden)
    return Outcome(
        language=language,
        shown=statistics.proportion(shown[~np.isnan(shown)].tolist()),
        hidden=statistics.proportion(hidden[~np.isnan(hidden)].tolist()),
        difference=difference.mean if difference else None,
        p=difference.p if difference else None,
    )


def _share_right(answers: Sequence[_Answer], *, shown: bool) -> float:
    """Of those who read one text with its rationale, or without. NaN if nobody did."""
    are_right = [answer.is_right for answer in answers if answer.item.shown == shown]
    return fmean(are_right) if are_right else np.nan
