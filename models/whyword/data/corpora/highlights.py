"""Multiple-choice questions as rows to explain, with the highlights of CoS-E (Rajani et al. 2019) as rationales."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from whyword.data.corpora import files
from whyword.data.corpora.questions import each_question
from whyword.data.tables import TableRow
from whyword.data.tables.columns import unreadable
from whyword.errors import InvalidInput
from whyword.schema import quote_some


class Questions:
    def __init__(self, paths: Sequence[Path], highlights: Path | None) -> None:
        self._paths, self._selected = paths, dict[str, str]()
        for row in files.records(highlights) if highlights else []:
            explanation = row.fields.get("explanation")
            if row.fault or not isinstance(explanation, dict) or not isinstance(explanation.get("selected"), str):
                raise unreadable(f"{highlights}, {row.place}: {row.fault or 'CoS-E has id and explanation.selected'}")
            self._selected[str(row.fields.get("id"))] = explanation["selected"]

    def __iter__(self) -> Iterator[TableRow]:
        for path in self._paths:
            for place, question in each_question(path):
                place = f"{path.name}, {place}" if len(self._paths) > 1 else place
                if isinstance(question, str):
                    yield TableRow(place, {}, question)
                    continue
                gold = None if question.answer is None else question.options[question.answer]
                fields: dict[str, Any] = {"id": question.id, "language": question.language, "gold": gold}
                fields |= {"text": question.text, "options": list(question.options)}
                fault = None
                if selected := self._selected.get(question.id, "").strip():
                    try:
                        fields["span"] = find_selection(question.text, selected)
                    except InvalidInput as error:
                        fault = error.message
                yield TableRow(place, {name: value for name, value in fields.items() if value is not None}, fault)


def find_selection(text: str, selected: str) -> list[dict[str, int]]:
    """CoS-E has a highlight's characters and not its place, so it must stand in the question exactly once."""
    pattern = r"\s*".join(map(re.escape, selected.split()))
    places = list(re.finditer(rf"(?<!\w){pattern}(?!\w)", text)) or list(re.finditer(pattern, text))
    if len(places) != 1:
        where = f"is in the question {len(places)} times" if places else "is not in the question"
        raise InvalidInput(f"its highlight, {quote_some([selected])}, {where}")
    return [{"start": places[0].start(), "end": places[0].end()}]
