"""Writing a bundle, and proving it equal to the torch model that it came from."""

import contextlib
import io
import logging
import shutil
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import peft
import torch
import transformers
from tokenizers import Tokenizer

from whyword.backends.onnx import devices
from whyword.backends.onnx.engine import Engine
from whyword.backends.onnx.packing import Row, pad
from whyword.backends.onnx.tokens import Tokens
from whyword.bundles import bundle
from whyword.bundles.bundle import Head
from whyword.bundles.checkpoint import Checkpoint
from whyword.bundles.convert import convert
from whyword.bundles.store import find_source
from whyword.errors import InvalidInput, UnsupportedModel
from whyword.evaluation.calibrator import CALIBRATOR
from whyword.files import replacing, require_empty
from whyword_training.moses import from_moses
from whyword_training.window import window_of

log = logging.getLogger("whyword")

TOLERANCE = 1e-4
_LOADERS = {
    "classify": "AutoModelForSequenceClassification",
    "choice": "AutoModelForMultipleChoice",
    "mask": "AutoModelForMaskedLM",
}
_PROBES = [
    ("Good",),
    ("En varm, sjov film.",),
    ("Un film lungo e noioso, che nemmeno gli attori riescono a salvare.",),
    ("这部电影很好看",),
    ("The plot is thin, but the cast is a joy to watch. " * 12,),
    ("A man is playing a guitar.", "Nobody makes music."),
]


def export(model: str | Path, output: Path, *, tolerance: float = TOLERANCE) -> float:
    """Write the bundle of a checkpoint, an adapter or an embedded model. Return the largest error of a logit.

    Nothing is left at `output` if that error is above `tolerance`.
    """
    name, source = find_source(model)
    if bundle.is_bundle(source):
        raise InvalidInput(f"{source} is a bundle already")
    require_empty(output)
    checkpoint = Checkpoint.at(source)
    with replacing(output) as folder:
        folder.mkdir()
        error = write_bundle(checkpoint, folder, name, tolerance=tolerance)
        if (source / CALIBRATOR).is_file():
            shutil.copyfile(source / CALIBRATOR, folder / CALIBRATOR)
    return error


def write_bundle(checkpoint: Checkpoint, folder: Path, name: str, *, tolerance: float = TOLERANCE) -> float:
    """Fill `folder` with the packed graph where the architecture has one, and else with torch's own export."""
    model, tokenizer = load_torch(checkpoint, name)
    definition = _definition(tokenizer, name)
    try:
        convert(checkpoint, folder, name=name, tokenizer=definition)
    except UnsupportedModel as error:
        if error.code != "needs_export":
            raise
        log.info("%s has no packed graph, so it will run padded, and without lrp", name)
        for stale in folder.iterdir():
            stale.unlink()
        _export_padded(model, tokenizer, folder, name, checkpoint.fingerprint())
        (folder / bundle.TOKENIZER).write_text(definition.to_str(), encoding="utf-8")
    worst = _largest_error(model, tokenizer, folder)
    if not worst <= tolerance:
        raise UnsupportedModel(
            f"ONNX and torch disagree on {name}: a logit differs by {worst:.2g}, and the tolerance is {tolerance:g}",
            code="export_mismatch",
        )
    return worst


