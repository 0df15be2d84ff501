import random
import re

import pytest

import whyword
from whyword.text.phrases import Phrase, with_phrase, without_phrases
from whyword.text.vocabulary import Vocabulary, control_words


@pytest.mark.parametrize(
    ("text", "phrases", "left"),
    [
        ("Verified buyer, VERIFIED twice", ["verified"], "buyer, twice"),
        ("unverified stays", ["verified"], "unverified stays"),
        ("five  stars and five more stars", ["Five stars"], "and five more stars"),
        ("I don\u2019t care", ["don't"], "I care"),
        ("cafe\u0301 noir", ["caf\u00e9"], "noir"),
        ("a b c d", ["a b", "b c"], "d"),
        ("ha ha ha !", ["ha ha"], "!"),
        ("这个已认证的产品很好", ["认证"], "这个已的产品很好"),
        ("好像很 好", ["好"], "好像很"),
        ("هذا المنتج موثق جدا", ["موثق"], "هذا المنتج جدا"),
        ("great 👍 film", ["👍"], "great film"),
        ("verified", ["verified"], ""),
        ("well-made, good,bad and so--so", ["-", ","], "well made good bad and so so"),
        ("Spielberg's film, à l'hôtel", ["spielberg", "hôtel"], "'s film, à l'"),
        ("Great.Verified status:verified at amazon.com", ["verified", "amazon.com"], "Great. status: at"),
        ("I can't give 3.5", ["can", "5"], "I can't give 3.5"),
        ("so \u2764\ufe0f veri\u00adfied e\u2011mail here", ["\u2764", "verified", "e-mail"], "so here"),
        ("この ﾚﾋﾞｭｰ です", ["レビュー"], "この です"),
    ],
)
def test_every_place_of_a_phrase_is_deleted(text, phrases, left):
    assert without_phrases((text,), map(Phrase.of, phrases)) == (left,)


def test_a_phrase_does_not_reach_across_a_pair():
    assert not Phrase.of("five stars").is_in(("it got five", "stars shine"))
    assert without_phrases(("five stars here", "and five stars"), [Phrase.of("five stars")]) == ("here", "and")


def test_a_blank_phrase_is_refused():
    with pytest.raises(whyword.InvalidInput, match="holds no word"):
        Phrase.of(" \u200b")


def test_an_insertion_reaches_every_gap_and_parts_nothing():
    texts = {with_phrase(("It's well-made, really.",), Phrase.of("X"), place / 20)[0] for place in range(21)}

    assert texts == {
        "X It's well-made, really.",
        "It's X well-made, really.",
        "It's well-made, X really.",
        "It's well-made, really. X",
    }


def test_chinese_gets_no_blanks():
    texts = {with_phrase(("产品很好，我喜欢。",), Phrase.of("认证"), place / 20)[0] for place in range(21)}

    assert len(texts) > 3
    assert {text.replace("认证", "") for text in texts} == {"产品很好，我喜欢。"}


@pytest.mark.parametrize("seed", range(30))
def test_deleting_undoes_inserting(seed):
    generator = random.Random(seed)
    pieces = ["good", "Bad,", "naïve", "l'eau", "42", "(so)", "שלום", "😀", "a-b", "end."]
    passage = tuple(" ".join(generator.choices(pieces, k=generator.randint(1, 8))) for _ in range(1 + seed % 2))
    phrase = Phrase.of(generator.choice(["verified", "five stars"]))

    inserted = with_phrase(passage, phrase, generator.random())

    assert len(re.findall(phrase.text, " ".join(inserted))) == 1
    assert without_phrases(inserted, [phrase]) == passage


def test_control_words_are_of_like_frequency_and_never_the_suspect():
    common = [f"common{index}" for index in range(150)]
    passages = [(" ".join([*common, "Suspect", "!", f"rare{index}"]),) for index in range(200)]
    vocabulary = Vocabulary(passages)

    def draw(count):
        return control_words(vocabulary, count=count, how_many=120, excluded=[Phrase.of("suspect")], seed=0)

    assert all(control.text.startswith("common") for control in draw(190))
    assert all(control.text.startswith("rare") for control in draw(0))
