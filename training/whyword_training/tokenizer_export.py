"""A tokenizer of transformers as the setup of a bundle."""

from typing import Any

import transformers
from tokenizers import Regex, Tokenizer, pre_tokenizers, processors

from whyword.bundles.tokenizer_files import NAMED_TOKENS, TokenizerSetup, control_tokens
from whyword.errors import UnsupportedModel
from whyword_training.moses import from_moses
from whyword_training.word_end_bpe import END_OF_WORD, word_end_bpe

_CONTINUATION_MARK = "@@"


def set_up(tokenizer: Any, name: str) -> TokenizerSetup:
    """From the tokenizer of the model `name`. One that is Python code is refused, but for the classes below."""
    converted = _convert(tokenizer, name)
    converted.no_padding()
    converted.no_truncation()
    named_tokens = [getattr(tokenizer, key) for key in NAMED_TOKENS]
    return TokenizerSetup(
        converted,
        controls=control_tokens(converted, named_tokens, every_special=tokenizer.split_special_tokens),
        feeds_types="token_type_ids" in tokenizer.model_input_names,
        truncation_side=tokenizer.truncation_side,
        max_length=tokenizer.model_max_length,
        mask_token=tokenizer.mask_token,
    )


def _convert(tokenizer: Any, name: str) -> Tokenizer:
    if hasattr(tokenizer, "backend_tokenizer"):
        return Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
    if isinstance(tokenizer, transformers.XLMTokenizer):
        return from_moses(tokenizer)
    if getattr(tokenizer, "normalization", False):
        raise UnsupportedModel(f"the tokenizer of {name} has normalization on, which is Python code; turn it off")
    if isinstance(tokenizer, transformers.PhobertTokenizer | transformers.BertweetTokenizer):
        return _from_fast_bpe(tokenizer)
    raise UnsupportedModel(
        f"the tokenizer_class of {name}, {type(tokenizer).__name__}, is Python code that a bundle cannot hold"
    )


def _from_fast_bpe(tokenizer: Any) -> Tokenizer:
    """PhoBERT's and BERTweet's. Their merges mark a word's end, and their vocabulary a piece that goes on."""
    added_by_id = tokenizer.added_tokens_decoder
    vocabulary = {
        _marked_as_in_merges(piece): token_id
        for piece, token_id in tokenizer.encoder.items()
        if token_id not in added_by_id
    }
    vocabulary |= tokenizer.added_tokens_encoder
    by_rank = sorted(tokenizer.bpe_ranks, key=tokenizer.bpe_ranks.get)
    merges = [merge for merge in by_rank if len(merge) == 2]

    converted = word_end_bpe(tokenizer, vocabulary, merges)
    converted.pre_tokenizer = pre_tokenizers.Split(Regex(r"\S+\n?"), "removed", invert=True)
    converted.add_tokens([token for _, token in sorted(added_by_id.items())])
    start = tokenizer.cls_token
    end = tokenizer.sep_token
    converted.post_processor = processors.TemplateProcessing(
        single=[start, "$A", end],
        pair=[start, "$A", end, end, "$B", end],
        special_tokens=[(start, tokenizer.cls_token_id), (end, tokenizer.sep_token_id)],
    )
    return converted


def _marked_as_in_merges(piece: str) -> str:
    if piece.endswith(_CONTINUATION_MARK):
        return piece.removesuffix(_CONTINUATION_MARK)
    return piece + END_OF_WORD
