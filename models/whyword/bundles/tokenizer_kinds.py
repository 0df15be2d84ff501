"""Tokenizer classes of transformers 5. All but the generic one keep only the vocabulary of a tokenizer.json."""

import base64
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, processors

from whyword.bundles.known_keys import needs_torch

TokenizerSettings = Mapping[str, Any]
"""Those of tokenizer_config.json, with each named token as a string."""

TokenizerJson = Mapping[str, Any]
"""The content of tokenizer.json, which is empty if there is no such file."""

GENERIC_CLASS = "TokenizersBackend"
"""It takes a tokenizer.json as it is."""

_UNKNOWN_ID_OF_XLM_ROBERTA = 3
_UNKNOWN_ID_OF_DEBERTA = 1

_BERT_TOKENS = {
    "unk_token": "[UNK]",
    "sep_token": "[SEP]",
    "pad_token": "[PAD]",
    "cls_token": "[CLS]",
    "mask_token": "[MASK]",
}
_DEBERTA_TOKENS = {"bos_token": "[CLS]", "eos_token": "[SEP]", **_BERT_TOKENS}
_ROBERTA_TOKENS = {
    "bos_token": "<s>",
    "eos_token": "</s>",
    "unk_token": "<unk>",
    "sep_token": "</s>",
    "pad_token": "<pad>",
    "cls_token": "<s>",
    "mask_token": "<mask>",
}


@dataclass(frozen=True)
class TokenizerKind:
    """What one tokenizer class of transformers does."""

    build: Callable[[Path, TokenizerJson, TokenizerSettings], Tokenizer]
    """Makes the tokenizer of a folder, without its added tokens."""
    frame: Callable[[Tokenizer, TokenizerSettings], Any]
    """Makes the post-processor, which puts control tokens around the texts."""
    named_tokens: Mapping[str, str]
    """The defaults of settings such as `unk_token`."""
    feeds_types: bool = False


def _vocabulary(tokenizer_json: TokenizerJson, container: type, algorithm: str) -> Any:
    model = tokenizer_json["model"]
    vocabulary = model["vocab"]
    if not isinstance(vocabulary, container) or model.get("type", algorithm) != algorithm:
        raise needs_torch(f"has a tokenizer.json that is not the {algorithm} of its tokenizer_class")
    return vocabulary


def _required_file(folder: Path, name: str) -> str:
    if not (folder / name).is_file():
        raise needs_torch(f"has no tokenizer.json and no {name}")
    return str(folder / name)


def _word_pieces(folder: Path, tokenizer_json: TokenizerJson, settings: TokenizerSettings) -> Tokenizer:
    if tokenizer_json:
        vocabulary = _vocabulary(tokenizer_json, dict, "WordPiece")
    else:
        vocabulary = models.WordPiece.read_file(_required_file(folder, "vocab.txt"))
    tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token=settings["unk_token"]))
    tokenizer.normalizer = normalizers.BertNormalizer(
        handle_chinese_chars=settings.get("tokenize_chinese_chars", True),
        strip_accents=settings.get("strip_accents"),
        lowercase=settings.get("do_lower_case", True),
    )
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    return tokenizer


def _byte_pairs(folder: Path, tokenizer_json: TokenizerJson, settings: TokenizerSettings) -> Tokenizer:
    if tokenizer_json:
        vocabulary = _vocabulary(tokenizer_json, dict, "BPE")
        saved_merges = tokenizer_json["model"]["merges"]
        pairs = (merge.split(" ") if isinstance(merge, str) else merge for merge in saved_merges)
        merges = [(left, right) for left, right in pairs]
    else:
        vocabulary, merges = models.BPE.read_file(
            _required_file(folder, "vocab.json"), _required_file(folder, "merges.txt")
        )
    tokenizer = Tokenizer(models.BPE(vocabulary, merges, continuing_subword_prefix="", end_of_word_suffix=""))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=settings.get("add_prefix_space", False))
    return tokenizer


def _sentence_pieces(tokenizer_json: TokenizerJson) -> list[tuple[str, float]]:
    """Each piece with its score."""
    if not tokenizer_json:
        raise needs_torch("has its sentence pieces in no tokenizer.json")
    return [(piece, score) for piece, score in _vocabulary(tokenizer_json, list, "Unigram")]


def _character_table(tokenizer_json: TokenizerJson) -> normalizers.Normalizer | None:
    """SentencePiece's. transformers keeps it, and drops the other saved normalisers."""
    normalizer = tokenizer_json.get("normalizer") or {}
    for step in normalizer.get("normalizers", [normalizer]):
        if step.get("type") == "Precompiled":
            return normalizers.Precompiled(base64.b64decode(step["precompiled_charsmap"]))
    return None


def _unigram(tokenizer_json: TokenizerJson, settings: TokenizerSettings, *, unknown_piece: str | None) -> Tokenizer:
    """Without an `unknown_piece`, its id is that of XLM-R."""
    vocabulary = _sentence_pieces(tokenizer_json)
    if unknown_piece is None:
        unknown_id = _UNKNOWN_ID_OF_XLM_ROBERTA
    else:
        pieces = [piece for piece, _score in vocabulary]
        unknown_id = pieces.index(unknown_piece) if unknown_piece in pieces else 0
    tokenizer = Tokenizer(models.Unigram(vocabulary, unk_id=unknown_id, byte_fallback=False))
    tokenizer.normalizer = _character_table(tokenizer_json)
    prepend_scheme = "always" if settings.get("add_prefix_space", True) else "never"
    steps = [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace(prepend_scheme=prepend_scheme)]
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(steps)
    return tokenizer


