"""XLM's tokenizer, which is Moses and BPE in Python, as a `tokenizer.json` that a bundle can hold.

The BPE is exact. Moses's English rules, which transformers applies to every language, are one regular expression
here; docs/common-sense.md says how often that splits a text in another way.
"""

import re
from itertools import groupby
from typing import Any

from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, processors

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
    pairs = sorted(tokenizer.bpe_ranks, key=tokenizer.bpe_ranks.get)
    # XLM's vocabulary leaves out rare pieces that its merges still make. They get ids beyond the model's.
    pieces = dict.fromkeys(piece for pair in pairs for piece in (*pair, "".join(pair)) if piece not in known)
    vocabulary = known | {piece: number for number, piece in enumerate(pieces, len(tokenizer))}
    ours = Tokenizer(models.BPE(vocabulary, pairs, unk_token=tokenizer.unk_token, end_of_word_suffix="</w>"))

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
    points = enumerate(sorted(set(map(ord, characters))))
    runs = ([point for _, point in run] for _, run in groupby(points, lambda pair: pair[1] - pair[0]))
    return "".join(rf"\x{{{run[0]:x}}}-\x{{{run[-1]:x}}}" for run in runs)
