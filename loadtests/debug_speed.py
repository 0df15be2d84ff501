"""The time and memory of `debug`, beside those of predicting the same rows: python -m loadtests.debug_speed DATA"""

import argparse
import itertools
import tempfile
from dataclasses import replace
from pathlib import Path

from loadtests import plants
from loadtests.batch_scaling import CommandUsage, measure
from loadtests.timing import cpu_name


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to both commands.")
    parser.add_argument("data", type=Path, help="the folder that holds sst/")
    parser.add_argument("--rows", type=int, nargs="+", default=[2000, 20_000], help="the first is also predicted")
    args, flags = parser.parse_known_args()

    print(f"{cpu_name()}\n\n| Command | Rows | Seconds | CPU seconds | Peak memory, MB |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        few_rows = _table(args.data, 20, Path(scratch))
        measure(["debug", str(few_rows), "--edits", "100", *flags], quiet=True)  # It builds what a first run builds.
        first_table = _table(args.data, args.rows[0], Path(scratch))
        predicting = ["predict", "--input", str(first_table), "--output", str(Path(scratch, "predictions.jsonl"))]
        _show("predict", args.rows[0], measure([*predicting, *flags], quiet=True))
        for count in args.rows:
            table = _table(args.data, count, Path(scratch))
            _show("debug", count, measure(["debug", str(table), *flags], quiet=True))


def _table(data: Path, count: int, folder: Path) -> Path:
    """SST's sentences, test ones first. Those that come again get a number, so that none is answered from memory."""
    sentences = plants.held_out_rows(data) + plants.training_rows(data)
    rows = []
    for index, sentence in zip(range(count), itertools.cycle(sentences)):
        earlier_rounds = index // len(sentences)
        rows.append(replace(sentence, text=f"{sentence.text} {earlier_rounds}") if earlier_rounds else sentence)
    return plants.write_table(rows, folder / f"{count}.jsonl")


def _show(command: str, rows: int, usage: CommandUsage) -> None:
    print(
        f"| {command} | {rows:,} | {usage.seconds:.0f} | {usage.cpu_seconds:.0f} | {usage.peak_megabytes:.0f} |",
        flush=True,
    )


if __name__ == "__main__":
    main()
