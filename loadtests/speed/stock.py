"""transformers' pipeline and the lime and shap packages, run as their own examples run them."""

from typing import Any

import shap
import torch
import transformers
from lime.lime_text import LimeTextExplainer

import whyword
from loadtests.loaded import location_of
from whyword.backends.onnx.devices import thread_count
from whyword.bundles.checkpoint import Checkpoint
from whyword_training.loading import load_torch

_LIME_BATCH = 32
_LIME_SAMPLES = 500  # As many as whyword's, and a tenth of the package's default.


def on_torch(model: whyword.Model) -> tuple[Any, Any]:
    """The same weights in torch, on as many threads as ours, and their tokenizer."""
    torch.set_num_threads(thread_count())
    network, tokenizer = load_torch(Checkpoint.at(location_of(model).source), model.name)
    network.set_attn_implementation("sdpa")  # transformers' default.
    network.requires_grad_(False)  # No peer is slowed by gradients to the weights.
    return network, tokenizer


class StockTools:
    """On the weights of one of our models. Its `pipeline`, `shap` and `lime` each take a text."""

    def __init__(self, model: whyword.Model) -> None:
        self.network, self.tokenizer = on_torch(model)
        self.pipeline = transformers.pipeline("text-classification", self.network, tokenizer=self.tokenizer, top_k=None)
        self._shap = shap.Explainer(self.pipeline)

    def warm_up(self) -> None:
        """On budgets far below the defaults, which take up to a minute."""
        self._shap(["Warm up the stock tools"], silent=True, max_evals=10)
        self.lime("Warm up", samples=5)

    def shap(self, text: str) -> None:
        self._shap([text], silent=True)

    def lime(self, text: str, samples: int = _LIME_SAMPLES) -> None:
        LimeTextExplainer(random_state=0).explain_instance(text, self._classify, num_samples=samples)

    def _classify(self, texts: list[str]) -> Any:
        probabilities = []
        with torch.inference_mode():
            for first in range(0, len(texts), _LIME_BATCH):
                batch = self.tokenizer(texts[first : first + _LIME_BATCH], padding=True, return_tensors="pt")
                probabilities.append(self.network(**batch).logits.softmax(-1))
        return torch.cat(probabilities).numpy()
