"""The BPE of transformers' Python tokenizers whose merges mark the end of a word."""

from typing import Any

from tokenizers import Tokenizer, models

END_OF_WORD = "</w>"


def word_end_bpe(stock_tokenizer: Any, vocabulary: dict[str, int], merges: list[tuple[str, str]]) -> Tokenizer:
    """A tokenizer with that BPE alone, for the caller to complete.

    The merges make rare pieces that the vocabulary leaves out. Those get ids beyond the `stock_tokenizer`'s.
    """
    pieces_of_merges = []
    for left, right in merges:
        pieces_of_merges += [left, right, left + right]
    missing_pieces = dict.fromkeys(piece for piece in pieces_of_merges if piece not in vocabulary)
    new_ids = {piece: token_id for token_id, piece in enumerate(missing_pieces, start=len(stock_tokenizer))}
    bpe = models.BPE(vocabulary | new_ids, merges, unk_token=stock_tokenizer.unk_token, end_of_word_suffix=END_OF_WORD)
    return Tokenizer(bpe)
