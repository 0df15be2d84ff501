"""The stock tools on torch, as their own examples run them: in float16 on a GPU, and in float32 on the CPU.

They run in a process of their own, since torch may bring another CUDA and cuDNN than ONNX Runtime's.
"""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from functools import cached_property, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from loadtests.gpu import texts
from loadtests.gpu.clock import median_seconds

_MOST_SECONDS = 120
_LIME_SAMPLES = 500  # As many as whyword's, and a tenth of the package's default.
_BATCH = 128
_QUICK_WORDS = 3
_QUICK_SETTINGS = {"OMP_NUM_THREADS": "1", "NUMBA_DISABLE_JIT": "1"}
"""On a busy machine a tiny model's threads wait minutes for each other, and shap compiles for longer than it runs."""


def time_stock_tools(checkpoint: Path, device: str, *, limit: float, quick: bool) -> dict[str, Any]:
    """`milliseconds` by the name of whyword's like request, and `skipped` with the reason for what is not there.

    With `quick` the tools only show that they run, and their times compare with nothing.
    """
    missing = [package for package in ("torch", "transformers") if not find_spec(package)]
    if missing:
        return _all_skipped(f"not installed: {', '.join(missing)}")
    text = texts.sentence(_QUICK_WORDS) if quick else texts.sentence()
    command = [sys.executable, "-m", __name__, str(checkpoint), device, str(limit), text]
    environment = os.environ | (_QUICK_SETTINGS if quick else {})
    finished = subprocess.run(command, capture_output=True, text=True, timeout=_MOST_SECONDS, env=environment)
    if finished.returncode:
        raise RuntimeError(f"the stock tools ended with status {finished.returncode}: {finished.stderr[-2000:]}")
    last_line = finished.stdout.splitlines()[-1]  # The tools may print before it.
    return dict(json.loads(last_line))


def _all_skipped(reason: str) -> dict[str, Any]:
    return {"milliseconds": {}, "skipped": {"all": reason}}


class _Tool(NamedTuple):
    package: str
    run: Callable[[str], object]


class _StockTools:
    """Each method ends with its result in main memory, so that the GPU has finished when the clock stops."""

    def __init__(self, checkpoint: str, device: str) -> None:
        import torch
        import transformers

        dtype = torch.float16 if device == "cuda" else torch.float32
        self._pipeline = transformers.pipeline(
            "text-classification", checkpoint, device=device, dtype=dtype, top_k=None
        )
        self._network = self._pipeline.model
        self._tokenizer = self._pipeline.tokenizer
        self._network.requires_grad_(False)

    def predict(self, text: str) -> object:
        return self._pipeline(text)

    def shap(self, text: str) -> object:
        return self._shap_explainer([text], silent=True)

    def lime(self, text: str) -> object:
        from lime.lime_text import LimeTextExplainer

        explainer = LimeTextExplainer(random_state=0)
        return explainer.explain_instance(text, self._probabilities, num_samples=_LIME_SAMPLES)

    def ig(self, text: str) -> object:
        from captum.attr import LayerIntegratedGradients

        method = LayerIntegratedGradients(lambda ids: self._network(ids).logits, self._network.base_model.embeddings)
        return method.attribute(self._encode([text]).input_ids, target=0).sum(-1).cpu()

    @cached_property
    def _shap_explainer(self) -> Any:
        import shap

        return shap.Explainer(self._pipeline)

    def _probabilities(self, masked_texts: list[str]) -> Any:
        import torch

        batches = (masked_texts[first : first + _BATCH] for first in range(0, len(masked_texts), _BATCH))
        with torch.inference_mode():
            logits = torch.cat([self._network(**self._encode(batch)).logits for batch in batches])
        return logits.float().softmax(-1).cpu().numpy()

    def _encode(self, batch: list[str]) -> Any:
        return self._tokenizer(batch, padding=True, return_tensors="pt").to(self._network.device)


def _measure(checkpoint: str, device: str, limit: float, text: str) -> dict[str, Any]:
    import torch

    if device == "cuda" and not torch.cuda.is_available():
        return _all_skipped(f"torch {torch.__version__} finds no CUDA device")
    stock = _StockTools(checkpoint, device)
    tools = {
        "predict": _Tool("transformers", stock.predict),
        "lime": _Tool("lime", stock.lime),
        "shap": _Tool("shap", stock.shap),
        "ig": _Tool("captum", stock.ig),
    }
    milliseconds = {}
    skipped = {}
    for name, tool in tools.items():
        if find_spec(tool.package):
            milliseconds[name] = 1000 * median_seconds(partial(tool.run, text), limit=limit)
        else:
            skipped[name] = f"not installed: {tool.package}"
    return {"torch": torch.__version__, "milliseconds": milliseconds, "skipped": skipped}


def main() -> None:
    checkpoint, device, limit, text = sys.argv[1:]
    print(json.dumps(_measure(checkpoint, device, float(limit), text)))


if __name__ == "__main__":
    main()
