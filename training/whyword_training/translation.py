"""Translating training data, as `whyword translate` does."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from whyword.data.clashes import require_apart
from whyword.data.examples import Example, read_examples
from whyword.data.files import replacing, require_writable
from whyword.data.journal import Line, resume_jsonl
from whyword.data.streams import is_stream
from whyword.data.tables import Layout
from whyword.data.tables.writing import write_xlsx
from whyword.errors import InvalidInput
from whyword.text.blanks import is_blank
from whyword_training.translator import Translator

log = logging.getLogger("whyword")

_REVIEW_COLUMNS = ("id", "label", "original", "text", "original_pair", "text_pair")


def translate_file(
    data: Path,
    output: Path,
    translator: Translator,
    *,
    review: Path | None = None,
    phrases: int = 0,
    layout: Layout | None = None,
) -> list[Line]:
    """Translate what `read_examples` reads from `data`, and return the lines of `output`.

    `output` is JSON Lines that `whyword train` reads, and an interrupted one is finished. `review` is a new
    spreadsheet in which people can correct the translations.
    """
    require_apart([output, review], [data])
    _require_suffix(output, ".jsonl")
    if review and not is_stream(review):
        _require_suffix(review, ".xlsx")
        if review.exists():
            raise InvalidInput(f"{review} may hold somebody's corrections; name another, or leave --review out")
        require_writable(review)
    examples = read_examples(data, phrases=phrases, layout=layout)

    def translate_from(first: int) -> Iterator[Line]:
        return _translated_fields(examples, first, translator)

    stamps = [_known_fields(number, example, translator) for number, example in enumerate(examples)]
    lines = resume_jsonl(output, stamps, translate_from, unit="text")
    if review:
        _write_review(review, lines)
    return lines


def _require_suffix(path: Path, suffix: str) -> None:
    if not is_stream(path) and path.suffix.lower() != suffix:
        raise InvalidInput("the output must be a .jsonl, and --review an .xlsx")


def _known_fields(number: int, example: Example, translator: Translator) -> Line:
    """All of an example's line but its translation."""
    line: Line = {
        "id": number,
        "language": translator.target,
        "label": list(example.label) if isinstance(example.label, tuple) else example.label,
        "original": example.text,
    }
    if example.text_pair is not None:
        line["original_pair"] = example.text_pair
    line["provenance"] = translator.provenance
    return line


def _translated_fields(examples: Sequence[Example], first: int, translator: Translator) -> Iterator[Line]:
    """The `text` and any `text_pair` of each example, from the one at `first` on."""
    remaining = [_texts_by_field(example) for example in examples[first:]]
    translations = translator.translate([text for originals in remaining for text in originals.values()])
    for number, originals in enumerate(remaining, first):
        line: Line = {}
        for field, original in originals.items():
            translation = next(translations)
            if is_blank(translation):
                log.warning("Row %d came out blank, so it keeps its original", number)
                translation = original
            line[field] = translation
        yield line


def _texts_by_field(example: Example) -> dict[str, str]:
    if example.text_pair is None:
        return {"text": example.text}
    return {"text": example.text, "text_pair": example.text_pair}


def _write_review(review: Path, lines: Sequence[Line]) -> None:
    columns = [column for column in _REVIEW_COLUMNS if any(column in line for line in lines)]
    rows = [[str(line.get(column, "")) for column in columns] for line in lines]
    with replacing(review) as partial:
        write_xlsx(partial, columns, rows)
