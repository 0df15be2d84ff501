"""Keeping a text from spelling the model's control tokens."""

from typing import Any

from pydantic_core import from_json, to_json
from tokenizers import Tokenizer


def without_spellable_controls(definition: str) -> tuple[Tokenizer, int | None]:
    """Build a tokenizer from which no text can draw a control token, and give the id of its unknown token.

    `encode_special_tokens` is not enough, since a Unigram vocabulary holds `</s>` as an ordinary piece too. So each
    control token gets a name with a blank in it, which no piece of split text has. Its id stays.
    """
    # On XLM-R's 250,000 pieces, the json module would take as long as building the tokenizer does.
    content = from_json(definition, cache_strings=False)
    unknown_id = _unknown_id(content["model"])
    _rename_controls(content)
    renamed_definition = to_json(content | {"truncation": None, "padding": None})
    del content  # The tokenizer can then reuse its memory.
    tokenizer = Tokenizer.from_buffer(renamed_definition)
    tokenizer.encode_special_tokens = True
    return tokenizer, unknown_id


def _unknown_id(model: dict[str, Any]) -> int | None:
    if _is_unigram(model):
        return model.get("unk_id")
    unknown_id: int | None = model["vocab"].get(model.get("unk_token"))
    return unknown_id


def _is_unigram(model: dict[str, Any]) -> bool:
    """Its vocabulary is a list of pieces with their scores. Any other model's maps each piece to its id."""
    return isinstance(model["vocab"], list)


def _rename_controls(content: dict[str, Any]) -> None:
    """In place, so that no copy of the vocabulary is made."""
    model = content["model"]
    added_tokens = content["added_tokens"]
    new_names = {token["content"]: f"control {token['id']}" for token in added_tokens if token["special"]}
    for token in added_tokens:
        token["content"] = new_names.get(token["content"], token["content"])
    vocabulary = model["vocab"]
    if _is_unigram(model):
        for piece_and_score in vocabulary:
            if piece_and_score[0] in new_names:
                piece_and_score[0] = new_names[piece_and_score[0]]
    else:
        for name in vocabulary.keys() & new_names:
            vocabulary[new_names[name]] = vocabulary.pop(name)
        unknown_name = model.get("unk_token")
        model["unk_token"] = new_names.get(unknown_name, unknown_name)
