"""Multiple-choice questions as rows to explain, with the highlights of CoS-E (Rajani et al. 2019) as rationales."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from whyword.data.corpora import files
from whyword.data.corpora.conversion import RowFields, without_none
from whyword.data.corpora.questions import Question, each_question
from whyword.data.tables import TableRow
from whyword.data.tables.columns import unreadable
from whyword.errors import InvalidInput
from whyword.schema import quote_some


class HighlightedQuestions:
    """A row for each question in `paths`. It has a span if the CoS-E file `highlights` has one for its id."""

    def __init__(self, paths: Sequence[Path], highlights: Path | None) -> None:
        self._paths = paths
        self._highlight_by_id = _read_highlights(highlights) if highlights else {}

    def __iter__(self) -> Iterator[TableRow]:
        for path in self._paths:
            for question in each_question(path):
                row = self._row_of(question) if isinstance(question, Question) else question
                yield row.in_file(path.name) if len(self._paths) > 1 else row

    def _row_of(self, question: Question) -> TableRow:
        fields: RowFields = {
            "id": question.id,
            "language": question.language,
            "gold": None if question.answer is None else question.options[question.answer],
            "text": question.text,
            "options": list(question.options),
        }
        fault = None
        highlight = self._highlight_by_id.get(question.id)
        if highlight:
            try:
                fields["span"] = [_find_highlight(question.text, highlight)]
            except InvalidInput as error:
                fault = error.message
        return TableRow(question.place, without_none(fields), fault)


def _read_highlights(path: Path) -> dict[str, str]:
    highlight_by_id = {}
    for row in files.records(path):
        explanation = row.fields.get("explanation")
        highlight = explanation.get("selected") if isinstance(explanation, dict) else None
        if row.fault or not isinstance(highlight, str):
            raise unreadable(f"{path}, {row.place}: {row.fault or 'CoS-E has id and explanation.selected'}")
        highlight_by_id[str(row.fields.get("id"))] = highlight.strip()
    return highlight_by_id


def _find_highlight(text: str, highlight: str) -> dict[str, int]:
    """CoS-E has a highlight's characters and not its place, so it must stand in the question exactly once."""
    with_any_blanks = r"\s*".join(map(re.escape, highlight.split()))
    as_whole_words = rf"(?<!\w){with_any_blanks}(?!\w)"
    matches = list(re.finditer(as_whole_words, text)) or list(re.finditer(with_any_blanks, text))
    if len(matches) != 1:
        cause = f"is in the question {len(matches)} times" if matches else "is not in the question"
        raise InvalidInput(f"its highlight, {quote_some([highlight])}, {cause}")
    return {"start": matches[0].start(), "end": matches[0].end()}
