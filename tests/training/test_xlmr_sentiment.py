import re
from collections import Counter

import pytest

from loadtests import everyday
from tests.data.test_corpora import DATA, needs_data
from whyword.data.examples import read_examples
from xlmr_sentiment.examples import second_stage

TREES = """\
(3 (3 (2 Not) (1 bad)) (2 (2 (2 at) (2 all)) (2 .)))
(1 (2 It) (1 (2 (2 does) (2 n't)) (2 (3 work) (2 .))))
(4 (4 Great) (2 (2 hotel) (2 !)))
(1 (2 Ponds) (1 (2 (2 are) (2 n't)) (3 (3 grand) (2 .))))
(4 (4 Splendid) (2 (2 ponds) (2 .)))
"""


def words_of(text):
    return tuple(re.findall(r"\w+", text.lower().replace("n't", " not")))


def everyday_sentences_among(texts):
    return {words_of(text) for text in texts} & {words_of(sentence.text) for sentence in everyday.read()}


def texts_of(stage):
    return [example.text for example in stage.labelled] + stage.replayed


@pytest.fixture
def stage(tmp_path):
    (tmp_path / "train.txt").write_text(TREES)
    return second_stage(tmp_path / "train.txt", seed=0)


def test_the_everyday_sentences_are_distinct_and_balanced():
    sentences = everyday.read()

    counts = Counter((sentence.language, sentence.gold, sentence.is_negated) for sentence in sentences)

    assert len({sentence.text for sentence in sentences}) == 400
    assert {(is_negated, count) for (_, _, is_negated), count in counts.items()} == {(True, 20), (False, 30)}


def test_no_everyday_sentence_is_trained_on_though_the_trees_hold_three(stage):
    assert everyday_sentences_among(texts_of(stage)) == set()


def test_negated_texts_are_taught_their_label_and_the_others_are_replayed(stage):
    label_by_text = {example.text: example.label for example in stage.labelled}

    assert label_by_text["Ponds aren't grand ."] == "negative"
    assert "Splendid ponds ." in stage.replayed
    assert not any("n't" in text for text in stage.replayed)


def test_a_negated_adjective_has_the_other_label(stage):
    def labels_of(*words):
        return {example.label for example in stage.labelled if words_of(example.text) == words}

    assert labels_of("not", "good", "at", "all") == labels_of("bad") == {"negative"}
    assert labels_of("definitely", "not", "bad") == labels_of("good") == {"positive"}


@needs_data
def test_neither_stage_draws_an_everyday_sentence_from_sst():
    trees = DATA / "sst" / "train.txt"

    first_stage = [example.text for example in read_examples(trees, phrases=4000)]

    assert everyday_sentences_among(first_stage + texts_of(second_stage(trees, seed=0))) == set()
