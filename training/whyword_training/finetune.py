"""Fine-tuning an encoder to classify texts or to pick options, in full or with LoRA."""

import hashlib
import json
import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from transformers import AutoTokenizer

from whyword.backends.torch_window import window_of
from whyword.bundles import hub
from whyword.bundles.checkpoint import Checkpoint
from whyword.data.corpora.questions import Question
from whyword.data.examples import Example
from whyword.errors import Error, InvalidInput, UnsupportedModel
from whyword_training import hold_out
from whyword_training.adapters import with_earlier_adapter, with_new_adapter
from whyword_training.loading import require_stock
from whyword_training.loop import fit, plan_batches
from whyword_training.objectives import ChoiceObjective, ClassifyObjective, Objective, TokenisedExamples, accuracy_on
from whyword_training.pretrained import ModelAndTokenizer
from whyword_training.recipe import Recipe
from whyword_training.run_folder import EarlierRun, RunFolder, RunIdentity
from whyword_training.torch_device import choose_device

log = logging.getLogger("whyword")

_MAX_TOKENS_OF_FORMAT_1 = 256


def finetune(
    examples: Sequence[Example], *, base: str, output: Path, recipe: Recipe, device: str = "auto", held_out: float = 0
) -> None:
    """Write a Hugging Face checkpoint, or a PEFT adapter, to `output`. `whyword.load` reads either.

    Called again with the same arguments, it resumes an interrupted run and leaves a finished one alone. The share
    `held_out` of the examples is not trained on, and the accuracy on those is logged and recorded.
    """
    folder = RunFolder(output)
    objective = ClassifyObjective(examples, alphabetical=folder.format == 1)
    _run(objective, folder, base=base, recipe=recipe, device=device, held_out=held_out)


def finetune_choice(
    questions: Sequence[Question], *, base: str, output: Path, recipe: Recipe, device: str = "auto", held_out: float = 0
) -> None:
    """As `finetune`, for multiple choice. `base` may be an earlier run's output, whose head and adapter then go on."""
    _run(ChoiceObjective(questions), RunFolder(output), base=base, recipe=recipe, device=device, held_out=held_out)


def _run(objective: Objective, folder: RunFolder, *, base: str, recipe: Recipe, device: str, held_out: float) -> None:
    device = choose_device(device)
    held_indices = hold_out.choose(objective.texts, held_out, recipe.seed)
    folder.require_empty_or_begun()
    snapshot = _fetch_base(base, folder.earlier)
    if folder.format == 1 and recipe.max_tokens is None:  # The run goes on with the default that it began with.
        recipe = replace(recipe, max_tokens=_MAX_TOKENS_OF_FORMAT_1)
    identity = RunIdentity(
        base=snapshot.name,
        revision=snapshot.revision,
        recipe=recipe,
        examples=len(objective.content),
        examples_sha256=hashlib.sha256(json.dumps(objective.content).encode()).hexdigest(),
        examples_held_out=len(held_indices) or None,
    )
    folder.require_same_run(identity)

    if folder.earlier and folder.earlier.finished:
        log.info("%s is already trained", folder.path)
        accuracy = folder.earlier.held_out_accuracy
    else:
        log.info("Training on %s", device)
        accuracy = _train(objective, folder, identity, base=snapshot, held_indices=held_indices, device=device)
    folder.tidy_up()
    if accuracy is not None:
        log.info("Accuracy: %.1f%% on the %d examples that were held out", 100 * accuracy, len(held_indices))


def _fetch_base(base: str, earlier: EarlierRun | None) -> hub.Snapshot:
    """A run that resumes takes the commit that it began with, since the branch may have moved."""
    revision = earlier.revision if earlier and earlier.base == hub.full_name(base) else None
    try:
        return hub.fetch(base, revision)
    except hub.PickleOnly:  # Its own advice is to export a bundle, from which nothing can be trained.
        raise hub.PickleOnly(
            f"cannot train from {base}: it holds no safetensors weights, and a pickle can run code; if you trust "
            "its pickle, load it with transformers' AutoModel and AutoTokenizer, call `save_pretrained` on both "
            "with one folder, and give that folder as --base"
        ) from None