def load_torch(checkpoint: Checkpoint, name: str) -> tuple[Any, Any]:
    """The float32 model with the head that its weights hold and its adapter merged, and its tokenizer."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    heads: list[Head] = ["choice"] if checkpoint.is_for("ForMultipleChoice") else ["classify", "mask"]
    for head in [] if checkpoint.is_for("ForTokenClassification") else heads:
        if loaded := _with_head(checkpoint, name, head):
            return loaded
    raise InvalidInput(
        f"the weights of {name} hold no classification head, and none for multiple choice or masked words; "
        "fine-tune it with `whyword train`",
        code="missing_head",
    )


def _with_head(checkpoint: Checkpoint, name: str, head: Head) -> tuple[Any, Any] | None:
    try:
        config = transformers.AutoConfig.from_pretrained(checkpoint.config_folder, trust_remote_code=False)
        if head == "mask" and type(config) not in transformers.MODEL_FOR_MASKED_LM_MAPPING:
            return None
        model, report = getattr(transformers, _LOADERS[head]).from_pretrained(
            checkpoint.folder,
            config=config,
            dtype=torch.float32,
            attn_implementation="eager",
            use_safetensors=True,
            trust_remote_code=False,
            ignore_mismatched_sizes=checkpoint.adapter is not None,
            output_loading_info=True,
        )
        tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint.tokenizer_folder, trust_remote_code=False)
    except Exception as error:  # transformers has no error type of its own.
        raise UnsupportedModel(f"transformers cannot load {name} with {_LOADERS[head]}: {error}") from error
    missing = set(report["missing_keys"])
    if checkpoint.adapter:
        model = peft.PeftModel.from_pretrained(model, checkpoint.adapter).merge_and_unload()
        weights = checkpoint.weights()
        missing = {key for key in missing if key.removeprefix(f"{model.base_model_prefix}.") not in weights}
    return None if missing else (model.eval(), tokenizer)


def _head_of(model: Any) -> Head:
    kind = type(model).__name__
    return "choice" if "MultipleChoice" in kind else "classify" if "SequenceClassification" in kind else "mask"


def _definition(tokenizer: Any, name: str) -> Tokenizer:
    if hasattr(tokenizer, "backend_tokenizer"):
        return Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
    if isinstance(tokenizer, transformers.XLMTokenizer):
        return from_moses(tokenizer)
    raise UnsupportedModel(f"the tokenizer of {name} is Python code, and cannot be saved as a tokenizer.json")


class _Logits(torch.nn.Module):
    """From the inputs of `packing.pad` to the outputs that `bundle.Head` describes."""

    def __init__(self, model: Any, tokenizer: Any, names: list[str]) -> None:
        super().__init__()
        self.model, self.names = model, names
        self.known, self.unknown = len(tokenizer), tokenizer.unk_token_id or 0

    def forward(self, *inputs: torch.Tensor) -> Any:
        named, head = dict(zip(self.names, inputs, strict=True)), _head_of(self.model)
        for name in (
            ("input_ids", "wanted") if head == "mask" else ("input_ids",)
        ):  # `from_moses` has pieces that the model lacks.
            named[name] = torch.where(named[name] < self.known, named[name], self.unknown)
        if head == "classify":
            return self.model(**named).logits
        if head == "choice":
            return self.model(**{name: values[:, None] for name, values in named.items()}).logits
        at, wanted = named.pop("at"), named.pop("wanted")
        logits = self.model(**named).logits
        asked = logits.gather(1, at[:, None, None].expand(-1, 1, logits.shape[2]))[:, 0]
        return asked.log_softmax(-1).gather(1, wanted[:, None])


def _export_padded(model: Any, tokenizer: Any, folder: Path, name: str, fingerprint: str) -> None:
    config, head = model.config, _head_of(model)
    labels, multi_label = bundle.read_labels(config.to_dict(), config.num_labels if head == "classify" else 0, name)
    pad_id = getattr(config, "pad_token_id", None) or tokenizer.pad_token_id or 0
    asked = (1, 1) if head == "mask" else None
    example = pad([Row((pad_id + 1,) * length, (0,) * length, asked) for length in (7, 5, 3)], pad_id=pad_id)
    names = [key for key in example if key != "token_type_ids" or key in tokenizer.model_input_names]
    axes = tuple(dict.fromkeys(range(example[key].ndim), torch.export.Dim.DYNAMIC) for key in names)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
            logging.getLogger("torch.onnx").setLevel(logging.ERROR)
            torch.onnx.export(
                _Logits(model, tokenizer, names).eval(),
                tuple(torch.from_numpy(example[key]) for key in names),
                folder / bundle.GRAPH,
                input_names=names,
                output_names=["logits"],
                dynamic_shapes=(axes,),
                dynamo=True,
            )
    except torch.onnx.OnnxExporterError as error:
        raise UnsupportedModel(f"torch cannot export {name}: {error.__cause__ or error}") from error
    bundle.Manifest(
        name=name,
        architecture=config.model_type,
        fingerprint=fingerprint,
        layout="padded",
        window=window_of(model, tokenizer),
        labels=labels,
        multi_label=multi_label,
        pad_id=pad_id,
        head=head,
        mask_id=tokenizer.mask_token_id if head == "mask" else None,
    ).write(folder)


def _largest_error(model: Any, tokenizer: Any, folder: Path) -> float:
    """From text to logits: the bundle on all probes in one call, against torch on each alone."""
    manifest = bundle.Manifest.read(folder)
    tokens = Tokens(folder / bundle.TOKENIZER, manifest.window)
    encoded = [tokens.encode(probe) for probe in _PROBES]
    asked = (1, encoded[0].row.ids[1]) if manifest.head == "mask" else None
    ours = Engine(folder, manifest, devices.CPU).logits([each.row._replace(asked=asked) for each in encoded])
    theirs = []
    for each in encoded:
        inputs = dict(tokenizer(*each.passage, return_tensors="pt"))
        if asked:
            inputs |= {"at": torch.tensor(asked[:1]), "wanted": torch.tensor(asked[1:])}
        with torch.inference_mode():
            theirs.append(_Logits(model, tokenizer, list(inputs))(*inputs.values())[0].numpy())
    return float(np.abs(ours - theirs).max())
