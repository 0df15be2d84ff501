"""The embedded models' accuracy on the rationale corpus and on SST's test split."""

import whyword
from loadtests import corpus
from whyword.data.examples import read_examples


def main() -> None:
    parser = corpus.arguments(__doc__)
    parser.add_argument("--model", nargs="+", default=["xlmr-sentiment", "mbert-sentiment"])
    args = parser.parse_args()
    sentences = corpus.read(args.data)
    sets: dict[str, list[tuple[str, object]]] = {
        language: [(s.text, s.gold) for s in sentences if s.language == language] for language in corpus.LANGUAGES
    }
    sets["SST test"] = [(example.text, example.label) for example in read_examples(args.data / "sst" / "test.txt")]
    for name in args.model:
        model = whyword.load(name)
        for title, labelled in sets.items():
            predictions = model.predict([text for text, _ in labelled])
            right = sum(prediction.label == gold for prediction, (_, gold) in zip(predictions, labelled, strict=True))
            print(f"{name}  {title}: {right / len(labelled):.1%} of {len(labelled)}", flush=True)


if __name__ == "__main__":
    main()
