"""XLM's tokenizer, which is Moses and BPE in Python, as a `tokenizer.json` that a bundle can hold.

The BPE is exact. Moses's English rules, which transformers applies to every language, are one regular expression
here; docs/common-sense.md says how often that splits a text in another way.
"""

import re
from typing import Any

from tokenizers import Regex, Tokenizer, normalizers, pre_tokenizers, processors

from whyword.text.counting import runs_of
from whyword_training.word_end_bpe import word_end_bpe

_PLAIN = {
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
} | {wide: chr(ord(wide) - 0xFEE0) for wide in "，：？！（）；％～０１２３４５６７８９"}


def from_moses(tokenizer: Any) -> Tokenizer:
    known = tokenizer.encoder
    merges = sorted(tokenizer.bpe_ranks, key=tokenizer.bpe_ranks.get)
    ours = word_end_bpe(tokenizer, known, merges)

    steps: list[Any] = [normalizers.Replace(Regex(pattern), plain) for pattern, plain in _PLAIN.items()]
    if tokenizer.do_lowercase_and_remove_accent:
        steps += [normalizers.Lowercase(), normalizers.NFD(), normalizers.Replace(Regex(r"\p{Mn}"), "")]
    ours.normalizer = normalizers.Sequence(steps)
    apart = pre_tokenizers.Split(Regex(_standing_apart(tokenizer.sm.MosesTokenizer("en"))), "isolated")
    ours.pre_tokenizer = pre_tokenizers.Sequence([apart, pre_tokenizers.WhitespaceSplit()])
    ours.add_special_tokens([token for token in tokenizer.all_special_tokens if token in known])
    start, end = tokenizer.bos_token, tokenizer.sep_token
    ours.post_processor = processors.TemplateProcessing(
        single=f"{start} $A {end}",
        pair=f"{start} $A {end} $B:1 {end}:1",
        special_tokens=[(start, known[start]), (end, known[end])],
    )
    return ours


def _standing_apart(moses: Any) -> str:
    """What Moses cuts off from its neighbours, in the order in which it decides. Its letters leave out Chinese."""
    short = "|".join(re.escape(word) for word in moses.NONBREAKING_PREFIXES if "#" not in word)
    letter, inside = f"[{_ranges(moses.IsAlpha)}]", _ranges(moses.IsAlnum + "-")
    return "|".join(
        [
            r"\.{2,}",
            rf"(?<![{inside}.])(?:{short}|{letter}+(?:\.{letter}+)+)\.(?![{inside}.])",
            rf"\.(?![{inside}])(?!\s+\p{{Ll}})",
            r"(?<!\p{N}),|,(?!\p{N})",
            rf"(?<={letter})'{letter}[{inside}]*|(?<=\p{{N}})'s",
            rf"[^{inside}\s.,]",
        ]
    )


def _ranges(characters: str) -> str:
    """The inside of a character class. Oniguruma refuses so many characters one by one."""
    runs = runs_of(map(ord, characters))
    return "".join(rf"\x{{{start:x}}}-\x{{{end - 1:x}}}" for start, end in runs)