def _train(
    objective: Objective,
    folder: RunFolder,
    identity: RunIdentity,
    *,
    base: hub.Snapshot,
    held_indices: Sequence[int],
    device: str,
) -> float | None:
    """Train and save the model. Return its accuracy on the examples that are held out, if any are."""
    recipe = identity.recipe
    torch.manual_seed(recipe.seed)
    checkpoint = Checkpoint.at(base.folder)
    require_stock(checkpoint, base.name)
    plain_model, tokenizer = _load(objective, checkpoint, base.name)
    window = window_of(plain_model, tokenizer)
    if recipe.max_tokens is not None:
        window = min(window, recipe.max_tokens)
    plain_model.config.architectures = [type(plain_model).__name__]
    model = _trainable(plain_model, objective, checkpoint, base=base, lora_rank=recipe.lora_rank).to(device)

    examples = objective.tokenise(model, tokenizer, window)
    level = logging.WARNING if examples.cut else logging.INFO
    log.log(level, "%d of %d texts are longer than %d tokens, and are cut", examples.cut, identity.examples, window)
    folder.remove_leftovers()
    folder.write_record(identity, window=window, examples_cut=examples.cut, finished=False)
    fit(model, examples, _plan_steps(examples, held_indices, recipe), recipe=recipe, state_file=folder.state_file)
    accuracy = accuracy_on(examples, held_indices) if held_indices else None

    with folder.saving_model() as staged:
        if recipe.lora_rank is None:
            model.save_pretrained(staged)
        else:
            model.save_pretrained(staged, save_embedding_layers=False)
            plain_model.config.save_pretrained(staged)  # An adapter names neither its labels nor its kind of head.
            (staged / "README.md").unlink(missing_ok=True)  # PEFT's empty form.
        if recipe.lora_rank is None or _has_sentence_pieces_alone(checkpoint.tokenizer_folder):
            # The one that tokenised the examples would save the truncation of its last call.
            AutoTokenizer.from_pretrained(checkpoint.tokenizer_folder, trust_remote_code=False).save_pretrained(staged)
    folder.write_record(identity, window=window, examples_cut=examples.cut, finished=True, held_out_accuracy=accuracy)
    return accuracy


def _has_sentence_pieces_alone(folder: Path) -> bool:
    """An adapter on such a base, as Microsoft's DeBERTa is, would need torch to load without a tokenizer of its own."""
    return bool(hub.matching(folder, [hub.SENTENCE_PIECES])) and not (folder / "tokenizer.json").is_file()


def _load(objective: Objective, checkpoint: Checkpoint, name: str) -> ModelAndTokenizer:
    """The model has the objective's head, and no adapter yet."""
    try:
        tokenizer = AutoTokenizer.from_pretrained(checkpoint.tokenizer_folder, trust_remote_code=False)
        model = objective.load(
            checkpoint.folder,
            dtype=torch.float32,
            ignore_mismatched_sizes=True,
            use_safetensors=True,
            trust_remote_code=False,
        )
    except (Error, MemoryError):
        raise
    except Exception as error:  # transformers has no error type of its own.
        raise UnsupportedModel(f"transformers cannot load {name}: {error!r}") from error
    return ModelAndTokenizer(model, tokenizer)


def _trainable(
    model: Any, objective: Objective, checkpoint: Checkpoint, *, base: hub.Snapshot, lora_rank: int | None
) -> Any:
    """The model with the checkpoint's own adapter, with a new one, or as it is."""
    if checkpoint.adapter:
        has_same_head = checkpoint.config().get("architectures") == model.config.architectures
        if not (isinstance(objective, ChoiceObjective) and has_same_head):
            raise InvalidInput(
                f"{checkpoint.adapter} is an adapter, and only multiple choice goes on from one of its own kind"
            )
        return with_earlier_adapter(model, checkpoint.adapter, rank=lora_rank)
    if lora_rank is not None:
        return with_new_adapter(model, rank=lora_rank, base=base, peft_task=objective.peft_task)
    return model


def _plan_steps(examples: TokenisedExamples, held_indices: Sequence[int], recipe: Recipe) -> list[list[int]]:
    """The indices of each step's examples. None of them is held out."""
    training_indices = sorted(set(range(len(examples.lengths))) - set(held_indices))
    batches = plan_batches([examples.lengths[index] for index in training_indices], recipe)
    return [[training_indices[position] for position in batch] for batch in batches]
