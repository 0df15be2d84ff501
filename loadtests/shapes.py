"""Requests that have one field at its default limit, or at a share of it, filled with what costs the most."""

import itertools
import json
from collections.abc import Callable
from typing import Any, NamedTuple

# The service's default limits. That of a body is a little less, to leave room for JSON's own characters.
CHARACTERS = 100_000
ITEMS = 256
BODY_BYTES = 1_990_000
SAMPLES = 65_536
UNITS = 2048
TEXT_MARKS = 2000

_LONGEST_VALUE = BODY_BYTES - 200  # Of one field, beside the others of a small request.
_NUMBER_WIDTH = 4

SENTENCE = "The plot is dull, but a warm and funny cast makes it a great film. "
FILLINGS = {
    "prose": SENTENCE,
    "full stops": ".",
    "one-word sentences": "A! ",
    "one word": "a",
    "combining marks": "\u0301" * 500 + "\u0323" * 500,
    "blanks": " " * 999 + "a",
    "Chinese": "这部电影很好看",
    "Thai": "ภาพยนตร์",
    "flags": "🇩🇰",
    "letters that expand": "ﷺ",
}


FieldsOfSize = Callable[[int], dict[str, Any]]


class RequestShape(NamedTuple):
    """A request in which one field can have any size up to its `limit`."""

    route: str
    limit: int
    body: FieldsOfSize
    """The request with so many of the field's units."""


def filled(filling: str, length: int) -> str:
    """The filling over and over, cut at so many characters."""
    return "".join(itertools.islice(itertools.cycle(filling), length))


def numbered(count: int, length: int, filling: str = SENTENCE) -> list[str]:
    """Texts that differ, since equal ones are run once."""
    return [filled(f"{number} ", _NUMBER_WIDTH) + filled(filling, length - _NUMBER_WIDTH) for number in range(count)]


def _explain(limit: int, fields: FieldsOfSize, **fixed: Any) -> RequestShape:
    """An explain request by `lrp` on a short text, but for the `fixed` fields and those that grow."""
    return RequestShape("explain", limit, lambda size: {"text": SENTENCE, "method": "lrp", **fixed, **fields(size)})


def _as_many_as_fit(item: Any) -> int:
    """How often a list can hold the item, in a body that also has two texts at their limit."""
    bytes_with_its_comma = len(json.dumps(item, separators=(",", ":"))) + 1
    return (BODY_BYTES - 2 * CHARACTERS) // bytes_with_its_comma


def _texts() -> dict[str, RequestShape]:
    def text_of(filling: str, **fixed: Any) -> RequestShape:
        start = "good "
        return _explain(CHARACTERS, lambda size: {"text": start + filled(filling, size - len(start))}, **fixed)

    def marks_on_one_letter(size: int) -> dict[str, Any]:
        start = "good a"
        marks_of_a_kind = (size - len(start)) // 2
        return {"text": start + "\u0301" * marks_of_a_kind + "\u0323" * marks_of_a_kind}

    shapes = {f"text of {name}": text_of(filling, rationale={"span": [0]}) for name, filling in FILLINGS.items()}
    for method in "auto", "shap", "lime", "shapley":
        shapes[f"text for {method}"] = text_of(SENTENCE, method=method, samples=16, rationale={"rank": [0]})
    for option, value in ("unit", "subword"), ("unit", "sentence"), ("long_text", "max"), ("long_text", "cut"):
        shapes[f"text with {option}: {value}"] = text_of("A! ", **{option: value})
    shapes["text with faithfulness"] = text_of(".", faithfulness=True)
    shapes["text of marks on one letter"] = _explain(CHARACTERS, marks_on_one_letter, rationale={"span": ["good"]})
    shapes["text_pair"] = _explain(CHARACTERS, lambda size: {"text_pair": filled(".", size)})
    shapes["text and text_pair"] = _explain(CHARACTERS, lambda size: dict.fromkeys(["text", "text_pair"], "." * size))
    shapes["text beside a pair of blanks"] = _explain(
        CHARACTERS, lambda size: {"text": filled(SENTENCE, size), "text_pair": "a".center(size)}
    )
    return shapes


def _samples() -> dict[str, RequestShape]:
    shapes = {}
    for method in "shap", "lime", "shapley":
        shapes[f"samples for {method}"] = _explain(SAMPLES, lambda size: {"samples": size}, method=method)
        shapes[f"samples for {method} on many units"] = _explain(
            SAMPLES, lambda size: {"samples": size}, method=method, text="🙂" * UNITS
        )
    shapes["samples with a tolerance"] = _explain(
        SAMPLES, lambda size: {"samples": size}, method="shapley", tolerance=1e-12, text=SENTENCE + "So go."
    )
    return shapes


