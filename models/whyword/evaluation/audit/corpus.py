"""Result files, sorted into a tally for each model, method and language."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from whyword import fingerprints
from whyword.errors import InvalidInput
from whyword.evaluation.audit.results import FailedRow, Result, read_results
from whyword.evaluation.audit.tally import GroupTally, Place
from whyword.evaluation.audit.unfinished import UnfinishedBatch, unfinished_batch
from whyword.evaluation.audit.wording import counted
from whyword.schema import Notice, quote_some


class Corpus:
    """`tallies` are in the order of their first lines. `failures` counts the rows with an error, by language."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._paths = list({path.resolve(): path for path in paths}.values())
        self.failures = Counter[str | None]()
        self.unfinished: list[UnfinishedBatch] = []
        self._first_failure = ""
        self._tallies: dict[tuple[str, str, str, str | None], GroupTally] = {}
        for index, path in enumerate(self._paths):
            self._read(index, path)
        if not self._tallies:
            cause = f"only errors. The first: {self._first_failure}" if self.failures else "no results"
            raise InvalidInput(f"{quote_some([path.name for path in self._paths])}: {cause}", code="invalid_file")
        self.tallies = list(self._tallies.values())
        # Two trainings may have one name, such as that of their folders.
        weights = Counter(model for model, _ in {(tally.model, tally.fingerprint) for tally in self.tallies})
        for tally in self.tallies:
            if weights[tally.model] > 1:
                tally.model += f"@{tally.fingerprint[:8]}{tally.fingerprint[fingerprints.SHORT :]}"

    def runs(self) -> list[list[GroupTally]]:
        """The languages of each model and method."""
        runs: dict[tuple[str, str], list[GroupTally]] = {}
        for tally in self.tallies:
            runs.setdefault((tally.model, tally.method), []).append(tally)
        return list(runs.values())

    def fetch(self, places: Sequence[Place]) -> dict[Place, Result]:
        """Read a few lines again."""
        return {
            (index, number): line
            for index, path in enumerate(self._paths)
            if (numbers := {number for file, number in places if file == index})
            for number, line in read_results(path, numbers)
            if isinstance(line, Result)
        }

    def warnings(self) -> list[Notice]:
        has_agreement = any(tally.count("roc_auc") or tally.count("rbo_ext") for tally in self.tallies)
        messages = {}
        if self.unfinished:
            messages["unfinished_batch"] = (
                f"{'; '.join(map(str, self.unfinished))}. The figures are of the rows so far; "
                "run the batch again to finish it"
            )
        if self.failures:
            messages["failed_rows"] = self._describe_failures()
        if unknown := sum((tally.unknown_gold for tally in self.tallies), Counter[str]()):
            messages["unknown_gold"] = (
                f"Accuracy leaves out {counted(unknown.total(), 'row')} with a gold label that the model lacks, "
                f"{quote_some(list(unknown))}; `whyword batch --gold-map` renames labels"
            )
        if repeats := sum(tally.repeats for tally in self.tallies):
            messages["repeated_rows"] = (
                f"Rows that repeat an earlier one's id and text are averaged with it: {counted(repeats, 'row')}"
            )
            if has_agreement:
                messages["repeated_rows"] += ". If they are other people's, give each row its annotator"
        if truncated := sum(int(tally.column("truncated").sum()) for tally in self.tallies):
            messages["truncated"] = f"The model's window cut {counted(truncated, 'text')} short"
            if has_agreement:
                messages["truncated"] += ". Agreement and its baselines are measured on the words that were read"
        return [Notice(code=code, message=message) for code, message in messages.items()]

    def _read(self, index: int, path: Path) -> None:
        written_rows = 0
        for number, line in read_results(path):
            written_rows += 1
            if isinstance(line, FailedRow):
                self.failures[line.language] += 1
                self._first_failure = self._first_failure or line.error.message
                continue
            key = line.provenance.model, line.provenance.fingerprint, line.run_method, line.language
            if key not in self._tallies:
                self._tallies[key] = GroupTally(line)
            try:
                self._tallies[key].add(line, (index, number))
            except InvalidInput as error:
                raise InvalidInput(f"{path}: line {number}: {error.message}", code="invalid_file") from None
        if unfinished := unfinished_batch(path, written_rows):
            self.unfinished.append(unfinished)

    def _describe_failures(self) -> str:
        audited = {tally.language for tally in self.tallies}
        lost_languages = [language for language in self.failures if language and language not in audited]
        among_them = f", among them every row in {quote_some(lost_languages)}" if lost_languages else ""
        failed = counted(self.failures.total(), "failed row")
        return f"The figures leave out {failed}{among_them}. The first: {self._first_failure}"
