"""The tokenizers of ModernBERT, mmBERT and DeBERTa, read without torch, against transformers."""

import functools
import itertools
import json
import unicodedata

import numpy as np
import pytest
import transformers
from hypothesis import given
from hypothesis import strategies as st

import whyword
from tests import tiny
from tests.bundles.tiny_tokenizers import FAMILY_OF, SAVERS
from whyword.backends.onnx.tokens import BundleTokenizer
from whyword.bundles.bundle import Manifest
from whyword.bundles.tokenizer_files import read_tokenizer
from whyword.text.shares import token_shares, visible_places
from whyword.text.words import split_words

DEFAULT_CLASSES = {"modernbert": "TokenizersBackend", "deberta-v2": "DebertaV2Tokenizer"}
AWKWARD = [
    *"   \n\t\r\x01\u00a0\u200b\u3000\u0301\uff21▁¨.,'Σİ电😡",
    *("  ", "\n\n", "film", " film", "Good", "'s", "a\u030a", "</s>", "|||EMAIL_ADDRESS|||", "<|endoftext|>"),
]
texts = st.lists(st.sampled_from(AWKWARD) | st.characters(codec="utf-8"), max_size=12).map("".join)
passages = st.tuples(texts) | st.tuples(texts, texts.filter(bool))


def both_tokenizers(folder, family):
    """That of a bundle, and that of transformers."""
    config = {"model_type": family}
    (folder / "config.json").write_text(json.dumps(config))
    setup = read_tokenizer(folder, config, default_class=DEFAULT_CLASSES[family])
    (folder / "bundled.json").write_text(setup.definition(), encoding="utf-8")
    manifest = Manifest.model_construct(window=512, feeds_types=setup.feeds_types)
    return BundleTokenizer(folder / "bundled.json", manifest), transformers.AutoTokenizer.from_pretrained(folder)


@pytest.fixture(scope="module")
def tokenizers(tmp_path_factory):
    @functools.cache
    def build(make, **settings):
        folder = tmp_path_factory.mktemp(make)
        if make in SAVERS:
            SAVERS[make](folder)
        else:
            tiny.tokenizer(make).save_pretrained(folder)
        tiny.edit(folder / "tokenizer_config.json", **settings)
        return both_tokenizers(folder, FAMILY_OF.get(make, make))

    return build


def assert_reads_as_transformers(ours, theirs, passage):
    expected = theirs(*passage, return_offsets_mapping=True)
    ids = expected["input_ids"]
    encoded = ours.encode(passage)

    assert list(encoded.row.ids) == ids
    assert list(encoded.row.types) == expected.get("token_type_ids", [0] * len(ids))
    assert [tuple(place) for place in encoded.places[:, 1:].tolist()] == expected["offset_mapping"]
    assert ours.rows([passage]) == [encoded.row]


@pytest.mark.parametrize("make", [*SAVERS, "deberta-v2"])
@given(passages)
def test_ids_types_and_offsets_are_those_of_transformers(tokenizers, make, passage):
    assert_reads_as_transformers(*tokenizers(make), passage)


@pytest.mark.parametrize("make", ["deberta-v3", "deberta-v2"])
@pytest.mark.parametrize("flags", list(itertools.product([False, True], repeat=3)))
@given(passages)
def test_debertas_options(tokenizers, make, flags, passage):
    settings = dict(zip(["do_lower_case", "split_by_punct", "add_prefix_space"], flags, strict=True))

    assert_reads_as_transformers(*tokenizers(make, tokenizer_class="DebertaV2TokenizerFast", **settings), passage)


@pytest.mark.parametrize("settings", [{"unk_id": 2}, {"unk_id": ...}, {}])
def test_debertas_unknown_id_is_a_setting_if_its_token_is_no_piece(tokenizers, settings):
    ours, theirs = tokenizers("deberta-v2", unk_token="<?>", **settings)

    assert_reads_as_transformers(ours, theirs, ("a 😡 film",))


@pytest.mark.parametrize("named", ["BertTokenizer", "RobertaTokenizerFast", "GemmaTokenizer", "LlamaTokenizer"])
def test_modernbert_takes_its_tokenizer_as_saved_whatever_class_is_named(tokenizers, named):
    assert_reads_as_transformers(*tokenizers("mmbert", tokenizer_class=named), ("A warm film", "The plot"))


@pytest.mark.parametrize("make", SAVERS)
def test_no_text_spells_a_control_token(tokenizers, make):
    ours, theirs = tokenizers(make)
    controls = [theirs.cls_token, theirs.sep_token, theirs.pad_token, theirs.mask_token]
    text = "a " + " ".join(controls) + "".join(controls)

    for row in (ours.encode((text,)).row, *ours.rows([(text,)])):
        assert not set(row.ids[1:-1]) & set(theirs.convert_tokens_to_ids(controls))
        assert (row.ids[0], row.ids[-1]) == (theirs.cls_token_id, theirs.sep_token_id)


@pytest.mark.parametrize("make", SAVERS)
def test_each_token_lies_in_the_word_that_it_spells(tokenizers, make):
    ours, theirs = tokenizers(make)
    passage = ("A  warm film\n\nen da\u030arlig plot", "Good music")
    words = split_words(passage)
    encoded = ours.encode(passage)

    shares = token_shares(words, visible_places(passage, encoded.places))

    spelled = [theirs.decode(np.array(encoded.row.ids)[share == 1]) for share in shares]
    composed = [unicodedata.normalize("NFC", word.strip()) for word in spelled]
    assert composed == ["A", "warm", "film", "en", "dårlig", "plot", "Good", "music"]


@pytest.mark.parametrize("family", ["roberta", "modernbert", "deberta-v2", "xlm-roberta"])
@pytest.mark.parametrize("blanks", [" ", "  ", "\n", "\n\n", " \n ", "\t"], ids=repr)
def test_a_word_has_its_own_space_and_no_other_blank(checkpoints, family, blanks):
    passage = (f"good{blanks}0 film",)  # No piece has both a space and a digit.
    encoded = whyword.load(checkpoints(family)).classifier.backend.tokens.encode(passage)

    shares = token_shares(split_words(passage), visible_places(passage, encoded.places))

    pieces = tiny.tokenizer(family).convert_ids_to_tokens(np.array(encoded.row.ids)[shares[1] > 0].tolist())
    has_own_space = blanks.endswith(" ") or family == "xlm-roberta"
    assert [piece.replace("\u0120", "▁") for piece in pieces] == (["▁", "0"] if has_own_space else ["0"])
