"""From a checkpoint's tokenizer files to the one `tokenizer.json` of a bundle."""

import json
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer, normalizers, processors
from tokenizers.implementations import BertWordPieceTokenizer, ByteLevelBPETokenizer

from whyword.bundles.checkpoint import read_json
from whyword.errors import UnsupportedModel

_ROBERTA_CONTROLS = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]


def read_tokenizer_config(folder: Path) -> dict[str, Any]:
    file = folder / "tokenizer_config.json"
    return read_json(file) if file.is_file() else {}


def read_tokenizer(folder: Path) -> Tokenizer:
    """The tokenizer that transformers would build from `folder`."""
    config = read_tokenizer_config(folder)
    try:
        tokenizer = _from_files(folder, config)
    except UnsupportedModel:
        raise
    except Exception as error:  # tokenizers raises bare Exceptions.
        raise UnsupportedModel(f"cannot read the tokenizer in {folder}: {error}") from error
    # Where the two files disagree, transformers follows the config.
    if isinstance(tokenizer.normalizer, normalizers.BertNormalizer) and "do_lower_case" in config:
        tokenizer.normalizer.lowercase = config["do_lower_case"]
    return tokenizer


def read_mask_id(folder: Path, tokenizer: Tokenizer) -> int:
    named = read_tokenizer_config(folder).get("mask_token")
    names = [named["content"] if isinstance(named, dict) else named] if named else ["[MASK]", "<mask>"]
    for name in names:
        if (found := tokenizer.token_to_id(name)) is not None:
            return int(found)
    raise UnsupportedModel(f"the tokenizer in {folder} has no {' or '.join(names)}, so nothing can be masked")


def _from_files(folder: Path, config: dict[str, Any]) -> Tokenizer:
    if (folder / "tokenizer.json").is_file():
        return Tokenizer.from_file(str(folder / "tokenizer.json"))
    kind = (config.get("tokenizer_class") or "").removesuffix("Fast")
    plain = not (folder / "added_tokens.json").exists()
    if plain and kind in ("", "BertTokenizer", "DistilBertTokenizer") and (folder / "vocab.txt").is_file():
        word_piece = BertWordPieceTokenizer(
            str(folder / "vocab.txt"),
            lowercase=config.get("do_lower_case", True),
            strip_accents=config.get("strip_accents"),
            handle_chinese_chars=config.get("tokenize_chinese_chars", True),
        )
        return Tokenizer.from_str(word_piece.to_str())
    if plain and kind in ("", "RobertaTokenizer") and (folder / "merges.txt").is_file():
        prefix = config.get("add_prefix_space", False)
        pairs = ByteLevelBPETokenizer(str(folder / "vocab.json"), str(folder / "merges.txt"), add_prefix_space=prefix)
        tokenizer = Tokenizer.from_str(pairs.to_str())
        tokenizer.add_special_tokens([token for token in _ROBERTA_CONTROLS if tokenizer.token_to_id(token) is not None])
        end, start = ((token, tokenizer.get_vocab()[token]) for token in ("</s>", "<s>"))
        tokenizer.post_processor = processors.RobertaProcessing(end, start, add_prefix_space=prefix)
        return tokenizer
    if any(folder.glob("*.model")) or any(folder.glob("vocab.*")):
        raise UnsupportedModel(
            f"{folder} has no tokenizer.json; `whyword export` converts the tokenizer that it has", code="needs_export"
        )
    raise UnsupportedModel(f"{folder} holds no tokenizer; add it with `tokenizer.save_pretrained`")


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
