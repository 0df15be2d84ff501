"""A tokenizer of transformers as the setup of a bundle."""

from typing import Any

import transformers
from tokenizers import Regex, Tokenizer, pre_tokenizers, processors

from whyword.bundles.tokenizer_files import NAMED_TOKENS, TokenizerSetup, control_tokens
from whyword.errors import UnsupportedModel
from whyword_training.moses import from_moses
from whyword_training.word_end_bpe import END_OF_WORD, word_end_bpe

_GOES_ON = "@@"


def set_up(tokenizer: Any, name: str) -> TokenizerSetup:
    ours = _converted(tokenizer, name)
    ours.no_padding()
    ours.no_truncation()
    named = [getattr(tokenizer, key) for key in NAMED_TOKENS]
    return TokenizerSetup(
        ours,
        controls=control_tokens(ours, named, every_special=tokenizer.split_special_tokens),
        feeds_types="token_type_ids" in tokenizer.model_input_names,
        truncation_side=tokenizer.truncation_side,
        max_length=tokenizer.model_max_length,
        mask_token=tokenizer.mask_token,
    )


def _converted(tokenizer: Any, name: str) -> Tokenizer:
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
    added = [token for _, token in sorted(tokenizer.added_tokens_decoder.items())]
    vocabulary = {
        piece.removesuffix(_GOES_ON) if piece.endswith(_GOES_ON) else piece + END_OF_WORD: index
        for piece, index in tokenizer.encoder.items()
        if index not in tokenizer.added_tokens_decoder
    }
    vocabulary |= tokenizer.added_tokens_encoder
    merges = [merge for merge in sorted(tokenizer.bpe_ranks, key=tokenizer.bpe_ranks.get) if len(merge) == 2]

    ours = word_end_bpe(tokenizer, vocabulary, merges)
    ours.pre_tokenizer = pre_tokenizers.Split(Regex(r"\S+\n?"), "removed", invert=True)
    ours.add_tokens(added)
    start, end = tokenizer.cls_token, tokenizer.sep_token
    ours.post_processor = processors.TemplateProcessing(
        single=[start, "$A", end],
        pair=[start, "$A", end, end, "$B", end],
        special_tokens=[(start, tokenizer.cls_token_id), (end, tokenizer.sep_token_id)],
    )
    return ours
