"""Forward prediction: do rationales help readers to name a text's label? The readers are the user's own."""

import random
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean
from typing import Literal

import numpy as np
from pydantic import BaseModel, ValidationError

from whyword.data.tables import Table, fold_label
from whyword.data.tables.columns import unreadable
from whyword.errors import InvalidInput
from whyword.evaluation import statistics
from whyword.evaluation.audit.results import Result
from whyword.evaluation.statistics import Estimate
from whyword.schema import quote_some

Source = Literal["person", "model"]
COLUMNS = ("item", "text", "choices", "answer")


class StudyItem(BaseModel):
    """One row of one reader's sheet."""

    reader: int
    text: int
    language: str | None
    shown: bool
    truth: str
    labels: list[str]


class Key(BaseModel):
    """What the sheets must not give away."""

    format: Literal[1] = 1
    source: Source
    seed: int
    items: dict[str, StudyItem]

    @classmethod
    def read(cls, path: Path) -> "Key":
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


def make(
    results: Iterable[Result], *, source: Source, readers: int, texts: int | None, seed: int
) -> tuple[Key, dict[str, list[list[str]]]]:
    """The key, and each sheet's rows by its name. There are `readers` sheets for each language.

    A reader sees each text once, in an order of their own, and half of them with the rationale. The next reader
    sees the other half so. With a person's rationale the truth is `gold`; with the model's, its prediction.
    """
    if readers < 1 or (texts is not None and texts < 2):
        raise InvalidInput("there must be at least one reader and two texts")
    usable: dict[str | None, dict[object, tuple[Result, str]]] = {}
    for result in results:
        if truth := _truth(result, source):
            usable.setdefault(result.language, {}).setdefault(result.content, (result, truth))
    if not usable:
        need = "a rationale and one gold label" if source == "person" else "its predicted label explained"
        raise InvalidInput(f"no result has {need}")

    generator, items, sheets = random.Random(seed), dict[str, StudyItem](), dict[str, list[list[str]]]()
    numbers = iter(generator.sample(range(10**7, 10**8), readers * sum(map(len, usable.values()))))
    for language, found in usable.items():
        # With the texts in order of their labels, taking every second one shows each label's rationales equally often.
        drawn = sorted(generator.sample([*found.values()], min(texts or len(found), len(found))), key=lambda x: x[1])
        for reader in range(readers):
            rows = []
            for place, (result, truth) in enumerate(drawn):
                shown, labels, name = (
                    (place + reader) % 2 == 0,
                    list(result.prediction.probabilities),
                    f"i{next(numbers)}",
                )
                items[name] = StudyItem(
                    reader=reader, text=place, language=language, shown=shown, truth=truth, labels=labels
                )
                rows.append(
                    [name, _written(result, _marks(result, source) if shown else set()), " / ".join(labels), ""]
                )
            generator.shuffle(rows)
            code = "".join(filter(str.isalnum, language or ""))[:20]
            sheets[f"reader-{len(sheets) + 1}{'-' * bool(code)}{code}"] = rows
    return Key(source=source, seed=seed, items=items), sheets


def score(key: Key, sheets: Sequence[Path]) -> tuple[list[Outcome], int]:
    """The outcome by language and then, for several, over all; and how many rows were left blank."""
    answers, blank = dict[str, bool](), 0
    for path in sheets:
        for row in Table(path, COLUMNS, keys=["item"], quiet=True):
            name, answer = (str(row.fields.get(column, "")).strip() for column in ("item", "answer"))
            item = key.items.get(name)
            if row.fault or item is None or (answer and name in answers):
                cause = f"the item {quote_some([name])} is {'answered twice' if item else 'not in this key'}"
                raise unreadable(f"{path}, {row.place}: {row.fault or cause}")
            if answer and fold_label(answer) not in map(fold_label, item.labels):
                raise unreadable(
                    f"{path}, {row.place}: {quote_some([answer])} is none of {quote_some(item.labels, 30)}"
                )
            if answer:
                answers[name] = fold_label(answer) == fold_label(item.truth)
            blank += not answer
    if not answers:
        raise InvalidInput("no row has an answer yet; the readers write theirs in the column `answer`")
    given = [(key.items[name], right) for name, right in answers.items()]
    languages = list(dict.fromkeys(item.language for item, _ in given))
    outcomes = [_outcome(language, [pair for pair in given if pair[0].language == language]) for language in languages]
    return outcomes + ([_outcome("all", given)] if languages[1:] else []), blank


def _outcome(language: str | None, given: Sequence[tuple[StudyItem, bool]]) -> Outcome:
    by_text: dict[tuple[str | None, int], tuple[list[bool], list[bool]]] = {}
    for item, right in given:
        by_text.setdefault((item.language, item.text), ([], []))[item.shown].append(right)
    hidden, shown = np.array([[fmean(way) if way else np.nan for way in both] for both in by_text.values()]).T
    test = statistics.paired if np.isnan(hidden + shown).mean() < 0.5 else statistics.unpaired
    found = test(shown, hidden)
    with_it, without = (statistics.proportion(way[~np.isnan(way)].tolist()) for way in (shown, hidden))
    return Outcome(
        language=language, shown=with_it, hidden=without, difference=found and found.mean, p=found and found.p
    )


def _truth(result: Result, source: Source) -> str | None:
    if source == "model":
        return result.label if result.label == result.prediction.label else None
    return next(iter(truth)) if (truth := result.truth) and len(truth) == 1 and _marks(result, source) else None


def _marks(result: Result, source: Source) -> set[int]:
    if source == "model":
        return {index for index, word in enumerate(result.words) if word.rank and word.rank <= result.settings.top_k}
    rationale = result.rationale
    return set(rationale.span or [index for tie in rationale.rank or [] for index in tie]) if rationale else set()


def _written(result: Result, marks: set[int]) -> str:
    """The text, with each run of marked words in double brackets."""
    texts = []
    for segment, text in enumerate(filter(None, (result.text, result.text_pair))):
        own = {index for index in marks if result.words[index].segment == segment}
        for index in sorted(own, reverse=True):
            start, end = result.words[index].start, result.words[index].end
            opening, closing = "[[" * (index - 1 not in own), "]]" * (index + 1 not in own)
            text = text[:start] + opening + text[start:end] + closing + text[end:]
        texts.append(text)
    return "\n".join(texts)
