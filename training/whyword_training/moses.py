"""XLM's tokenizer, which is Moses and BPE in Python, as a `tokenizer.json` that a bundle can hold.

The BPE is exact. Moses's English rules, which transformers applies to every language, are one regular expression
here; docs/common-sense.md says how often that splits a text in another way.
"""

import re
from typing import Any

from tokenizers import Regex, Tokenizer, normalizers, pre_tokenizers, processors

from whyword.text.counting import runs_of
from whyword_training.word_end_bpe import word_end_bpe

_FULL_WIDTH_CHARACTERS = "，：？！（）；％～０１２３４５６７８９"
_FULL_WIDTH_OFFSET = 0xFEE0
_REPLACEMENTS = {
    "[‘’‚´`]": "'",
    "[“”„«»《》「」]|''": '"',
    "[–━]": "-",
    "—": " - ",
    "…": "...",
    "[。．]": ". ",
    "、": ",",
    "∶": ":",
    "【": "[",
    "】": "]",
    "〈": "<",
    "〉": ">",
    r'"\.': '."',
    '",': ',"',
    r"[^\P{C}\s]": "",
    **{character: chr(ord(character) - _FULL_WIDTH_OFFSET) for character in _FULL_WIDTH_CHARACTERS},
}
"""Moses's normalisation of punctuation: by each regular expression, what replaces it."""


def from_moses(tokenizer: Any) -> Tokenizer:
    """From a `transformers.XLMTokenizer`."""
    vocabulary = tokenizer.encoder
    merges = sorted(tokenizer.bpe_ranks, key=tokenizer.bpe_ranks.get)
    converted = word_end_bpe(tokenizer, vocabulary, merges)

    steps: list[Any] = [normalizers.Replace(Regex(pattern), plain) for pattern, plain in _REPLACEMENTS.items()]
    if tokenizer.do_lowercase_and_remove_accent:
        steps += [normalizers.Lowercase(), normalizers.NFD(), normalizers.Replace(Regex(r"\p{Mn}"), "")]
    converted.normalizer = normalizers.Sequence(steps)
    standing_apart = Regex(_pattern_of_what_stands_apart(tokenizer.sm.MosesTokenizer("en")))
    splitter = pre_tokenizers.Split(standing_apart, "isolated")
    converted.pre_tokenizer = pre_tokenizers.Sequence([splitter, pre_tokenizers.WhitespaceSplit()])
    converted.add_special_tokens([token for token in tokenizer.all_special_tokens if token in vocabulary])
    start = tokenizer.bos_token
    end = tokenizer.sep_token
    converted.post_processor = processors.TemplateProcessing(
        single=f"{start} $A {end}",
        pair=f"{start} $A {end} $B:1 {end}:1",
        special_tokens=[(start, vocabulary[start]), (end, vocabulary[end])],
    )
    return converted


def _pattern_of_what_stands_apart(moses: Any) -> str:
    """What Moses cuts off from its neighbours, in the order in which it decides. Its letters leave out Chinese."""
    listed_abbreviations = "|".join(re.escape(word) for word in moses.NONBREAKING_PREFIXES if "#" not in word)
    letter = f"[{_ranges(moses.IsAlpha)}]"
    in_word = _ranges(moses.IsAlnum + "-")

    ellipsis = r"\.{2,}"
    abbreviation = rf"(?<![{in_word}.])(?:{listed_abbreviations}|{letter}+(?:\.{letter}+)+)\.(?![{in_word}.])"
    full_stop = rf"\.(?![{in_word}])(?!\s+\p{{Ll}})"
    comma_outside_a_number = r"(?<!\p{N}),|,(?!\p{N})"
    contraction = rf"(?<={letter})'{letter}[{in_word}]*|(?<=\p{{N}})'s"
    other_symbol = rf"[^{in_word}\s.,]"
    return "|".join([ellipsis, abbreviation, full_stop, comma_outside_a_number, contraction, other_symbol])


def _ranges(characters: str) -> str:
    """The inside of a character class. Oniguruma refuses so many characters one by one."""
    runs = runs_of(map(ord, characters))
    return "".join(rf"\x{{{start:x}}}-\x{{{end - 1:x}}}" for start, end in runs)