def _xlm_roberta(_: Path, tokenizer_json: TokenizerJson, settings: TokenizerSettings) -> Tokenizer:
    return _unigram(tokenizer_json, settings, unknown_piece=None)


def _camembert(_: Path, tokenizer_json: TokenizerJson, settings: TokenizerSettings) -> Tokenizer:
    return _unigram(tokenizer_json, settings, unknown_piece=settings["unk_token"])


def _deberta(_: Path, tokenizer_json: TokenizerJson, settings: TokenizerSettings) -> Tokenizer:
    vocabulary = _sentence_pieces(tokenizer_json)
    unknown_piece = (settings["unk_token"], 0.0)
    if unknown_piece in vocabulary:
        unknown_id = vocabulary.index(unknown_piece)
    else:
        unknown_id = settings.get("unk_id", _UNKNOWN_ID_OF_DEBERTA)
    tokenizer = Tokenizer(models.Unigram(vocabulary, unk_id=unknown_id, byte_fallback=False))
    tokenizer.normalizer = _deberta_normalizer(tokenizer_json, settings)

    prepend_scheme = "always" if settings.get("add_prefix_space", True) else "first"
    steps: list[pre_tokenizers.PreTokenizer] = [pre_tokenizers.Punctuation()] if settings.get("split_by_punct") else []
    steps.append(pre_tokenizers.Metaspace(prepend_scheme=prepend_scheme))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(steps)
    return tokenizer


def _deberta_normalizer(tokenizer_json: TokenizerJson, settings: TokenizerSettings) -> normalizers.Normalizer:
    steps: list[normalizers.Normalizer] = [normalizers.Lowercase()] if settings.get("do_lower_case") else []
    strip_end = normalizers.Strip(left=False, right=True)
    character_table = _character_table(tokenizer_json)
    if character_table is None:
        steps += [normalizers.Replace(Regex(r"\s{2,}|[\n\r\t]"), " "), normalizers.NFC(), strip_end]
    else:
        steps += [character_table, strip_end, normalizers.Replace(Regex(" {2,}"), " ")]
    return normalizers.Sequence(steps)


def _as_saved(folder: Path, tokenizer_json: TokenizerJson, _: TokenizerSettings) -> Tokenizer:
    return Tokenizer.from_file(_required_file(folder, "tokenizer.json"))


def _with_id(tokenizer: Tokenizer, token: str) -> tuple[str, int]:
    token_id = tokenizer.token_to_id(token)
    assert token_id is not None, "every named token has been added"
    return token, token_id


def _bert_frame(tokenizer: Tokenizer, settings: TokenizerSettings) -> Any:
    end = _with_id(tokenizer, settings["sep_token"])
    start = _with_id(tokenizer, settings["cls_token"])
    return processors.BertProcessing(end, start)


def _roberta_frame(tokenizer: Tokenizer, settings: TokenizerSettings) -> Any:
    end = _with_id(tokenizer, settings["sep_token"])
    start = _with_id(tokenizer, settings["cls_token"])
    add_prefix_space = settings.get("add_prefix_space", False)
    return processors.RobertaProcessing(end, start, trim_offsets=True, add_prefix_space=add_prefix_space)


def _unigram_frame(tokenizer: Tokenizer, settings: TokenizerSettings) -> Any:
    start = settings["bos_token"]
    end = settings["eos_token"]
    return processors.TemplateProcessing(
        single=[start, "$A", end],
        pair=[start, "$A", end, end, "$B", end],
        special_tokens=[_with_id(tokenizer, start), _with_id(tokenizer, end)],
    )


def _saved_frame(tokenizer: Tokenizer, _: TokenizerSettings) -> Any:
    if tokenizer.post_processor is None:
        raise needs_torch("has a tokenizer.json that adds no control tokens")
    return tokenizer.post_processor


_GENERIC = TokenizerKind(_as_saved, _saved_frame, {})
KINDS = {
    "BertTokenizer": TokenizerKind(_word_pieces, _bert_frame, _BERT_TOKENS, feeds_types=True),
    "DistilBertTokenizer": TokenizerKind(_word_pieces, _bert_frame, _BERT_TOKENS),
    "RobertaTokenizer": TokenizerKind(_byte_pairs, _roberta_frame, _ROBERTA_TOKENS),
    "XLMRobertaTokenizer": TokenizerKind(_xlm_roberta, _unigram_frame, _ROBERTA_TOKENS),
    "CamembertTokenizer": TokenizerKind(_camembert, _unigram_frame, _ROBERTA_TOKENS),
    "DebertaV2Tokenizer": TokenizerKind(_deberta, _bert_frame, _DEBERTA_TOKENS, feeds_types=True),
    "PreTrainedTokenizer": _GENERIC,
    GENERIC_CLASS: _GENERIC,
}
"""By the name of the class, without "Fast"."""
