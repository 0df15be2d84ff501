"""Rows that are put together from their chunks' tokens, against the tokenizer on each whole text."""

import functools
import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import AddedToken, normalizers, pre_tokenizers, processors

from tests import tiny
from tests.bundles.tiny_tokenizers import SAVERS
from whyword.backends.onnx.chunks import ChunkTokenizer
from whyword.backends.onnx.controls import without_spellable_controls
from whyword.bundles.tokenizer_files import read_tokenizer

AWKWARD = [
    *" \n\t\r\u00a0\u200b\u200d\u3000\u0301\u0600\u0e33\uff9e▁¨.,'Σİ电😡",
    *("  ", "film", "Good", "a\u030a", "🇩🇰", "</s>", "[SEP]", "control 0", "x" * 101),
]
texts = st.lists(st.sampled_from(AWKWARD) | st.characters(codec="utf-8"), max_size=12).map("".join)

CHANGES = {
    "nothing": {},
    "folding": {"normalizer": normalizers.Sequence([normalizers.NFKD(), normalizers.Lowercase()])},
    "composing": {"normalizer": normalizers.NFKC()},
    "uncased": {"normalizer": normalizers.BertNormalizer(lowercase=True, strip_accents=True)},
    "digits": {"pre_tokenizer": pre_tokenizers.Sequence([pre_tokenizers.Whitespace(), pre_tokenizers.Digits()])},
}


def build(family, **stages):
    tokenizer, _ = without_spellable_controls(tiny.tokenizer(family).backend_tokenizer.to_str())
    for name, stage in stages.items():
        setattr(tokenizer, name, stage)
    return tokenizer


@functools.cache
def changed(family, change):
    return ChunkTokenizer.of(build(family, **CHANGES[change]))


def assert_reads_as_the_tokenizer(by_chunks, texts):
    for row, text in zip(by_chunks.rows(texts) or (), texts, strict=False):
        whole = by_chunks.tokenizer.encode(text)
        assert (list(row.ids), list(row.types)) == (whole.ids, whole.type_ids)


@pytest.mark.parametrize(
    ("family", "change"),
    [
        *itertools.product(["bert", "xlm-roberta"], CHANGES),
        *itertools.product(["roberta", "modernbert", "deberta-v2"], ["nothing", "folding", "composing", "uncased"]),
    ],
)
@given(st.lists(texts, min_size=1, max_size=3))
def test_a_row_of_chunks_is_the_whole_texts(family, change, texts):
    by_chunks = changed(family, change)

    assert len(by_chunks.rows(tiny.SENTENCES[:5])) == 5
    assert_reads_as_the_tokenizer(by_chunks, texts)


@pytest.mark.parametrize("make", SAVERS)
def test_runs_of_blanks_and_added_tokens_stay_within_their_chunks(tmp_path, make):
    SAVERS[make](tmp_path)
    setup = read_tokenizer(tmp_path, {}, default_class="TokenizersBackend")
    tokenizer, _ = without_spellable_controls(setup.definition())
    tokenizer.add_tokens([AddedToken("<e1>", lstrip=True, normalized=False), AddedToken("fi", single_word=True)])
    by_chunks = ChunkTokenizer.of(tokenizer)
    pieces = [" ", "\n", "a", "fi", "<e1>", "▁", "\x01"]

    assert len(by_chunks.rows([*tiny.SENTENCES[:5], " two  spaces, \n\n a line "])) == 6
    for text in map("".join, itertools.product(pieces, repeat=5)):
        assert_reads_as_the_tokenizer(by_chunks, [text])


@pytest.mark.embedded
@pytest.mark.parametrize("name", ["xlmr-sentiment", "mbert-sentiment"])
def test_the_embedded_models_rows_of_chunks_are_the_whole_texts(embedded, name):
    by_chunks = embedded(name).classifier.backend.tokens._by_chunks

    @settings(max_examples=1000)
    @given(texts)
    def check(text):
        assert_reads_as_the_tokenizer(by_chunks, [text])

    assert len(by_chunks.rows(tiny.SENTENCES[:5])) == 5
    check()


def test_an_accent_on_a_space_is_left_to_the_tokenizer():
    assert changed("xlm-roberta", "nothing").rows(["a film", "a \u0301film"]) is None


@pytest.mark.parametrize(
    "stages",
    [
        {"normalizer": normalizers.Replace("not good", "bad")},
        {"pre_tokenizer": None},
        {"pre_tokenizer": pre_tokenizers.Metaspace(split=False)},
        {"pre_tokenizer": pre_tokenizers.ByteLevel(use_regex=False)},
        {"pre_tokenizer": pre_tokenizers.Metaspace(), "normalizer": normalizers.Strip()},
        {"pre_tokenizer": pre_tokenizers.ByteLevel(), "normalizer": normalizers.Replace(" ", "▁")},
        {
            "pre_tokenizer": pre_tokenizers.Sequence(
                [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace(prepend_scheme="first")]
            )
        },
        {"post_processor": processors.TemplateProcessing("<s> $A <s> $A", special_tokens=[("<s>", 0)])},
        {"post_processor": processors.TemplateProcessing("<s> $A:1", special_tokens=[("<s>", 0)])},
        {"post_processor": processors.ByteLevel()},
    ],
)
def test_a_tokenizer_that_may_read_across_a_space_or_frames_a_text_otherwise_is_left_alone(stages):
    assert ChunkTokenizer.of(build("xlm-roberta", **stages)) is None


@pytest.mark.parametrize("family", ["bert", "modernbert", "deberta-v2"])
@pytest.mark.parametrize("token", ["not good", AddedToken("<e1>", rstrip=True)])
def test_an_added_token_may_hold_a_space_so_its_tokenizer_is_left_alone(family, token):
    tokenizer = build(family)
    tokenizer.add_tokens([token])

    assert ChunkTokenizer.of(tokenizer) is None
