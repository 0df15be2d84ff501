"""A table with a row for each annotator holds a text several times, and a model's figures count it once."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

Row = TypeVar("Row")


def each_text_once(
    rows: Iterable[Row], *, tags_of: Callable[[Row], Mapping[str, Any]], texts_of: Callable[[Row], object]
) -> Iterator[Row]:
    """Without the rows that only repeat a text, its id, its language and its label for another annotator."""
    annotated = set()
    for row in rows:
        tags = tags_of(row)
        if tags.get("annotator") is not None:
            identity = repr((tags["id"], tags["language"], tags["gold"], texts_of(row)))
            digest = hashlib.sha256(identity.encode()).digest()  # The texts themselves might fill the memory.
            if digest in annotated:
                continue
            annotated.add(digest)
        yield row
