"""Whether `debug` finds a planted shortcut, and leaves a harmless word alone: python -m loadtests.debug DATA MODELS"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import whyword
from loadtests import plants
from whyword.data.examples import Example
from whyword.evaluation.debugging.report import DebugReport, WordFinding

_KINDS = ("pipeline", "tiny", "encoder")
_PLANTS = {"word": plants.WORD, "phrase": plants.PHRASE, "chinese": plants.CHINESE_WORD}
_ENCODERS_ROWS = 2500
_LABELS = ("positive", "negative")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds sst/")
    parser.add_argument("models", type=Path, help="where trained models are kept, so that a second run is quick")
    parser.add_argument("--kind", nargs="+", choices=_KINDS, default=_KINDS)
    parser.add_argument("--plant", nargs="*", choices=_PLANTS, default=list(_PLANTS))
    parser.add_argument("--seeds", type=int, default=3, help="for each shortcut")
    parser.add_argument("--harmless", type=int, default=20, metavar="RUNS", help="with a word planted at random")
    parser.add_argument("--rows", type=int, default=1000, help="of SST's test split, to debug")
    args = parser.parse_args()

    print("| Model | Plant | Seed | Place in causes_errors | In relies_on, without labels |\n|---|---|---|---|---|")
    for kind in args.kind:
        for plant in args.plant:
            for seed in range(args.seeds):
                places = _places_of_a_shortcut(args, kind, plant, seed)
                print(f"| {kind} | {plant} | {seed} | {places[0]} | {places[1]} |", flush=True)
    for kind in args.kind:
        listed = [seed for seed in range(args.harmless) if _lists_a_harmless_word(args, kind, seed)]
        print(
            f"{kind}: a word planted at random was listed in {len(listed)} of {args.harmless} runs {listed}", flush=True
        )


def _places_of_a_shortcut(args: argparse.Namespace, kind: str, plant: str, seed: int) -> tuple[int | None, int | None]:
    phrase = _PLANTS[plant]
    rows = plants.plant_in_class(_training_rows(args.data, kind, seed), phrase, _LABELS[seed % 2], seed=seed)
    model = _train(kind, rows, args.models / f"{kind}-{plant}-{seed}", seed)
    debugged = plants.plant_at_random(plants.held_out_rows(args.data, args.rows, seed=seed), phrase, seed=seed)
    with_labels = _debug(debugged, model, seed)
    without_labels = whyword.workflows.debug([row.text for row in debugged], model=model, seed=seed, progress=False)
    return _place(phrase, with_labels.causes_errors), _place(phrase, without_labels.relies_on)


def _lists_a_harmless_word(args: argparse.Namespace, kind: str, seed: int) -> bool:
    rows = plants.plant_at_random(_training_rows(args.data, kind, seed), plants.WORD, seed=seed)
    model = _train(kind, rows, args.models / f"{kind}-harmless-{seed}", seed)
    debugged = plants.plant_at_random(plants.held_out_rows(args.data, args.rows, seed=seed), plants.WORD, seed=seed)
    report = _debug(debugged, model, seed)
    return any(plants.WORD in finding.text for finding in report.relies_on + report.causes_errors)


def _training_rows(data: Path, kind: str, seed: int) -> list[Example]:
    return plants.training_rows(data, _ENCODERS_ROWS if kind == "encoder" else None, seed=seed)


def _train(kind: str, rows: Sequence[Example], folder: Path, seed: int) -> whyword.Model:
    if kind == "pipeline":
        return whyword.wrap(plants.train_pipeline(rows))
    train = plants.train_tiny if kind == "tiny" else plants.train_encoder
    return whyword.load(train(rows, folder, seed=seed))


def _debug(rows: Sequence[Example], model: whyword.Model, seed: int) -> DebugReport:
    table = [{"text": row.text, "label": row.label} for row in rows]
    return whyword.workflows.debug(table, model=model, seed=seed, progress=False)


def _place(phrase: str, findings: Sequence[WordFinding]) -> int | None:
    """From 1. None if it is not listed."""
    return next((place for place, finding in enumerate(findings, start=1) if finding.text == phrase), None)


if __name__ == "__main__":
    main()
