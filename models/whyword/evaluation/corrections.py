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


def count_corrections(machine: Path, corrected: Path) -> Corrections:
    """Rows are matched by `id`, so the copy may be sorted or shortened. Without ids, they are matched in order."""
    (before, _), (after, named) = _read(machine), _read(corrected)
    if not named and len(after) != len(before):
        raise InvalidInput(
            f"{corrected} has {len(after)} rows and no ids, and {machine} has {len(before)}; keep the ids"
        )
    if not named:
        after = dict(zip(before, after.values(), strict=True))
    if strange := [name for name in after if name not in before]:
        raise InvalidInput(f"{corrected} has the id {strange[0]!r}, which {machine} does not")
    edits = [Levenshtein.distance(before[name], words) for name, words in after.items()]
    return Corrections(len(edits), sum(map(bool, edits)), sum(edits))


def _read(path: Path) -> tuple[dict[str, list[str]], bool]:
    """Each row's words, and whether the rows have ids."""
    table = Table(path, ("text", "text_pair", "id"), Layout(), quiet=True)
    found, named = dict[str, list[str]](), set[bool]()
    for number, row in enumerate(table):
        named.add("id" in row.fields)
        name = as_id(row.fields.get("id", number))
        if row.fault or name in found or len(named) > 1 or not isinstance(row.fields.get("text"), str):
            raise unreadable(f"{path}, {row.place}: {row.fault or 'it needs a text, and an id of its own'}")
        passage = [unguarded(str(row.fields.get(field, ""))) for field in ("text", "text_pair")]
        found[name] = [canonical(word.text(passage)) for word in split_words(passage)]
    if not found:
        raise unreadable(f"{path}: it holds no rows")
    return found, named == {True}
