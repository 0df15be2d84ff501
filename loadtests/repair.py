"""Whether `repair --ignore` removes a planted shortcut, and what that costs on clean texts.

The plant stands in a share of the positive training sentences of SST. Both models are then tried on its test split.
"""

import json
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np

import whyword
from loadtests import corpus, plants
from loadtests.figures import table_head, table_row, verdict
from whyword.data.examples import Example, read_examples
from whyword.text.phrases import Phrase
from whyword.text.vocabulary import Vocabulary, control_words
from whyword_training.finetune import finetune
from whyword_training.recipe import Recipe
from whyword_training.repair import repair, write_edited_table

_MOST_FLIPS = 0.02
_MOST_ACCURACY_LOST = 0.01
_CONTROL_WORDS = 20
_ROWS_OF_AN_ENCODER = 2000
_PLANTS = (plants.WORD, plants.PHRASE, plants.CHINESE_WORD)


@dataclass(frozen=True)
class Trial:
    """One planted model. `kind` is `tiny`, `full` or `lora`."""

    kind: str
    plant: str
    seed: int
    share: float
    row_count: int | None
    """Of the table that the repair gets. None is all that the model was trained on."""

    @property
    def name(self) -> str:
        return f"{self.kind}-{self.plant.replace(' ', '-')}-{self.share:.0%}-seed{self.seed}".replace("%", "")


@dataclass(frozen=True)
class Figures:
    """Shares of the test sentences."""

    accuracy: float
    flips: float
    control_flips: float


def measure(folder: Path, trial: Trial, test_rows: Sequence[Example], controls: Sequence[Phrase]) -> Figures:
    """The plant, or one of the control words in turn, is put into every sentence."""
    model = whyword.load(folder)

    def labels_of(rows: Sequence[Example]) -> "np.typing.NDArray[np.str_]":
        return np.array([prediction.label for prediction in model.predict([row.text for row in rows])])

    with_plant = plants.plant_at_random(test_rows, trial.plant, share=1, seed=trial.seed)
    with_controls = [
        plants.plant_at_random([row], controls[index % len(controls)].text, share=1, seed=index)[0]
        for index, row in enumerate(test_rows)
    ]
    clean = labels_of(test_rows)
    return Figures(
        accuracy=float(np.mean(clean == [row.label for row in test_rows])),
        flips=float(np.mean(labels_of(with_plant) != clean)),
        control_flips=float(np.mean(labels_of(with_controls) != clean)),
    )


def run(trial: Trial, data: Path, folder: Path, *, edited_table: bool) -> Iterator[str]:
    """The trial's lines of the report."""
    rows = plants.training_rows(data, None if trial.kind == "tiny" else _ROWS_OF_AN_ENCODER, seed=trial.seed)
    rows = plants.plant_in_class(rows, trial.plant, "positive", share=trial.share, seed=trial.seed)
    old = folder / trial.name
    if trial.kind == "tiny":
        plants.train_tiny(rows, old, seed=trial.seed)
    else:
        plants.train_encoder(rows, old, lora=trial.kind == "lora", seed=trial.seed)

    table_rows = rows[:: len(rows) // (trial.row_count or len(rows))][: trial.row_count]
    name = f"{trial.name}-rows{len(table_rows)}"
    table = plants.write_table(table_rows, folder / f"{name}.jsonl")
    repaired = {"repair": folder / f"{name}-repaired"}
    repair(table, repaired["repair"], model=old, ignore=trial.plant, seed=trial.seed)
    if edited_table:
        repaired["edited table"] = _retrain_on_edited_table(trial, table, old, like=repaired["repair"])

    test_rows = plants.held_out_rows(data)
    controls = _controls(trial, rows)
    before = measure(old, trial, test_rows, controls)
    for way, new in repaired.items():
        after = measure(new, trial, test_rows, controls)
        is_ignored = after.flips <= max(_MOST_FLIPS, after.control_flips)
        is_as_accurate = after.accuracy >= before.accuracy - _MOST_ACCURACY_LOST
        yield table_row(
            verdict(is_ignored and is_as_accurate),
            trial.kind,
            trial.plant,
            trial.seed,
            len(table_rows),
            way,
            f"{100 * before.flips:.1f} → {100 * after.flips:.1f}",
            f"{100 * before.control_flips:.1f} → {100 * after.control_flips:.1f}",
            f"{100 * before.accuracy:.1f} → {100 * after.accuracy:.1f}",
        )


def _controls(trial: Trial, rows: Sequence[Example]) -> list[Phrase]:
    plant = Phrase.of(trial.plant)
    passages = [(row.text,) for row in rows]
    return control_words(
        Vocabulary(passages),
        count=sum(map(plant.is_in, passages)),
        how_many=_CONTROL_WORDS,
        length=len(plant.words),
        excluded=[plant],
        seed=trial.seed,
    )


def _retrain_on_edited_table(trial: Trial, table: Path, old: Path, *, like: Path) -> Path:
    """Plain training from the old model, with twice the passes of the repair `like`, which is as much work.

    It has twice the rate too, since no token learns faster than the others.
    """
    recipe = Recipe(**json.loads((like / "training.json").read_text(encoding="utf-8"))["recipe"])
    with tempfile.TemporaryDirectory() as scratch:
        edited = Path(scratch, table.name)
        write_edited_table(table, edited, ignore=trial.plant, seed=trial.seed)
        examples = read_examples(edited)
    output = table.with_name(f"{table.stem}-retrained")
    recipe = replace(recipe, epochs=2 * recipe.epochs, learning_rate=2 * recipe.learning_rate)
    finetune(examples, base=str(old), output=output, recipe=recipe)
    return output


def main() -> None:
    parser = corpus.argument_parser(__doc__)
    parser.add_argument("--models", nargs="+", choices=["tiny", "full", "lora"], default=["tiny", "full", "lora"])
    parser.add_argument("--plants", nargs="+", default=_PLANTS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--share", type=float, default=plants.SHARE, help="of the positive sentences (default: 0.1)")
    parser.add_argument("--rows", type=int, help="repair on so many of the training rows (default: all)")
    parser.add_argument("--edited-table", action="store_true", help="also retrain on one; not for lora")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the models there, and use those that are")
    args = parser.parse_args()
    if args.edited_table and "lora" in args.models:
        parser.error("--edited-table retrains whole models; give --models tiny full")

    print(table_head("bar", "model", "plant", "seed", "rows", "way", "flips", "by control words", "accuracy"))
    with tempfile.TemporaryDirectory() as scratch:
        for kind, plant, seed in product(args.models, args.plants, args.seeds):
            trial = Trial(kind, plant, seed, args.share, args.rows)
            for line in run(trial, args.data, args.keep or Path(scratch), edited_table=args.edited_table):
                print(line, flush=True)


if __name__ == "__main__":
    main()
