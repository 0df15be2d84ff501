"""Reading result files."""

import json
from collections.abc import Container, Hashable, Iterator
from pathlib import Path

from pydantic import ValidationError

from whyword.data.corpora import files
from whyword.data.labels import as_values
from whyword.data.tables import as_id, fold_label
from whyword.data.tables.columns import unreadable
from whyword.data.tables.decoding import undecoded
from whyword.errors import InvalidInput
from whyword.schema import Explanation, Failure, ResolvedRationale, parse
from whyword.schema.replies import RESULT_FORMAT


class Result(Explanation):
    """A line of a result file."""

    id: str | int | float | None = None
    language: str | None = None
    gold: str | int | list[str | int] | None = None
    annotator: str | int | None = None

    @property
    def name(self) -> str | None:
        """`id` as a text, so that 7 and "7" are the same."""
        return None if self.id is None else as_id(self.id)

    @property
    def run_method(self) -> str:
        """The method that was asked for. The lines of an `auto` batch are one run, whatever ran on each."""
        return "auto" if self.settings.auto else self.method

    @property
    def content(self) -> Hashable:
        """Equal for results of the same input, whatever their ids."""
        return self.text, self.text_pair, tuple(self.options or ())

    @property
    def has_gold_label(self) -> bool:
        """Whether `gold` is meant as a class. That of a regression model never is, and a reranker's may be a grade."""
        if self.gold is None or not self.prediction.probabilities:
            return False
        is_grade = self.prediction.value is not None and as_values(str(self.gold)) is not None
        return not is_grade

    @property
    def truth(self) -> set[str] | None:
        """`gold` in the model's spelling. None if there is none, or if the model has no such label."""
        if not self.has_gold_label:
            return None
        gold_labels = set(map(str, self.gold)) if isinstance(self.gold, list) else {str(self.gold)}
        if gold_labels <= self.prediction.probabilities.keys():
            return gold_labels
        model_spellings = {fold_label(label): label for label in self.prediction.probabilities}
        folded = set(map(fold_label, gold_labels))
        return {model_spellings[label] for label in folded} if folded <= model_spellings.keys() else None

    @property
    def correct(self) -> bool | None:
        """Whether the prediction is the `truth`. A multi-label model must name exactly the right labels."""
        truth = self.truth
        if truth is None:
            return None
        if self.prediction.labels is None:
            return self.prediction.label in truth
        return set(self.prediction.labels) == truth


class FailedRow(Failure):
    """A line of a result file, for a row that could not be explained."""

    id: str | int | float | None = None
    language: str | None = None


def read_results(path: Path, only: Container[int] | None = None) -> Iterator[tuple[int, Result | FailedRow]]:
    """Each line, or `only` those, with its number. One that is no result raises `InvalidInput`."""
    if path.suffix.lower() in (".csv", ".parquet"):
        raise unreadable(f"{path}: a table leaves out the rationales; name {path.with_suffix('.jsonl').name} beside it")
    if path.exists() and not path.is_file():
        raise unreadable(f"{path}: it is a folder or a pipe; name a result file")
    with files.opened(path) as file:
        for number, line in enumerate(file, 1):
            is_wanted = only is None or number in only
            if is_wanted and not line.isspace():
                try:
                    yield number, _parse(line.lstrip("\ufeff"))
                except InvalidInput as error:
                    raise unreadable(f"line {number}: {error.message}") from None


def _parse(line: str) -> Result | FailedRow:
    try:
        result = Result.model_validate_json(line)
    except ValidationError:
        return _parse_slowly(line)
    _require_known_format(result.provenance.format)
    if all(word.score is None for word in result.words):
        raise InvalidInput("no word of it has a score")
    if result.rationale:
        _check_rationale(result.rationale, len(result.words))
    return result


def _check_rationale(rationale: ResolvedRationale, word_count: int) -> None:
    ranked = rationale.ranked_words()
    marks = [*(rationale.span or ()), *ranked]
    names_unknown_word = bool(marks) and (min(marks) < 0 or max(marks) >= word_count)
    has_empty_tie = [] in (rationale.rank or ())
    if names_unknown_word or has_empty_tie:
        raise InvalidInput("its rationale has an empty rank, or names a word that it does not have")
    if len(set(ranked)) < len(ranked):
        raise InvalidInput("its rationale ranks a word twice")


def _parse_slowly(line: str) -> Result | FailedRow:
    """For a line that is no plain result: a failed row, or a fault that is now put into words."""
    if fault := undecoded(line):
        raise InvalidInput(fault)
    try:
        content = json.loads(line)
    except (ValueError, RecursionError):
        advice = "" if line.endswith("\n") else "; if its batch was interrupted, run that again to finish it"
        raise InvalidInput(f"it is no line of JSON, as `whyword batch` writes them{advice}") from None
    if isinstance(content, dict) and "error" in content:
        return parse(FailedRow, content)
    if not isinstance(content, dict) or not isinstance(content.get("provenance"), dict):
        raise InvalidInput("it is no result; audit the output of `whyword batch`, and not its input")
    _require_known_format(content["provenance"].get("format", RESULT_FORMAT))
    return parse(Result, content)


def _require_known_format(version: object) -> None:
    if version not in range(1, RESULT_FORMAT + 1):
        raise InvalidInput(
            f"it has the format {version!r}, and this whyword reads up to {RESULT_FORMAT}; upgrade whyword"
        )
