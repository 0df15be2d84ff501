"""The BPE of transformers' Python tokenizers whose merges mark the end of a word."""

from typing import Any

from tokenizers import Tokenizer, models

END_OF_WORD = "</w>"


def word_end_bpe(stock: Any, vocabulary: dict[str, int], merges: list[tuple[str, str]]) -> Tokenizer:
    """The merges make rare pieces that the vocabulary leaves out. Those get ids beyond the `stock` tokenizer's."""
    strays = dict.fromkeys(piece for merge in merges for piece in (*merge, "".join(merge)) if piece not in vocabulary)
    with_strays = vocabulary | {piece: index for index, piece in enumerate(strays, len(stock))}
    return Tokenizer(models.BPE(with_strays, merges, unk_token=stock.unk_token, end_of_word_suffix=END_OF_WORD))
