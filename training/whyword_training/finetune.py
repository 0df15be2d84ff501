"""Fine-tuning an encoder to classify texts, in full or with LoRA (Hu et al. 2022)."""

import hashlib
import json
import logging
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import peft
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from whyword.errors import DeviceUnavailable, InvalidInput
from whyword.files import replacing, require_empty
from whyword.runtime import hub
from whyword.text.examples import Example
from whyword_training.loop import fit, plan_batches
from whyword_training.recipe import Recipe

log = logging.getLogger("whyword")

_STATE = "training-state.pt"
_LORA_TARGETS = ("query", "value", "intermediate.dense", "q_lin", "v_lin", "lin1")


def finetune(examples: Sequence[Example], *, base: str, output: Path, recipe: Recipe, device: str = "auto") -> None:
    """Write a Hugging Face checkpoint, or a PEFT adapter, to `output`. `whyword.load` reads either.

    Called again with the same arguments, it resumes an interrupted run and leaves a finished one alone.
    """
    labels, multi_label = _labels(examples)
    device = _choose(device)
    source = hub.fetch(base)
    record = {
        "format": 1,
        "base": source.name,
        "revision": source.revision,
        "recipe": asdict(recipe),
        "examples": len(examples),
        "examples_sha256": hashlib.sha256(json.dumps([asdict(e) for e in examples]).encode()).hexdigest(),
    }
    if _is_finished(output, record):
        log.info("%s is already trained", output)
        return

    torch.manual_seed(recipe.seed)
    tokenizer = AutoTokenizer.from_pretrained(source.folder, trust_remote_code=False)
    model = AutoModelForSequenceClassification.from_pretrained(
        source.folder,
        id2label=dict(enumerate(labels)),
        label2id={label: index for index, label in enumerate(labels)},
        problem_type="multi_label_classification" if multi_label else "single_label_classification",
        dtype=torch.float32,
        ignore_mismatched_sizes=True,
        use_safetensors=True,
        trust_remote_code=False,
    )
    config = model.config
    if recipe.lora_rank is not None:
        model = _with_lora(model, recipe.lora_rank, source)
    model.to(device)

    window = min(recipe.max_tokens, tokenizer.model_max_length)
    rows = [tokenizer(e.text, e.text_pair, truncation=True, max_length=window) for e in examples]
    if multi_label:
        targets = torch.tensor([[float(label in e.label) for label in labels] for e in examples])
    else:
        targets = torch.tensor([config.label2id[e.label] for e in examples])

    def loss_of(batch: list[int]) -> torch.Tensor:
        inputs = tokenizer.pad([rows[index] for index in batch], return_tensors="pt").to(device)
        loss: torch.Tensor = model(**inputs, labels=targets[batch].to(device)).loss
        return loss

    _write_record(output, record | {"finished": False})
    steps = plan_batches([len(row["input_ids"]) for row in rows], recipe)
    fit(model, loss_of, steps, recipe=recipe, state_file=output / _STATE)

    if recipe.lora_rank is None:
        model.save_pretrained(output)
        AutoTokenizer.from_pretrained(source.folder, trust_remote_code=False).save_pretrained(output)
    else:
        model.save_pretrained(output, save_embedding_layers=False)
        config.save_pretrained(output)  # An adapter alone does not name its labels.
        (output / "README.md").unlink(missing_ok=True)  # PEFT's empty form.
    _write_record(output, record | {"finished": True})
    (output / _STATE).unlink(missing_ok=True)


def _labels(examples: Sequence[Example]) -> tuple[list[str], bool]:
    """The sorted label names, and whether a text can have several."""
    kinds = {isinstance(example.label, tuple) for example in examples}
    if len(kinds) > 1:
        raise InvalidInput("some texts have one label and some a list; give every text a list for multi-label data")
    labels = sorted({name for e in examples for name in (e.label if isinstance(e.label, tuple) else [e.label])})
    if len(labels) < 2:
        raise InvalidInput(f"training needs at least two labels, and the data has {labels}")
    return labels, kinds == {True}


def _choose(device: str) -> str:
    if device == "cuda" and not torch.cuda.is_available():
        raise DeviceUnavailable(f"torch {torch.__version__} finds no CUDA device; install a CUDA build, or use the cpu")
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    log.info("Training on %s", device)
    return device


def _with_lora(model: Any, rank: int, source: hub.Source) -> Any:
    """Adapt query, value and the first feed-forward matrix. The lowest third of the layers needs no gradient."""
    layers = model.config.num_hidden_layers
    config = peft.LoraConfig(
        task_type="SEQ_CLS",
        r=rank,
        lora_alpha=2 * rank,
        target_modules=[t for t in _LORA_TARGETS if any(name.endswith(t) for name, _ in model.named_modules())],
        layers_to_transform=list(range(layers // 3, layers)),
    )
    if not config.target_modules:
        raise InvalidInput(f"LoRA knows no matrices of a {model.config.model_type} model; tune it in full")
    # Not every base model's weights hold a pooler, and one drawn at random must travel with the adapter.
    config.modules_to_save = [name for name in ("pooler", "pre_classifier") if _has_module(model, name)]
    adapted = peft.get_peft_model(model, config)
    config.base_model_name_or_path, config.revision = source.name, source.revision
    return adapted


def _has_module(model: Any, name: str) -> bool:
    return any(path.split(".")[-1] == name for path, _ in model.named_modules())


def _is_finished(output: Path, record: dict[str, Any]) -> bool:
    """Refuse an output folder that holds anything but this same run."""
    if not (output / hub.TRAINING).exists():
        require_empty(output)
        return False
    earlier = json.loads((output / hub.TRAINING).read_text(encoding="utf-8"))
    if changed := [key for key in record if earlier.get(key) != record[key]]:
        raise InvalidInput(f"{output} holds a run that differs in {', '.join(changed)}; name a new folder")
    return bool(earlier["finished"])


def _write_record(output: Path, record: dict[str, Any]) -> None:
    with replacing(output / hub.TRAINING) as partial:
        partial.write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
