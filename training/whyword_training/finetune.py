"""Fine-tuning an encoder to classify texts or to pick options, in full or with LoRA (Hu et al. 2022)."""

import hashlib
import json
import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import peft
import torch
from pydantic import BaseModel
from transformers import AutoTokenizer

from whyword.backends.torch_window import window_of
from whyword.bundles import hub
from whyword.bundles.checkpoint import Checkpoint
from whyword.data.corpora.questions import Question
from whyword.data.examples import Example
from whyword.data.files import (
    move_into_place,
    remove_leftovers,
    remove_staging,
    require_empty,
    require_usable_name,
    staging,
    storing,
    write_text,
)
from whyword.data.json_files import read_json
from whyword.errors import DeviceUnavailable, Error, InvalidInput, UnsupportedModel
from whyword.schema import parse
from whyword_training import hold_out
from whyword_training.loading import require_stock
from whyword_training.loop import fit, plan_batches
from whyword_training.objectives import Choosing, Classifying, Objective, Prepared
from whyword_training.recipe import Recipe
from whyword_training.saving import raising_os_errors

log = logging.getLogger("whyword")

FORMAT = 2
_MAX_TOKENS_OF_FORMAT_1 = 256
_STATE = "training-state.pt"
_LORA_TARGETS = ("query", "value", "intermediate.dense", "q_lin", "v_lin", "lin1")


class _RecordKeys(BaseModel, strict=True):
    """The keys of training.json that a later run reads, and does not just compare."""

    base: str
    revision: str | None
    finished: bool
    held_out_accuracy: float = 0


def finetune(
    examples: Sequence[Example], *, base: str, output: Path, recipe: Recipe, device: str = "auto", held_out: float = 0
) -> None:
    """Write a Hugging Face checkpoint, or a PEFT adapter, to `output`. `whyword.load` reads either.

    Called again with the same arguments, it resumes an interrupted run and leaves a finished one alone. The share
    `held_out` of the examples is not trained on, and the accuracy on those is logged and recorded.
    """
    earlier = _read_record(output)
    began_under_format_1 = earlier is not None and earlier["format"] == 1
    _run(Classifying(examples, alphabetical=began_under_format_1), base, output, recipe, device, held_out)


def finetune_choice(
    questions: Sequence[Question], *, base: str, output: Path, recipe: Recipe, device: str = "auto", held_out: float = 0
) -> None:
    """As `finetune`, for multiple choice. `base` may be an earlier run's output, whose head and adapter then go on."""
    _run(Choosing(questions), base, output, recipe, device, held_out)


def _run(objective: Objective, base: str, output: Path, recipe: Recipe, device: str, held_out: float) -> None:
    device = choose_device(device)
    held_indices = hold_out.choose(objective.texts, held_out, recipe.seed)
    earlier = _read_record(output)
    if earlier is None:
        remove_staging(output / hub.TRAINING)
        require_empty(output)
    # The base's branch may have moved since the run began.
    is_same_base = earlier is not None and earlier["base"] == hub.BASES.get(base, base)
    source = hub.fetch(base, earlier["revision"] if earlier and is_same_base else None)
    recipe = _as_begun(recipe, earlier)
    record: dict[str, Any] = {
        "base": source.name,
        "revision": source.revision,
        "recipe": asdict(recipe),
        "examples": len(objective.content),
        "examples_sha256": hashlib.sha256(json.dumps(objective.content).encode()).hexdigest(),
        "examples_held_out": len(held_indices) or None,
    }
    if earlier and _is_finished(output, earlier, record):
        log.info("%s is already trained", output)
        _tidy_up(output)
        _report_accuracy(earlier)
        return

    log.info("Training on %s", device)
    torch.manual_seed(recipe.seed)
    start = Checkpoint.at(source.folder)
    require_stock(start, source.name)
    model, tokenizer = _load(objective, start, source.name)
    window = min(window_of(model, tokenizer), recipe.max_tokens or sys.maxsize)
    config = model.config
    config.architectures = [type(model).__name__]
    if start.adapter:
        model = _go_on(model, start, objective, recipe)
    elif recipe.lora_rank is not None:
        model = _with_lora(model, recipe.lora_rank, source, objective.peft_task)
    model.to(device)

    prepared = objective.prepare(model, tokenizer, window)
    level = logging.WARNING if prepared.cut else logging.INFO
    log.log(level, "%d of %d texts are longer than %d tokens, and are cut", prepared.cut, len(prepared.lengths), window)
    record = {
        "format": earlier["format"] if earlier else FORMAT,
        **record,
        "window": window,
        "examples_cut": prepared.cut,
    }
    remove_leftovers(output)  # Half a state can be gigabytes.
    _write_record(output, record | {"finished": False})
    fit(model, prepared, _steps(prepared, held_indices, recipe), recipe=recipe, state_file=output / _STATE)
    if held_indices:
        record["held_out_accuracy"] = hold_out.accuracy(prepared, held_indices)

    with _saving_into(output) as folder:
        if recipe.lora_rank is None:
            model.save_pretrained(folder)
            AutoTokenizer.from_pretrained(start.tokenizer_folder, trust_remote_code=False).save_pretrained(folder)
        else:
            model.save_pretrained(folder, save_embedding_layers=False)
            config.save_pretrained(folder)  # An adapter alone names neither its labels nor its kind of head.
            (folder / "README.md").unlink(missing_ok=True)  # PEFT's empty form.
    _write_record(output, record | {"finished": True})
    _tidy_up(output)
    _report_accuracy(record)


