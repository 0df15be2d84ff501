"""Which tokenizers read a text chunk by chunk, so that its tokens are exactly its chunks' tokens in a row.

There are two kinds. Those of BERT and XLM-R split at blanks and drop them. Those of RoBERTa, ModernBERT, mmBERT and
DeBERTa split before a space, and make it a part of the next word.
"""

import json
from typing import Any

from tokenizers import AddedToken, Tokenizer

SPACE_MARK = "▁"
"""What SentencePiece writes for a space."""

# Each of these sees one character or grapheme cluster at a time, or composes characters, which a space never joins.
_LOCAL_NORMALIZERS = {"BertNormalizer", "Lowercase", "NFC", "NFD", "NFKC", "NFKD", "Precompiled", "StripAccents"}
# These change blanks alone, and leave a lone space between two words a space.
_NORMALIZERS_OF_BLANKS = [
    {"type": "Strip", "strip_left": False, "strip_right": True},
    {"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": " "},
    {"type": "Replace", "pattern": {"Regex": r"\s{2,}|[\n\r\t]"}, "content": " "},
]
_MARKING_SPACES = {"type": "Replace", "pattern": {"String": " "}, "content": SPACE_MARK}
_SPLITTERS_AT_BLANKS = {"BertPreTokenizer", "Whitespace", "WhitespaceSplit"}
_SPLITTERS_OF_A_SPLIT = {*_SPLITTERS_AT_BLANKS, "Digits", "Metaspace", "Punctuation"}


def drops_spaces(tokenizer: Tokenizer) -> bool:
    """Whether it changes characters one by one, splits at blanks and drops them, and then reads each split alone."""
    normalizers = _steps(tokenizer.normalizer, "normalizers")
    splitters = _steps(tokenizer.pre_tokenizer, "pretokenizers")

    normalises_locally = all(step["type"] in _LOCAL_NORMALIZERS for step in normalizers)
    splits_at_blanks_first = bool(splitters) and splitters[0]["type"] in _SPLITTERS_AT_BLANKS
    keeps_to_each_split = all(step["type"] in _SPLITTERS_OF_A_SPLIT for step in splitters)
    treats_splits_alike = all(step.get("prepend_scheme") != "first" for step in splitters)
    # An added token is looked for in the whole text, and may hold a space.
    seeks_no_added_token = not _sought_tokens(tokenizer)
    return all(
        [normalises_locally, splits_at_blanks_first, keeps_to_each_split, treats_splits_alike, seeks_no_added_token]
    )


def keeps_spaces(tokenizer: Tokenizer) -> bool:
    """Whether it splits before each lone space between two visible characters, and reads nothing across that place."""
    splitters = _steps(tokenizer.pre_tokenizer, "pretokenizers")
    if len(splitters) != 1:
        return False
    (splitter,) = splitters
    splits_bytes = splitter["type"] == "ByteLevel" and splitter["use_regex"]
    splits_at_marks = splitter["type"] == "Metaspace" and splitter["split"] and splitter["replacement"] == SPACE_MARK

    harmless_steps = [*_NORMALIZERS_OF_BLANKS, _MARKING_SPACES] if splits_at_marks else _NORMALIZERS_OF_BLANKS
    normalizers = _steps(tokenizer.normalizer, "normalizers")
    normalises_locally = all(step["type"] in _LOCAL_NORMALIZERS or step in harmless_steps for step in normalizers)
    added_tokens_keep_apart = all(_stays_in_its_chunk(token, tokenizer) for token in _sought_tokens(tokenizer))
    return bool(splits_bytes or splits_at_marks) and normalises_locally and added_tokens_keep_apart


def is_spacing(character: str) -> bool:
    """Whether a tokenizer may take it for white space."""
    return character.isspace() or character == SPACE_MARK


def _sought_tokens(tokenizer: Tokenizer) -> list[AddedToken]:
    """The added tokens that are looked for in a text, which control tokens are not."""
    added_tokens = tokenizer.get_added_tokens_decoder().values()
    return [token for token in added_tokens if not (token.special and tokenizer.encode_special_tokens)]


def _stays_in_its_chunk(token: AddedToken, tokenizer: Tokenizer) -> bool:
    """A word does, and so does a run of blanks such as ModernBERT's, unless it takes in what stands beside it."""
    content = token.content
    if token.normalized and tokenizer.normalizer:
        content = tokenizer.normalizer.normalize_str(content)
    blank_count = sum(map(is_spacing, content))
    is_word = bool(content) and blank_count == 0
    is_run_of_blanks = bool(content) and blank_count == len(content) and not token.single_word
    return (is_word or is_run_of_blanks) and not token.rstrip


def _steps(stage: Any, key_of_steps: str) -> list[dict[str, Any]]:
    """The definitions of a stage's steps. A sequence within a sequence stays one step, which is on no list here."""
    if stage is None:
        return []
    definition = json.loads(stage.__getstate__())
    return list(definition[key_of_steps]) if definition["type"] == "Sequence" else [definition]
