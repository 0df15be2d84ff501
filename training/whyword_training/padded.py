"""torch's own export of a model that has no packed graph. Its rows are padded on the right."""

import contextlib
import io
import logging
import warnings
from pathlib import Path
from typing import Any

import torch

from whyword.backends.onnx.packing import TokenRow, pad
from whyword.backends.torch_window import window_of
from whyword.bundles import bundle
from whyword.bundles.convert import finish_bundle
from whyword.bundles.tokenizer_files import TokenizerSetup
from whyword.errors import UnsupportedModel
from whyword_training.loading import head_of
from whyword_training.longformer import longformer_logits

Inputs = dict[str, torch.Tensor]


def stock_outputs(model: Any, inputs: Inputs) -> Any:
    """From the inputs of `packing.pad` to the outputs that `Head` describes, by the model's own code."""
    head = head_of(model)
    if head == "classify":
        return model(**inputs).logits
    if head == "choice":
        return model(**{name: values[:, None] for name, values in inputs.items()}).logits
    logits = model(**{name: values for name, values in inputs.items() if name not in ("at", "wanted")}).logits
    return _at(logits, inputs["at"]).log_softmax(-1).gather(1, inputs["wanted"][:, None])


def write_padded(
    model: Any, tokenizer: Any, setup: TokenizerSetup, folder: Path, *, name: str, fingerprint: str
) -> None:
    config, head = model.config, head_of(model)
    labels, multi_label = bundle.read_labels(config.to_dict(), config.num_labels if head == "classify" else 0, name)
    candidates = getattr(config, "pad_token_id", None), tokenizer.pad_token_id, tokenizer.eos_token_id, 0
    pad_id = next(index for index in candidates if index is not None)
    _export_graph(model, tokenizer, folder / bundle.GRAPH, pad_id=pad_id, name=name)
    manifest = bundle.Manifest(
        name=name,
        architecture=config.model_type,
        fingerprint=fingerprint,
        layout="padded",
        window=window_of(model, tokenizer),
        labels=labels,
        multi_label=multi_label,
        pad_id=pad_id,
        head=head,
    )
    finish_bundle(folder, manifest, setup)


def _export_graph(model: Any, tokenizer: Any, file: Path, *, pad_id: int, name: str) -> None:
    asked = (1, 1) if head_of(model) == "mask" else None
    example = pad([TokenRow((int(pad_id == 0),) * length, (0,) * length, asked) for length in (7, 5, 3)], pad_id=pad_id)
    names = [key for key in example if key != "token_type_ids" or key in tokenizer.model_input_names]
    axes = tuple(dict.fromkeys(range(example[key].ndim), torch.export.Dim.DYNAMIC) for key in names)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
            logging.getLogger("torch.onnx").setLevel(logging.ERROR)
            torch.onnx.export(
                _Exported(model, tokenizer, names).eval(),
                tuple(torch.from_numpy(example[key]) for key in names),
                file,
                input_names=names,
                output_names=["logits"],
                dynamic_shapes=(axes,),
                dynamo=True,
            )
    except torch.onnx.OnnxExporterError as error:
        raise UnsupportedModel(f"torch cannot export {name}: {error.__cause__ or error}") from error


class _Exported(torch.nn.Module):
    """`stock_outputs`, in a form that torch can trace and that padding does not change."""

    def __init__(self, model: Any, tokenizer: Any, names: list[str]) -> None:
        super().__init__()
        self.model, self.names = model, names
        self.known, self.unknown = len(tokenizer), tokenizer.unk_token_id or 0

    def forward(self, *values: torch.Tensor) -> Any:
        inputs, model = dict(zip(self.names, values, strict=True)), self.model
        # A tokenizer that was converted from Python has pieces that the model lacks.
        for name in {"input_ids", "wanted"}.intersection(inputs):
            inputs[name] = torch.where(inputs[name] < self.known, inputs[name], self.unknown)
        if head_of(model) != "classify":
            return stock_outputs(model, inputs)
        if model.config.model_type == "longformer":
            return longformer_logits(model, inputs)
        if hasattr(model, "score"):
            return _from_last_token(model, model.score, inputs, passed_over=model.config.pad_token_id)
        if hasattr(model, "classification_head"):
            return _from_last_token(model, model.classification_head, inputs, passed_over=None)
        return stock_outputs(model, inputs)


def _from_last_token(model: Any, head: Any, inputs: Inputs, *, passed_over: int | None) -> Any:
    """GPT-2's kind answers from the last token that is no padding, and BART's from the closing one."""
    hidden = model.base_model(**inputs, use_cache=False)[0]
    counts = inputs["attention_mask"]
    if passed_over is not None:
        counts = counts * (inputs["input_ids"] != passed_over)
    last = (torch.arange(counts.shape[1]) * counts).argmax(-1)
    return head(_at(hidden, last))


def _at(vectors: torch.Tensor, places: torch.Tensor) -> torch.Tensor:
    """[rows, tokens, width] to [rows, width]."""
    return vectors.gather(1, places[:, None, None].expand(-1, 1, vectors.shape[2]))[:, 0]
