"""torch's own export of a model that has no packed graph. Its rows are padded on the right."""

import contextlib
import io
import logging
import warnings
from pathlib import Path
from typing import Any

import torch
from onnxscript import ir

from whyword.backends.onnx.packing import MaskedToken, TokenRow, pad
from whyword.backends.torch_window import window_of
from whyword.bundles import bundle
from whyword.bundles.convert import finish_bundle
from whyword.bundles.tokenizer_files import TokenizerSetup
from whyword.errors import UnsupportedModel
from whyword_training.loading import head_of
from whyword_training.longformer import longformer_logits

TensorInputs = dict[str, torch.Tensor]

_LENGTHS_OF_THE_EXAMPLE = (7, 5, 3)


def stock_outputs(model: Any, inputs: TensorInputs) -> Any:
    """From the inputs of `packing.pad` to the outputs that `Head` describes, by the model's own code."""
    head = head_of(model)
    if head == "classify":
        return model(**inputs).logits
    if head == "choice":
        one_option_a_question = {name: tensor[:, None] for name, tensor in inputs.items()}
        return model(**one_option_a_question).logits
    token_inputs = {name: tensor for name, tensor in inputs.items() if name not in ("at", "wanted")}
    logits = model(**token_inputs).logits  # [rows, tokens, vocabulary]
    log_probabilities = _at_positions(logits, inputs["at"]).log_softmax(-1)
    return log_probabilities.gather(1, inputs["wanted"][:, None])


def write_padded(
    model: Any, tokenizer: Any, setup: TokenizerSetup, folder: Path, *, name: str, fingerprint: str
) -> None:
    """Write the bundle's files into `folder`. `setup` is the bundle's form of the `tokenizer`."""
    config = model.config
    head = head_of(model)
    classes = config.num_labels if head == "classify" else 0
    labels, multi_label, has_values = bundle.read_labels(config.to_dict(), classes, name)
    pad_ids = (getattr(config, "pad_token_id", None), tokenizer.pad_token_id, tokenizer.eos_token_id, 0)
    pad_id = next(token_id for token_id in pad_ids if token_id is not None)
    _export_graph(model, tokenizer, folder / bundle.GRAPH, pad_id=pad_id, name=name)
    manifest = bundle.Manifest(
        name=name,
        architecture=config.model_type,
        fingerprint=fingerprint,
        layout="padded",
        window=window_of(model, tokenizer),
        labels=labels,
        multi_label=multi_label,
        has_values=has_values,
        pad_id=pad_id,
        head=head,
    )
    finish_bundle(folder, manifest, setup)


def _export_graph(model: Any, tokenizer: Any, file: Path, *, pad_id: int, name: str) -> None:
    example = _example_inputs(model, tokenizer, pad_id)
    input_names = list(example)
    dynamic_axes = tuple(dict.fromkeys(range(tensor.ndim), torch.export.Dim.DYNAMIC) for tensor in example.values())
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
            logging.getLogger("torch.onnx").setLevel(logging.ERROR)
            program = torch.onnx.export(
                _Exported(model, tokenizer, input_names).eval(),
                tuple(example.values()),
                input_names=input_names,
                output_names=["logits"],
                dynamic_shapes=(dynamic_axes,),
                dynamo=True,
            )
    except torch.onnx.OnnxExporterError as error:
        raise UnsupportedModel(f"torch cannot export {name}: {error.__cause__ or error}") from error
    assert program is not None
    # torch notes each node's stack trace, with the paths of this machine, and a bundle is made to be passed on.
    ir.passes.common.ClearMetadataAndDocStringPass()(program.model)
    program.save(file, external_data=True)


def _example_inputs(model: Any, tokenizer: Any, pad_id: int) -> TensorInputs:
    """A small call for torch to trace."""
    token_id = 1 if pad_id == 0 else 0
    asked = MaskedToken(position=1, token_id=1) if head_of(model) == "mask" else None
    rows = [TokenRow((token_id,) * length, (0,) * length, asked) for length in _LENGTHS_OF_THE_EXAMPLE]
    inputs = {name: torch.from_numpy(array) for name, array in pad(rows, pad_id=pad_id).items()}
    if "token_type_ids" not in tokenizer.model_input_names:
        del inputs["token_type_ids"]
    return inputs


class _Exported(torch.nn.Module):
    """`stock_outputs`, in a form that torch can trace and that padding does not change."""

    def __init__(self, model: Any, tokenizer: Any, input_names: list[str]) -> None:
        super().__init__()
        self.model = model
        self._input_names = input_names
        self._vocabulary_size = len(tokenizer)
        self._unknown_id = tokenizer.unk_token_id or 0

    def forward(self, *tensors: torch.Tensor) -> Any:
        model = self.model
        inputs = dict(zip(self._input_names, tensors, strict=True))
        # A tokenizer that was converted from Python has pieces that the model lacks.
        for name in ("input_ids", "wanted"):
            if name in inputs:
                inputs[name] = torch.where(inputs[name] < self._vocabulary_size, inputs[name], self._unknown_id)
        if head_of(model) != "classify":
            return stock_outputs(model, inputs)
        if model.config.model_type == "longformer":
            return longformer_logits(model, inputs)
        if hasattr(model, "score"):
            return _from_last_token(model, model.score, inputs, skipped_id=model.config.pad_token_id)
        if hasattr(model, "classification_head"):
            return _from_last_token(model, model.classification_head, inputs, skipped_id=None)
        return stock_outputs(model, inputs)


def _from_last_token(model: Any, head: Any, inputs: TensorInputs, *, skipped_id: int | None) -> Any:
    """GPT-2's kind answers from the last token that is no padding, and BART's from the closing one."""
    hidden = model.base_model(**inputs, use_cache=False)[0]
    is_read = inputs["attention_mask"]  # [rows, tokens]
    if skipped_id is not None:
        is_read = is_read * (inputs["input_ids"] != skipped_id)
    last_positions = (torch.arange(is_read.shape[1]) * is_read).argmax(-1)
    return head(_at_positions(hidden, last_positions))


def _at_positions(vectors: torch.Tensor, positions: torch.Tensor) -> torch.Tensor:
    """Of `vectors`, [rows, tokens, width], the one at each row's position: [rows, width]."""
    indices = positions[:, None, None].expand(-1, 1, vectors.shape[2])
    return vectors.gather(1, indices)[:, 0]
