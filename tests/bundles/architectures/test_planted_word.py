"""A tiny model of each architecture learns that one word gives the label away, and the gradient methods find it."""

import random
from dataclasses import replace

import pytest
import transformers

import whyword
from whyword.data.examples import Example
from whyword_training.finetune import finetune
from whyword_training.recipe import FULL

FILLERS = ["the", "film", "plot", "cast", "and", "a", "but", "is", "not", "warm", "dull", "music"]
PLANTED = "great"


def examples(count, seed):
    generator = random.Random(seed)
    for number in range(count):
        words = generator.choices(FILLERS, k=generator.randint(4, 12))
        if number % 2:
            words[generator.randrange(1, len(words))] = PLANTED
        yield Example(" ".join(words), "with" if number % 2 else "without")


@pytest.mark.parametrize(
    ("family", "options"),
    [("bert", {}), ("modernbert", {}), ("modernbert", {"classifier_pooling": "cls"}), ("deberta-v2", {})],
    ids=str,
)
def test_the_planted_word_ranks_first(checkpoints, tmp_path, family, options):
    base = checkpoints(family, head=transformers.AutoModelForMaskedLM, initializer_range=0.05, **options)
    recipe = replace(FULL, epochs=4, learning_rate=3e-3)
    finetune(list(examples(320, seed=0)), base=str(base), output=tmp_path / "trained", recipe=recipe)
    model = whyword.load(tmp_path / "trained", device="cpu")
    unseen = [example.text for example in examples(40, seed=1) if example.label == "with"]

    for method in ("ig", "lrp"):
        explanations = [model.explain(text, method=method) for text in unseen]

        assert {explanation.label for explanation in explanations} == {"with"}
        assert {word.text for each in explanations for word in each.words if word.rank == 1} == {PLANTED}
