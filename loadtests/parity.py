"""Real models against torch on corpus sentences of mixed length: tokens, float32 logits, and the float16 graph."""

from collections.abc import Sequence

import numpy as np
import torch

import whyword
from loadtests import corpus
from loadtests.float16 import emulated_gpu, watching_products
from loadtests.loaded import backend_of, location_of
from whyword.backends.onnx.backend import OnnxBackend
from whyword.backends.runner import DirectRunner
from whyword.bundles.checkpoint import Checkpoint
from whyword_training.loading import load_torch

TEXTS_FOR_EACH_THAT_RUNS = 25


def compare(name: str, texts: Sequence[str]) -> str:
    """The report's line for one model. All texts are tokenised, and a few of them run."""
    model = whyword.load(name, device="cpu")
    backend = backend_of(model)
    location = location_of(model)
    network, tokenizer = load_torch(Checkpoint.at(location.source), name)

    all_rows = backend.tokens.rows([(text,) for text in texts])
    same_tokens = sum(list(row.ids) == tokenizer(text).input_ids for row, text in zip(all_rows, texts, strict=True))

    rows = all_rows[::TEXTS_FOR_EACH_THAT_RUNS]
    with torch.inference_mode():
        in_torch = np.array([network(torch.tensor([row.ids])).logits[0].numpy() for row in rows], np.float64)
    together = backend.logits(rows)
    alone = np.concatenate([backend.logits([row]) for row in rows])
    with emulated_gpu() as gpu, watching_products() as magnitudes:
        in_float16 = DirectRunner(OnnxBackend(location.bundle, backend.manifest, gpu)).logits(rows)
    drift = np.abs(model.classifier.probabilities(in_float16) - model.classifier.probabilities(together)).max()
    return (
        f"{name}: the same tokens for {same_tokens} of {len(texts)} texts. On {len(rows)}, logits within "
        f"{np.abs(together - in_torch).max():.1e} of torch, and {np.abs(together - alone).max():.1e} of each alone; "
        f"float16 probabilities within {drift:.1e}, and its products at most {max(magnitudes):,.0f}"
    )


def main() -> None:
    parser = corpus.argument_parser(__doc__)
    parser.add_argument("--model", nargs="+", default=["xlmr-sentiment", "mbert-sentiment"])
    args = parser.parse_args()
    texts = [sentence.text for sentence in corpus.read(args.data)]
    for name in args.model:
        print(compare(name, texts), flush=True)


if __name__ == "__main__":
    main()
