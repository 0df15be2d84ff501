"""The embedded models' accuracy on the rationale corpus, on SST's test split and on everyday sentences."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import whyword
from loadtests import corpus, everyday
from whyword.data.examples import read_examples


class LabelledText(NamedTuple):
    text: str
    gold: object


def accuracy(model: whyword.Model, examples: Sequence[LabelledText]) -> float:
    """The share of the texts that get their gold label."""
    predictions = model.predict([example.text for example in examples])
    is_right = [prediction.label == example.gold for prediction, example in zip(predictions, examples, strict=True)]
    return sum(is_right) / len(examples)


def everyday_sets() -> dict[str, list[LabelledText]]:
    """By title: each language's everyday sentences, and the negated ones among them."""
    test_sets: dict[str, list[LabelledText]] = defaultdict(list)
    for sentence in everyday.read():
        example = LabelledText(sentence.text, sentence.gold)
        test_sets[f"everyday {sentence.language}"].append(example)
        if sentence.is_negated:
            test_sets[f"everyday {sentence.language}, negated"].append(example)
    return test_sets


def main() -> None:
    parser = corpus.argument_parser(__doc__)
    parser.add_argument("--model", nargs="+", default=["xlmr-sentiment", "mbert-sentiment"])
    args = parser.parse_args()

    test_sets: dict[str, list[LabelledText]] = {language: [] for language in corpus.LANGUAGES}
    for sentence in corpus.read(args.data):
        test_sets[sentence.language].append(LabelledText(sentence.text, sentence.gold))
    sst_examples = read_examples(args.data / "sst" / "test.txt")
    test_sets["SST test"] = [LabelledText(example.text, example.label) for example in sst_examples]
    test_sets |= everyday_sets()

    for name in args.model:
        model = whyword.load(name)
        for title, examples in test_sets.items():
            print(f"{name}  {title}: {accuracy(model, examples):.1%} of {len(examples)}", flush=True)


if __name__ == "__main__":
    main()
