"""Real models against torch on corpus sentences of mixed length: tokens, float32 logits, and the float16 graph."""

import numpy as np
import torch

import whyword
from loadtests import corpus
from loadtests.float16 import emulated_gpu
from loadtests.loaded import backend_of, location_of
from whyword.backends.onnx.backend import OnnxBackend
from whyword.backends.runner import DirectRunner
from whyword.bundles.checkpoint import Checkpoint
from whyword_training.loading import load_torch


def main() -> None:
    parser = corpus.arguments(__doc__)
    parser.add_argument("--model", nargs="+", default=["xlmr-sentiment", "mbert-sentiment"])
    args = parser.parse_args()
    texts = [sentence.text for sentence in corpus.read(args.data)]
    for name in args.model:
        model = whyword.load(name, device="cpu")
        stock, tokenizer = load_torch(Checkpoint.at(location_of(model).source), name)
        classifier = model.classifier
        rows = backend_of(model).tokens.rows([(text,) for text in texts])
        same = sum(list(row.ids) == tokenizer(text).input_ids for row, text in zip(rows, texts, strict=True))
        some = rows[::25]
        with torch.inference_mode():
            truth = np.array([stock(torch.tensor([row.ids])).logits[0].numpy() for row in some], np.float64)
        together = classifier.backend.logits(some)
        alone = np.array([classifier.backend.logits([row])[0] for row in some])
        with emulated_gpu() as gpu:
            half = DirectRunner(OnnxBackend(location_of(model).bundle, backend_of(model).manifest, gpu)).logits(some)
        drift = np.abs(classifier.probabilities(half) - classifier.probabilities(together)).max()
        print(
            f"{name}: the same tokens for {same} of {len(texts)} texts. On {len(some)}, logits within "
            f"{np.abs(together - truth).max():.1e} of torch, and {np.abs(together - alone).max():.1e} of each alone; "
            f"float16 probabilities within {drift:.1e}",
            flush=True,
        )


if __name__ == "__main__":
    main()
