"""How much people changed in a machine translation (Table 7 of Jørgensen et al. 2022)."""

from pathlib import Path
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from whyword.data.tables import Layout, Table, as_id
from whyword.data.tables.columns import unreadable
from whyword.data.tables.writing import unguarded
from whyword.errors import InvalidInput
from whyword.text.letters import canonical
from whyword.text.words import split_words


class Corrections(NamedTuple):
    """Of the sentences in the corrected copy. A word counts once if it was replaced, added or removed."""

    sentences: int
    corrected: int
    words: int


class _Sentences(NamedTuple):
    words_by_id: dict[str, list[str]]
    has_ids: bool
    """If the table has none, each row's number stands for its id."""


def count_corrections(machine: Path, corrected: Path) -> Corrections:
    """Rows are matched by `id`, so the copy may be sorted or shortened. Without ids, they are matched in order."""
    before = _read(machine).words_by_id
    after, has_ids = _read(corrected)
    if not has_ids:
        if len(after) != len(before):
            raise InvalidInput(
                f"{corrected} has {len(after)} rows and no ids, and {machine} has {len(before)}; keep the ids"
            )
        after = dict(zip(before, after.values(), strict=True))
    unknown_ids = [row_id for row_id in after if row_id not in before]
    if unknown_ids:
        raise InvalidInput(f"{corrected} has the id {unknown_ids[0]!r}, which {machine} does not")
    edit_counts = [Levenshtein.distance(before[row_id], words) for row_id, words in after.items()]
    return Corrections(
        sentences=len(edit_counts), corrected=sum(count > 0 for count in edit_counts), words=sum(edit_counts)
    )


def _read(path: Path) -> _Sentences:
    words_by_id: dict[str, list[str]] = {}
    has_ids = False
    for number, row in enumerate(Table(path, ("text", "text_pair", "id"), Layout(), quiet=True)):
        if number == 0:
            has_ids = "id" in row.fields
        row_id = as_id(row.fields.get("id", number))
        is_like_the_first = ("id" in row.fields) == has_ids
        has_own_id = is_like_the_first and row_id not in words_by_id
        has_text = isinstance(row.fields.get("text"), str)
        if row.fault or not has_own_id or not has_text:
            raise unreadable(f"{path}, {row.place}: {row.fault or 'it needs a text, and an id of its own'}")
        passage = [unguarded(str(row.fields.get(field, ""))) for field in ("text", "text_pair")]
        words_by_id[row_id] = [canonical(word.text(passage)) for word in split_words(passage)]
    if not words_by_id:
        raise unreadable(f"{path}: it holds no rows")
    return _Sentences(words_by_id, has_ids)
