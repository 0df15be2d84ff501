"""`forward`: write the sheets of a study of forward prediction, and score them when readers have filled them in."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from whyword.data.clashes import require_apart
from whyword.data.files import replacing, require_empty
from whyword.data.overwriting import FORWARD_SCORE
from whyword.data.tables.writing import write_xlsx
from whyword.evaluation import forward
from whyword.evaluation.audit.results import Result, read_results
from whyword.views.grids import NONE, Grid, interval, percent


class StudyScore(NamedTuple):
    """How often readers named the label, by language."""

    outcomes: Sequence[forward.Outcome]
    blank_rows: int

    def table(self) -> Grid:
        """The figures in percent."""
        rows = [
            [
                outcome.language or "(none)",
                interval(outcome.shown),
                interval(outcome.hidden),
                percent(outcome.difference, "+"),
                NONE if outcome.p is None else f"{outcome.p:.3f}",
            ]
            for outcome in self.outcomes
        ]
        return Grid(["language", "with the rationale", "without", "difference", "p"], rows)


def write_sheets(
    results_file: Path, folder: Path, *, show: Literal["person", "model"], readers: int, texts: int | None, seed: int
) -> int:
    """Fill the new `folder` with a sheet for each reader and with key.json, and return the number of sheets."""
    require_empty(folder)
    results = (line for _, line in read_results(results_file) if isinstance(line, Result))
    key, sheets = forward.make(results, source=show, readers=readers, texts=texts, seed=seed)
    with replacing(folder) as partial:
        partial.mkdir()
        (partial / "key.json").write_text(key.model_dump_json(), encoding="utf-8")
        for name, rows in sheets.items():
            write_xlsx(partial / f"{name}.xlsx", forward.COLUMNS, rows)
    return len(sheets)


def score_sheets(key_file: Path, sheets: Sequence[Path], *, json_file: Path | None) -> StudyScore:
    """`json_file` gets the figures, unrounded."""
    require_apart([json_file], [key_file, *sheets])
    outcomes, blank_rows = forward.score(forward.Key.read(key_file), sheets)
    if json_file:
        content = {"format": 1, "blank": blank_rows, "languages": [outcome.model_dump() for outcome in outcomes]}
        FORWARD_SCORE.write(json_file, json.dumps(content, indent=2) + "\n")
    return StudyScore(outcomes, blank_rows)
