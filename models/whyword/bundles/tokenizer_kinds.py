"""The BERT family's tokenizer classes. As in transformers 5, each keeps only the vocabulary of a tokenizer.json."""

import base64
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

from whyword.bundles.known_keys import needs_torch

Settings = Mapping[str, Any]
"""Those of tokenizer_config.json, with each named token as a string."""

_BERT_TOKENS = {"unk": "[UNK]", "sep": "[SEP]", "pad": "[PAD]", "cls": "[CLS]", "mask": "[MASK]"}
_ROBERTA_TOKENS = {
    "bos": "<s>",
    "eos": "</s>",
    "unk": "<unk>",
    "sep": "</s>",
    "pad": "<pad>",
    "cls": "<s>",
    "mask": "<mask>",
}


@dataclass(frozen=True)
class TokenizerKind:
    build: Callable[[Path, dict[str, Any], Settings], Tokenizer]
    """From the folder, its tokenizer.json, which may be empty, and the settings."""
    frame: Callable[[Tokenizer, Settings], Any]
    """The post-processor, which puts control tokens around the texts."""
    named_tokens: Mapping[str, str]
    feeds_types: bool = False


def _vocabulary(saved: dict[str, Any], kind: type, name: str) -> Any:
    vocabulary = saved["model"]["vocab"]
    if not isinstance(vocabulary, kind) or saved["model"].get("type", name) != name:
        raise needs_torch(f"has a tokenizer.json that is not the {name} of its tokenizer_class")
    return vocabulary


def _file(folder: Path, name: str) -> str:
    if not (folder / name).is_file():
        raise needs_torch(f"has no tokenizer.json and no {name}")
    return str(folder / name)


def _word_pieces(folder: Path, saved: dict[str, Any], settings: Settings) -> Tokenizer:
    if saved:
        vocabulary = _vocabulary(saved, dict, "WordPiece")
    else:
        vocabulary = models.WordPiece.read_file(_file(folder, "vocab.txt"))
    tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token=settings["unk_token"]))
    tokenizer.normalizer = normalizers.BertNormalizer(
        handle_chinese_chars=settings.get("tokenize_chinese_chars", True),
        strip_accents=settings.get("strip_accents"),
        lowercase=settings.get("do_lower_case", True),
    )
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    return tokenizer


def _byte_pairs(folder: Path, saved: dict[str, Any], settings: Settings) -> Tokenizer:
    if saved:
        vocabulary = _vocabulary(saved, dict, "BPE")
        pairs = (merge.split(" ") if isinstance(merge, str) else merge for merge in saved["model"]["merges"])
        merges = [(left, right) for left, right in pairs]
    else:
        vocabulary, merges = models.BPE.read_file(_file(folder, "vocab.json"), _file(folder, "merges.txt"))
    tokenizer = Tokenizer(models.BPE(vocabulary, merges, continuing_subword_prefix="", end_of_word_suffix=""))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=settings.get("add_prefix_space", False))
    return tokenizer


def _unigram(saved: dict[str, Any], settings: Settings, *, unknown: str | None) -> Tokenizer:
    """Without the name of the `unknown` piece, it is the fourth."""
    if not saved:
        raise needs_torch("has its sentence pieces in no tokenizer.json")
    vocabulary = [tuple(piece) for piece in _vocabulary(saved, list, "Unigram")]
    places = (index for index, (piece, _) in enumerate(vocabulary) if piece == unknown)
    tokenizer = Tokenizer(models.Unigram(vocabulary, 3 if unknown is None else next(places, 0), False))
    normalizer = saved.get("normalizer") or {}
    for step in normalizer.get("normalizers", [normalizer]):
        if step.get("type") == "Precompiled":
            tokenizer.normalizer = normalizers.Precompiled(base64.b64decode(step["precompiled_charsmap"]))
            break
    prepend = "always" if settings.get("add_prefix_space", True) else "never"
    steps = [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace(prepend_scheme=prepend)]
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(steps)
    return tokenizer


def _xlm_roberta(_: Path, saved: dict[str, Any], settings: Settings) -> Tokenizer:
    return _unigram(saved, settings, unknown=None)


def _camembert(_: Path, saved: dict[str, Any], settings: Settings) -> Tokenizer:
    return _unigram(saved, settings, unknown=settings["unk_token"])


def _as_saved(folder: Path, saved: dict[str, Any], _: Settings) -> Tokenizer:
    return Tokenizer.from_file(_file(folder, "tokenizer.json"))


def _with_id(tokenizer: Tokenizer, token: str) -> tuple[str, int]:
    index = tokenizer.token_to_id(token)
    assert index is not None, "every named token has been added"
    return token, index


def _bert_frame(tokenizer: Tokenizer, settings: Settings) -> Any:
    return processors.BertProcessing(*(_with_id(tokenizer, settings[key]) for key in ("sep_token", "cls_token")))


def _roberta_frame(tokenizer: Tokenizer, settings: Settings) -> Any:
    end, start = (_with_id(tokenizer, settings[key]) for key in ("sep_token", "cls_token"))
    return processors.RobertaProcessing(end, start, True, settings.get("add_prefix_space", False))


def _unigram_frame(tokenizer: Tokenizer, settings: Settings) -> Any:
    start, end = settings["bos_token"], settings["eos_token"]
    return processors.TemplateProcessing(
        single=[start, "$A", end],
        pair=[start, "$A", end, end, "$B", end],
        special_tokens=[_with_id(tokenizer, start), _with_id(tokenizer, end)],
    )


def _saved_frame(tokenizer: Tokenizer, _: Settings) -> Any:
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
    "PreTrainedTokenizer": _GENERIC,
    "TokenizersBackend": _GENERIC,
}
CLASS_OF_MODEL = {
    "bert": "BertTokenizer",
    "distilbert": "BertTokenizer",
    "roberta": "RobertaTokenizer",
    "xlm-roberta": "XLMRobertaTokenizer",
    "camembert": "CamembertTokenizer",
}
