"""Result files, sorted into a tally for each model, method and language."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from whyword import fingerprints
from whyword.errors import InvalidInput
from whyword.evaluation.audit.results import FailedRow, Result, read_results
from whyword.evaluation.audit.tally import Place, Tally
from whyword.schema import Notice, quote_some
from whyword.text.tables import as_id


class Corpus:
    """`tallies` are in the order of their first lines. `failures` are the language and id of each error."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._paths = list({path.resolve(): path for path in paths}.values())
        self.failures: list[tuple[str | None, str | None]] = []
        self._first_failure = ""
        found: dict[tuple[str, str, str, str | None], Tally] = {}
        for index, path in enumerate(self._paths):
            for number, line in read_results(path):
                if isinstance(line, FailedRow):
                    self.failures.append((line.language, None if line.id is None else as_id(line.id)))
                    self._first_failure = self._first_failure or line.error.message
                    continue
                key = line.provenance.model, line.provenance.fingerprint, line.run_method, line.language
                try:
                    (found.get(key) or found.setdefault(key, Tally(line))).add(line, (index, number))
                except InvalidInput as error:
                    raise InvalidInput(f"{path}: line {number}: {error.message}", code="invalid_file") from None
        if not found:
            cause = f"only errors. The first: {self._first_failure}" if self.failures else "no results"
            raise InvalidInput(f"{quote_some([path.name for path in self._paths])}: {cause}", code="invalid_file")
        self.tallies = list(found.values())
        # Two trainings may have one name, such as that of their folders.
        weights = Counter(model for model, _ in {(tally.model, tally.fingerprint) for tally in self.tallies})
        for tally in self.tallies:
            if weights[tally.model] > 1:
                tally.model += f"@{tally.fingerprint[:8]}{tally.fingerprint[fingerprints.SHORT :]}"

    def runs(self) -> list[list[Tally]]:
        """The languages of each model and method."""
        runs: dict[tuple[str, str], list[Tally]] = {}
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
        found = {}
        if self.failures:
            found["failed_rows"] = (
                f"{len(self.failures)} rows failed, and are left out. The first: {self._first_failure}"
            )
        if unknown := sum((tally.unknown_gold for tally in self.tallies), Counter[str]()):
            found["unknown_gold"] = (
                f"{unknown.total()} rows have a gold label that their model lacks, {quote_some(list(unknown))}, "
                "and are left out of accuracy; `whyword batch --gold-map` renames them"
            )
        if repeats := sum(tally.repeats for tally in self.tallies):
            found["repeated_rows"] = (
                f"{repeats} rows repeat an earlier one's id and text, and are averaged with it. "
                "If they are other people's, give each row its annotator"
            )
        if truncated := sum(int(tally.column("truncated").sum()) for tally in self.tallies):
            found["truncated"] = (
                f"{truncated} texts were cut at the model's window. "
                "Their agreement and its baselines are measured on the words that were read"
            )
        return [Notice(code=code, message=message) for code, message in found.items()]