def _load(objective: Objective, start: Checkpoint, name: str) -> tuple[Any, Any]:
    """The model with the objective's head, and its tokenizer."""
    try:
        tokenizer = AutoTokenizer.from_pretrained(start.tokenizer_folder, trust_remote_code=False)
        model = objective.load(
            start.folder,
            dtype=torch.float32,
            ignore_mismatched_sizes=True,
            use_safetensors=True,
            trust_remote_code=False,
        )
    except (Error, MemoryError):
        raise
    except Exception as error:  # transformers has no error type of its own.
        raise UnsupportedModel(f"transformers cannot load {name}: {error!r}") from error
    return model, tokenizer


@contextmanager
def _saving_into(output: Path) -> Iterator[Path]:
    """Yield a folder whose files then move into `output`. The weights go last, since they make it a model to load."""
    with storing(output), staging(output / "checkpoint") as folder:
        with raising_os_errors():
            yield folder
        for file in sorted(folder.iterdir(), key=lambda file: file.suffix == ".safetensors"):
            move_into_place(file, output / file.name)


def _tidy_up(output: Path) -> None:
    remove_leftovers(output)
    if (output / _STATE).exists():  # A finished run may lie on a read-only disk, where even `missing_ok` fails.
        with storing(output):
            (output / _STATE).unlink()


def _steps(examples: Prepared, held_indices: Sequence[int], recipe: Recipe) -> list[list[int]]:
    trained_on = sorted(set(range(len(examples.lengths))).difference(held_indices))
    batches = plan_batches([examples.lengths[index] for index in trained_on], recipe)
    return [[trained_on[place] for place in batch] for batch in batches]


def _report_accuracy(record: dict[str, Any]) -> None:
    if "held_out_accuracy" in record:
        percent, count = 100 * record["held_out_accuracy"], record["examples_held_out"]
        log.info("Accuracy: %.1f%% on the %d examples that were held out", percent, count)


def choose_device(device: str) -> str:
    if device == "cuda" and not torch.cuda.is_available():
        raise DeviceUnavailable(f"torch {torch.__version__} finds no CUDA device; install a CUDA build, or use the cpu")
    if device == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    return device


def _go_on(model: Any, start: Checkpoint, objective: Objective, recipe: Recipe) -> Any:
    """Train an earlier adapter further, or merge it to tune every weight."""
    if not isinstance(objective, Choosing) or start.config().get("architectures") != model.config.architectures:
        raise InvalidInput(f"{start.adapter} is an adapter, and only multiple choice goes on from one of its own kind")
    adapted = peft.PeftModel.from_pretrained(model, start.adapter, is_trainable=True)
    if recipe.lora_rank is None:
        return adapted.merge_and_unload().requires_grad_(True)
    if (rank := adapted.active_peft_config.r) != recipe.lora_rank:
        raise InvalidInput(f"{start.adapter} has the rank {rank}; give --lora-rank {rank}")
    return adapted


def _with_lora(model: Any, rank: int, source: hub.Snapshot, task: str | None) -> Any:
    """Adapt query, value and the first feed-forward matrix. The lowest third of the layers needs no gradient."""
    layers = model.config.num_hidden_layers
    config = peft.LoraConfig(
        task_type=task,
        r=rank,
        lora_alpha=2 * rank,
        target_modules=[t for t in _LORA_TARGETS if any(name.endswith(t) for name, _ in model.named_modules())],
        layers_to_transform=list(range(layers // 3, layers)),
    )
    if not config.target_modules:
        raise InvalidInput(f"LoRA knows no matrices of a {model.config.model_type} model; tune it in full")
    # Not every base model's weights hold a pooler, and one drawn at random must travel with the adapter.
    head = ("pooler", "pre_classifier") if task else ("pooler", "pre_classifier", "classifier")
    config.modules_to_save = [name for name in head if _has_module(model, name)]
    adapted = peft.get_peft_model(model, config)
    config.base_model_name_or_path, config.revision = source.name, source.revision
    return adapted


def _has_module(model: Any, name: str) -> bool:
    return any(path.split(".")[-1] == name for path, _ in model.named_modules())


def _read_record(output: Path) -> dict[str, Any] | None:
    """That of an earlier run in `output`."""
    require_usable_name(output)
    if not (output / hub.TRAINING).exists():
        return None
    earlier = read_json(output / hub.TRAINING)
    if earlier.get("format") not in range(1, FORMAT + 1):
        raise InvalidInput(f"{output} holds a run of format {earlier.get('format')!r}; upgrade whyword")
    try:
        parse(_RecordKeys, earlier)
    except InvalidInput as error:
        raise InvalidInput(f"{output / hub.TRAINING} is damaged: {error.message}", code="invalid_file") from None
    return earlier


def _as_begun(recipe: Recipe, earlier: dict[str, Any] | None) -> Recipe:
    """A run of format 1 goes on with the cut that was the default when it began."""
    if earlier and earlier["format"] == 1 and recipe.max_tokens is None:
        return replace(recipe, max_tokens=_MAX_TOKENS_OF_FORMAT_1)
    return recipe


def _is_finished(output: Path, earlier: dict[str, Any], record: dict[str, Any]) -> bool:
    """Refuse an `earlier` run that is not this same one."""
    if changed := [key for key in record if earlier.get(key) != record[key]]:
        raise InvalidInput(f"{output} holds a run that differs in {', '.join(changed)}; name a new folder")
    return bool(earlier["finished"])


def _write_record(output: Path, record: dict[str, Any]) -> None:
    write_text(output / hub.TRAINING, json.dumps(record, indent=2) + "\n")
