"""Keeping a text from spelling the model's control tokens."""

import json

from tokenizers import Tokenizer


def without_spellable_controls(definition: str) -> tuple[Tokenizer, int | None]:
    """Build a tokenizer from which no text can draw a control token, and give the id of its unknown token.

    `encode_special_tokens` is not enough, since a Unigram vocabulary holds `</s>` as an ordinary piece too. So each
    control token gets a name with a blank in it, which no piece of split text has. Its id stays.
    """
    content = json.loads(definition)
    model = content["model"]
    renamed = {token["content"]: f"control {token['id']}" for token in content["added_tokens"] if token["special"]}
    for token in content["added_tokens"]:
        token["content"] = renamed.get(token["content"], token["content"])
    if isinstance(model["vocab"], list):
        model["vocab"] = [[renamed.get(piece, piece), score] for piece, score in model["vocab"]]
        unknown = model.get("unk_id")
    else:
        unknown = model["vocab"].get(model.get("unk_token"))
        model["vocab"] = {renamed.get(piece, piece): index for piece, index in model["vocab"].items()}
        model["unk_token"] = renamed.get(model.get("unk_token"), model.get("unk_token"))
    tokenizer = Tokenizer.from_str(json.dumps(content | {"truncation": None, "padding": None}))
    tokenizer.encode_special_tokens = True
    return tokenizer, unknown
