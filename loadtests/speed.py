"""whyword against the stock tools, taking turns in one run, on corpus sentences of 15 to 19 words.

Run it on an idle machine. It needs the `train` extra, since the stock tools run on torch.
"""

import statistics
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any, get_args

import numpy as np
import shap
import torch
import transformers
from lime.lime_text import LimeTextExplainer

import whyword
from loadtests import corpus
from loadtests.timing import ModelClock, seconds
from whyword.backends.onnx.devices import thread_count
from whyword.bundles.checkpoint import Checkpoint
from whyword.schema import NamedMethod
from whyword_training.loading import load_torch

REPEATS = 15  # Of what takes under a second.
COMPARED: tuple[NamedMethod, ...] = ("lime", "shap")


class Stock:
    """The same weights, run as the packages' own examples run them."""

    def __init__(self, model: whyword.Model) -> None:
        self.model, self.tokenizer = load_torch(Checkpoint.at(model.located.source), model.name)
        self.model.set_attn_implementation("sdpa")  # transformers' default.
        self.pipeline = transformers.pipeline("text-classification", self.model, tokenizer=self.tokenizer, top_k=None)
        self._shap = shap.Explainer(self.pipeline)

    def shap(self, text: str, **options: Any) -> None:
        self._shap([text], silent=True, **options)

    def lime(self, text: str, samples: int = 500) -> None:
        LimeTextExplainer(random_state=0).explain_instance(text, self._classify, num_samples=samples)

    def _classify(self, texts: list[str]) -> Any:
        with torch.inference_mode():
            batches = (
                self.tokenizer(texts[i : i + 32], padding=True, return_tensors="pt") for i in range(0, len(texts), 32)
            )
            return torch.cat([self.model(**batch).logits.softmax(-1) for batch in batches]).numpy()


def matrix_rate() -> float:
    """The best float32 rate of numpy and torch on a feed-forward layer's product, in FLOP/s."""
    a, b = np.ones((1024, 768), np.float32), np.ones((768, 3072), np.float32)
    products: list[Callable[[], object]] = [
        partial(np.matmul, a, b),
        partial(torch.matmul, torch.tensor(a), torch.tensor(b)),
    ]
    times = [statistics.median(seconds(product) for _ in range(20)) for product in products]
    time.sleep(0.5)  # Their threads spin on for a moment.
    return 2 * a.size * b.shape[1] / min(times)


def useful_flops(config: Any, rows: int, tokens: int) -> float:
    """The matrix products that the packed graph does. Attention's own are not counted."""
    width, inner = config.hidden_size, config.intermediate_size
    before, after = 6 * width * width, 2 * width * width + 4 * width * inner
    return float(tokens * (config.num_hidden_layers * (before + after) - after) + rows * after)


def typical(model: whyword.Model, sentences: list[corpus.Sentence]) -> str:
    """The one with the median number of tokens. Our time follows that number, and the stock tools' hardly does."""
    texts = sorted((s.text for s in sentences), key=lambda text: len(model.classifier.tokens.offsets(text)))
    return texts[len(texts) // 2]


def main() -> None:
    sentences = corpus.read(corpus.arguments(__doc__).parse_args().data)
    torch.set_num_threads(thread_count())
    model = whyword.load(device="cpu")
    stock, clock = Stock(model), ModelClock(model)
    for method in get_args(NamedMethod):  # Imports and compilers are not timed, on either side.
        model.explain("Warm up", method=method)
    stock.shap("Warm up the stock tools", max_evals=10)
    stock.lime("Warm up", 5)

    times: dict[str, list[float]] = defaultdict(list)
    for words in range(15, 20):
        text = typical(model, corpus.of_length(sentences, words, words))
        quick: dict[str, Callable[[], object]] = {
            "stock predict": partial(stock.pipeline, text),
            "predict": partial(model.predict, [text]),
            "lrp": partial(model.explain, text, method="lrp"),
        }
        turns = [{name: seconds(work, rest=0.03) for name, work in quick.items()} for _ in range(REPEATS)]
        for name in quick:
            times[name].append(statistics.median(turn[name] for turn in turns))
        for method in COMPARED:
            times[f"stock {method}"].append(seconds(partial(getattr(stock, method), text)))
            rate = matrix_rate()
            clock.reset()
            times[method].append(seconds(partial(model.explain, text, method=method)))
            times["matrix rate"].append(rate)
            times["share"].append(useful_flops(stock.model.config, clock.rows, clock.tokens) / clock.forward / rate)
            times[f"{method} outside"].append(1 - clock.total / times[method][-1])
            print(f"{words} words, {method}: {times[f'stock {method}'][-1] / times[method][-1]:.1f}×", flush=True)

    mean = {name: statistics.mean(values) for name, values in times.items()}
    print("| What | Against | Theirs | Ours | Faster by |\n|---|---|---|---|---|")
    for ours, theirs in [*((name, f"stock {name}") for name in ("predict", "lime", "shap")), ("lrp", "stock lime")]:
        print(f"| {ours} | {theirs} | {mean[theirs]:.3f} s | {mean[ours]:.3f} s | {mean[theirs] / mean[ours]:.2f}× |")
    print(f"lrp takes {mean['lrp'] / mean['predict']:.2f} predictions' time")
    print(f"Model time runs at {mean['share']:.1%} of the matrix rate of {mean['matrix rate'] / 1e9:.0f} GFLOP/s")
    print(f"Outside the model: {mean['lime outside']:.1%} of lime's time, and {mean['shap outside']:.1%} of shap's")


if __name__ == "__main__":
    main()