def _words_and_rationales() -> dict[str, RequestShape]:
    def on_stops(fields: FieldsOfSize) -> RequestShape:
        return _explain(CHARACTERS, lambda size: {"text": "." * size, **fields(size)})

    def overlapping(size: int) -> dict[str, Any]:
        span = [{"start": start, "end": size} for start in range(size // 2)]
        return {"text": filled("a ", size), "rationale": {"span": span}}

    def distinct_words(size: int) -> dict[str, Any]:
        words = [f"w{number}w" for number in range(size)]
        return {"text": " ".join(words).ljust(50 * size, "."), "rationale": {"span": words}}

    def nested_words(size: int) -> dict[str, Any]:
        longest = int((2 * size) ** 0.5) - 3  # The words then have about `size` characters together.
        words = ["a" * length for length in range(1, longest + 1)]
        return {"text": " ".join(words), "rationale": {"span": words}}

    return {
        "words": on_stops(lambda size: {"words": ["."] * size}),
        "words that differ": on_stops(lambda size: {"words": list(filled("." * 11 + "x", size))}),
        "words that nearly match": _explain(
            CHARACTERS,
            lambda size: {"text": "a" * size, "text_pair": "a" * (size - 2) + " b", "words": ["a" * size + "b"]},
        ),
        "span of one index": _explain(_as_many_as_fit(0), lambda size: {"rationale": {"span": [0] * size}}),
        "span of wrong marks": _explain(_as_many_as_fit([]), lambda size: {"rationale": {"span": [[]] * size}}),
        "span of overlapping ranges": _explain(CHARACTERS, overlapping),
        "span of distinct words": _explain(TEXT_MARKS, distinct_words),
        "span of words within words": _explain(CHARACTERS, nested_words),
        "span of half the text": on_stops(lambda size: {"rationale": {"span": ["." * (size // 2)]}}),
        "rank and top_k": on_stops(lambda size: {"rationale": {"rank": list(range(size))}, "top_k": size}),
        "rank of empty ties": _explain(_as_many_as_fit([]), lambda size: {"rationale": {"rank": [[]] * size}}),
        "label": _explain(_LONGEST_VALUE, lambda size: {"label": "a" * size}),
        "model": _explain(_LONGEST_VALUE, lambda size: {"model": "a" * size}),
        "unknown fields": _explain(_as_many_as_fit("100000:0"), lambda size: dict.fromkeys(map(str, range(size)), 0)),
        "an unknown field's name": _explain(_LONGEST_VALUE, lambda size: {"t" * size: 0}),
    }


def _other_routes() -> dict[str, RequestShape]:
    def items(texts: list[str]) -> dict[str, Any]:
        return {"items": [{"text": text, "method": "lrp"} for text in texts]}

    def tied(size: int) -> dict[str, Any]:
        return {"scores": [0.5] * size, "rationale": {"rank": list(range(size)), "span": [0]}}

    longest = BODY_BYTES // ITEMS - 30  # Of each text, if a body is to hold the most items.
    return {
        "predict: texts": RequestShape("predict", ITEMS, lambda size: {"texts": numbered(size, longest)}),
        "predict: full stops": RequestShape("predict", CHARACTERS, lambda size: {"texts": numbered(19, size, ".")}),
        "predict: wrong texts": RequestShape("predict", _as_many_as_fit(0), lambda size: {"texts": [0] * size}),
        "batch: items": RequestShape("explain/batch", ITEMS, lambda size: items(numbered(size, longest // 4))),
        "batch: ten texts of full stops": RequestShape(
            "explain/batch", 99_000, lambda size: items(numbered(10, size, "."))
        ),
        "agreement: tied scores": RequestShape("agreement", CHARACTERS, tied),
        "agreement: a long span": RequestShape(
            "agreement", _as_many_as_fit(0), lambda size: {"scores": [0, 1], "rationale": {"span": [0] * size}}
        ),
        "choose: question": RequestShape(
            "choose", CHARACTERS, lambda size: {"question": filled(SENTENCE, size), "options": numbered(5, 20)}
        ),
        "choose: question of blanks": RequestShape(
            "choose",
            CHARACTERS,
            lambda size: {"question": "a".center(size), "options": numbered(ITEMS, 9), "long_text": "cut"},
        ),
        "choose: options": RequestShape(
            "choose", ITEMS, lambda size: {"question": "Why?", "options": numbered(size, longest)}
        ),
        "options that are equal": _explain(ITEMS, lambda size: {"options": [filled(SENTENCE, 100)] * size}),
        "probe: statements": RequestShape("probe", ITEMS, lambda size: {"statements": numbered(size, 100)}),
        "probe: a long statement": RequestShape("probe", CHARACTERS, lambda size: {"statements": ["🙂" * size]}),
        "probe: many words": RequestShape("probe", ITEMS, lambda size: {"statements": numbered(size, 510, "🙂")}),
    }


SHAPES = _texts() | _samples() | _words_and_rationales() | _other_routes()
