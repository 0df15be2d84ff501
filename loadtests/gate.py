"""The gate's verdicts on a planted model and its repair: python -m loadtests.gate DATA OLD REPAIRED PHRASE"""

import argparse
from pathlib import Path

import whyword
from loadtests import plants


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds sst/")
    parser.add_argument("old", help="a model that `loadtests.repair --keep` left")
    parser.add_argument("repaired")
    parser.add_argument("phrase", help="which was planted in its positive texts")
    parser.add_argument("--rows", type=int, default=1000, help="of SST's test split")
    parser.add_argument("--edits", type=int, default=300, help="for the lists of words, which the gate does not need")
    args = parser.parse_args()

    old = whyword.load(args.old)
    rows = plants.held_out_rows(args.data, args.rows)
    tables = {
        "at random": plants.plant_at_random(rows, args.phrase),
        "as in training": plants.plant_in_class(rows, args.phrase, "positive"),
    }
    trials = [
        ("old", old, [args.phrase]),
        ("repaired", whyword.load(args.repaired), [args.phrase]),
        ("itself", old, []),
    ]
    for planting, planted in tables.items():
        table = [{"text": row.text, "label": row.label} for row in planted]
        for name, model, ignore in trials:
            report = whyword.workflows.debug(table, model=model, against=old, ignore=ignore, edits=args.edits)
            print(f"{planting}, {name}: {report.gate and report.gate.verdict}", flush=True)


if __name__ == "__main__":
    main()
