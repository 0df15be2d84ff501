"""The four methods on the same corpus sentences: time, agreement with people, faithfulness and stability."""

import time
from collections import defaultdict

import numpy as np

import whyword
from loadtests import corpus
from loadtests.timing import ModelClock
from whyword.attribution.normalise import ranks
from whyword.evaluation import agreement
from whyword.schema import Explanation, ResolvedRationale


def top_five(result: Explanation) -> list[list[int]]:
    return agreement.top_words(ranks(np.abs([word.score or 0 for word in result.words])), 5)


def compare(model: whyword.Model, sentences: list[corpus.Sentence]) -> None:
    figures: dict[str, dict[str, list[float | None]]] = defaultdict(lambda: defaultdict(list))
    for sentence in sentences:
        for method in model.info().methods:
            began, own = time.perf_counter(), figures[method]
            result = model.explain(**sentence.request, method=method)
            own["Seconds"].append(time.perf_counter() - began)
            assert result.agreement
            own["ROC AUC"].append(result.agreement.roc_auc)
            own["RBO_EXT"].append(result.agreement.rbo_ext)
            # The second seed's run also measures faithfulness, which would else be timed.
            again = model.explain(**sentence.request, method=method, seed=1, faithfulness=True)
            assert again.faithfulness
            own["Comprehensiveness"].append(again.faithfulness.aopc.comprehensiveness)
            own["Sufficiency"].append(again.faithfulness.aopc.sufficiency)
            own["RBO between seeds"].append(whyword.rbo_ext(top_five(result), top_five(again)))
        rationale = ResolvedRationale(span=sentence.span, rank=sentence.rank)
        lengths = np.array([len(word) for word in sentence.words], float)
        for name, agreed in (
            ("word length", agreement.measure(lengths, rationale, rbo_p=0.68, top_k=5)[0]),
            ("random", agreement.by_chance(len(lengths), rationale, rbo_p=0.68, top_k=5)),
        ):
            figures[name]["ROC AUC"].append(agreed.roc_auc)
            figures[name]["RBO_EXT"].append(agreed.rbo_ext)
    columns = list(figures["shap"])
    print(f"{len(sentences)} sentences; mean ± standard error")
    print(f"| | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for name, own in figures.items():
        print(f"| {name} | {' | '.join(summary(own[column]) for column in columns)} |")


def summary(values: list[float | None]) -> str:
    known = [value for value in values if value is not None]
    return f"{np.mean(known):.3f} ± {np.std(known, ddof=1) / len(known) ** 0.5:.3f}" if len(known) > 1 else ""


def lrp_on_corpus(model: whyword.Model, sentences: list[corpus.Sentence]) -> None:
    for language in corpus.SHEETS:
        results = model.explain_many((s.request for s in sentences if s.language == language), method="lrp")
        agreed = [result.agreement for result in results if isinstance(result, Explanation) and result.agreement]
        auc, rbo = summary([each.roc_auc for each in agreed]), summary([each.rbo_ext for each in agreed])
        print(f"lrp, {language}, {len(agreed)} sentences: ROC AUC {auc}, RBO_EXT {rbo}", flush=True)


def shapley_arithmetic(model: whyword.Model, sentences: list[corpus.Sentence]) -> None:
    clock, words = ModelClock(model), [word for s in sentences if s.language == "en" for word in s.words]
    model.explain("Warm up the imports", method="shapley")
    for count, samples in ((6, 500), (10, 500), (12, 256), (12, 500), (17, 500), (40, 500), (100, 500)):
        clock.reset()
        began = time.perf_counter()
        model.explain(" ".join(words[:count]), words=words[:count], method="shapley", samples=samples)
        spent = time.perf_counter() - began
        print(
            f"{count} words, {samples} samples: {spent:.1f} s, {1 - clock.total / spent:.1%} outside the model",
            flush=True,
        )


def main() -> None:
    parser = corpus.arguments(__doc__)
    parser.add_argument("part", choices=["compare", "lrp", "arithmetic"])
    parser.add_argument("--model", default=whyword.DEFAULT_MODEL)
    parser.add_argument("--sentences", type=int, default=21, help="to compare, of 15 to 19 words")
    args = parser.parse_args()
    model, sentences = whyword.load(args.model), corpus.read(args.data)
    if args.part == "compare":
        for method in model.info().methods:
            model.explain("Warm up", method=method)
        compare(model, corpus.of_length(sentences, 15, 19)[: args.sentences])
    else:
        (lrp_on_corpus if args.part == "lrp" else shapley_arithmetic)(model, sentences)


if __name__ == "__main__":
    main()
