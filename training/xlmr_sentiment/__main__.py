"""Go on training a sentiment adapter, so that it learns negation and keeps its other answers."""

import argparse
import hashlib
import json
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from transformers import AutoTokenizer

import whyword
from whyword.bundles import hub
from whyword.bundles.checkpoint import Checkpoint
from whyword_training.adapters import with_earlier_adapter
from whyword_training.loop import fit, plan_batches
from whyword_training.objectives import ClassifyObjective, Losses
from whyword_training.pretrained import silence_transformers
from whyword_training.recipe import LORA
from whyword_training.run_folder import RunFolder, RunIdentity
from xlmr_sentiment.examples import LABELS, SecondStage, second_stage

RECIPE = replace(LORA, learning_rate=4e-4, batch_size=32)


def targets_of(stage: SecondStage, first_adapter: Path) -> list[list[float]]:
    """Probabilities, [labelled and then replayed texts, labels]. A replayed text's are the first adapter's."""
    certain = [[float(label == example.label) for label in LABELS] for example in stage.labelled]
    predictions = whyword.load(first_adapter).predict(stage.replayed)
    as_before = [[prediction.probabilities[label] for label in LABELS] for prediction in predictions]
    return certain + as_before


def losses_of(model: Any, tokenizer: Any, texts: list[str], targets: torch.Tensor) -> Losses:
    """The cross-entropy with `targets`, which are probabilities, [texts, labels]."""
    rows = [tokenizer(text) for text in texts]

    def loss_of(batch: list[int]) -> torch.Tensor:
        inputs = tokenizer.pad([rows[index] for index in batch], return_tensors="pt")
        return torch.nn.functional.cross_entropy(model(**inputs).logits, targets[batch])

    return Losses([len(row["input_ids"]) for row in rows], loss_of)


def train(trees: Path, first_adapter: Path, output: Path) -> None:
    """Write the new adapter to `output`. Called again, it resumes."""
    stage = second_stage(trees, RECIPE.seed)
    texts = [example.text for example in stage.labelled] + stage.replayed
    content = [[example.text, example.label] for example in stage.labelled] + [[text] for text in stage.replayed]
    identity = RunIdentity(
        base=first_adapter.name,
        revision=None,
        recipe=RECIPE,
        examples=len(texts),
        examples_sha256=hashlib.sha256(json.dumps(content).encode()).hexdigest(),
        examples_held_out=None,
    )
    folder = RunFolder(output)
    folder.require_empty_or_begun()
    folder.require_same_run(identity)
    if folder.earlier and folder.earlier.finished:
        return

    targets = torch.tensor(targets_of(stage, first_adapter))
    checkpoint = Checkpoint.at(first_adapter)
    tokenizer = AutoTokenizer.from_pretrained(checkpoint.tokenizer_folder)
    plain_model = ClassifyObjective(stage.labelled).load(checkpoint.folder, dtype=torch.float32)
    model = with_earlier_adapter(plain_model, first_adapter, rank=RECIPE.lora_rank)
    losses = losses_of(model, tokenizer, texts, targets)

    folder.write_record(identity, window=tokenizer.model_max_length, examples_cut=0, finished=False)
    fit(model, losses, plan_batches(losses.lengths, RECIPE), recipe=RECIPE, state_file=folder.state_file)
    with folder.saving_model() as staged:
        model.save_pretrained(staged, save_embedding_layers=False)
        (staged / "README.md").unlink()  # PEFT's empty form.
        for settings_file in ("config.json", hub.ADAPTER_CONFIG):
            shutil.copyfile(first_adapter / settings_file, staged / settings_file)
    folder.write_record(identity, window=tokenizer.model_max_length, examples_cut=0, finished=True)
    folder.tidy_up()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m xlmr_sentiment", description=__doc__)
    parser.add_argument("trees", type=Path, help="SST's train.txt")
    parser.add_argument("first_adapter", type=Path, help="the folder that `whyword train` wrote")
    parser.add_argument("output", type=Path, help="a new folder")
    args = parser.parse_args()
    silence_transformers()
    train(args.trees, args.first_adapter, args.output)


if __name__ == "__main__":
    main()
