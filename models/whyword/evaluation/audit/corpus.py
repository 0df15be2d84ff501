"""Result files, sorted into a tally for each model, method and language."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from whyword import fingerprints
from whyword.errors import InvalidInput
from whyword.evaluation.audit.report import RunName
from whyword.evaluation.audit.results import FailedRow, Result, read_results
from whyword.evaluation.audit.tally import GroupTally, ResultPlace
from whyword.evaluation.audit.unfinished import UnfinishedBatch, unfinished_batch
from whyword.evaluation.audit.wording import counted
from whyword.schema import Notice, quote_some

_DIGITS_IN_A_NAME = 8


class _GroupKey(NamedTuple):
    model: str
    fingerprint: str
    method: str
    language: str | None


class TalliedResults:
    """All the results of some files. It raises `InvalidInput` if a line is no result, or if there is none."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._paths = list({path.resolve(): path for path in paths}.values())
        self.failures = Counter[str | None]()
        """The rows with an error, by language."""
        self.unfinished: list[UnfinishedBatch] = []
        self._first_failure = ""
        self._tally_by_key: dict[_GroupKey, GroupTally] = {}
        for file_index, path in enumerate(self._paths):
            self._read(file_index, path)
        if not self._tally_by_key:
            cause = f"only errors. The first: {self._first_failure}" if self.failures else "no results"
            raise InvalidInput(f"{quote_some([path.name for path in self._paths])}: {cause}", code="invalid_file")
        self.tallies = list(self._tally_by_key.values())
        """In the order of their first results."""
        self._tell_namesakes_apart()

    def runs(self) -> list[list[GroupTally]]:
        """For each model and method, the tallies of its languages."""
        runs: dict[RunName, list[GroupTally]] = {}
        for tally in self.tallies:
            runs.setdefault(RunName(tally.model, tally.method), []).append(tally)
        return list(runs.values())

    def fetch(self, places: Sequence[ResultPlace]) -> dict[ResultPlace, Result]:
        """Read a few results again, in one pass over each file that has any."""
        results = {}
        for file_index, path in enumerate(self._paths):
            line_numbers = {place.line_number for place in places if place.file_index == file_index}
            if not line_numbers:
                continue
            for line_number, result in read_results(path, line_numbers):
                if isinstance(result, Result):
                    results[ResultPlace(file_index, line_number)] = result
        return results

    def warnings(self) -> list[Notice]:
        """What the figures leave out or merge."""
        messages = {
            "unfinished_batch": self._about_unfinished_batches(),
            "failed_rows": self._about_failures(),
            "unknown_gold": self._about_unknown_gold(),
            "repeated_rows": self._about_repeats(),
            "truncated": self._about_truncation(),
        }
        return [Notice(code=code, message=message) for code, message in messages.items() if message]

    def _read(self, file_index: int, path: Path) -> None:
        written_rows = 0
        for line_number, result in read_results(path):
            written_rows += 1
            if isinstance(result, FailedRow):
                self.failures[result.language] += 1
                self._first_failure = self._first_failure or result.error.message
                continue
            key = _GroupKey(result.provenance.model, result.provenance.fingerprint, result.run_method, result.language)
            if key not in self._tally_by_key:
                self._tally_by_key[key] = GroupTally(result)
            try:
                self._tally_by_key[key].add(result, ResultPlace(file_index, line_number))
            except InvalidInput as error:
                raise InvalidInput(f"{path}: line {line_number}: {error.message}", code="invalid_file") from None
        if unfinished := unfinished_batch(path, written_rows):
            self.unfinished.append(unfinished)

    def _tell_namesakes_apart(self) -> None:
        """Two trainings may have one name, such as that of their folders. Each then gets part of its fingerprint."""
        fingerprints_by_name: dict[str, set[str]] = {}
        for tally in self.tallies:
            fingerprints_by_name.setdefault(tally.model, set()).add(tally.fingerprint)
        for tally in self.tallies:
            if len(fingerprints_by_name[tally.model]) > 1:
                tally.model += (
                    f"@{tally.fingerprint[:_DIGITS_IN_A_NAME]}{tally.fingerprint[fingerprints.SHORT_DIGITS :]}"
                )

    def _has_agreement(self) -> bool:
        return any(tally.count("roc_auc") or tally.count("rbo_ext") for tally in self.tallies)

    def _about_unfinished_batches(self) -> str | None:
        if not self.unfinished:
            return None
        batches = "; ".join(map(str, self.unfinished))
        return f"{batches}. The figures are of the rows so far; run the batch again to finish it"

    def _about_failures(self) -> str | None:
        if not self.failures:
            return None
        audited = {tally.language for tally in self.tallies}
        lost_languages = [language for language in self.failures if language and language not in audited]
        among_them = f", among them every row in {quote_some(lost_languages)}" if lost_languages else ""
        failed = counted(self.failures.total(), "failed row")
        return f"The figures leave out {failed}{among_them}. The first: {self._first_failure}"

    def _about_unknown_gold(self) -> str | None:
        rows_by_label = sum((tally.unknown_gold for tally in self.tallies), Counter[str]())
        if not rows_by_label:
            return None
        return (
            f"Accuracy leaves out {counted(rows_by_label.total(), 'row')} with a gold label that the model lacks, "
            f"{quote_some(list(rows_by_label))}; `whyword batch --gold-map` renames labels"
        )

    def _about_repeats(self) -> str | None:
        repeats = sum(tally.repeats for tally in self.tallies)
        if not repeats:
            return None
        message = f"Rows that repeat an earlier one's id and text are averaged with it: {counted(repeats, 'row')}"
        if self._has_agreement():
            message += ". If they are other people's, give each row its annotator"
        return message

    def _about_truncation(self) -> str | None:
        truncated = sum(tally.truncated_count for tally in self.tallies)
        if not truncated:
            return None
        message = f"The model's window cut {counted(truncated, 'text')} short"
        if self._has_agreement():
            message += ". Agreement and its baselines are measured on the words that were read"
        return message
