"""The time and peak memory of `whyword batch` as the rows grow tenfold. A tiny model leaves the batch's own cost."""

import argparse
import csv
import os
import random
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

_WORDS = ["a", "warm", "funny", "engaging", "film", "but", "the", "plot", "is", "dull", "and", "bad", "en", "sjov"]
_WORDS_A_TEXT = 12
_BYTES_AN_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


class CommandUsage(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_megabytes: float


def write_input(path: Path, rows: int) -> None:
    """A CSV of random texts, the same each time."""
    draw = random.Random(0)
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "text"])
        writer.writerows([index, " ".join(draw.choices(_WORDS, k=_WORDS_A_TEXT))] for index in range(rows))


def measure(arguments: list[str], *, quiet: bool = False) -> CommandUsage:
    """Run `whyword` with those arguments, in a process of its own. `quiet` drops what it prints as its result."""
    command = [sys.executable, "-m", "whyword_cli", *arguments]
    redirections = [(os.POSIX_SPAWN_OPEN, sys.stdout.fileno(), os.devnull, os.O_WRONLY, 0)] if quiet else []
    start = time.perf_counter()
    process = os.posix_spawn(sys.executable, command, os.environ, file_actions=redirections)
    _, status, usage = os.wait4(process, 0)
    if status:
        raise SystemExit(f"whyword {arguments[0]} failed")
    return CommandUsage(
        seconds=time.perf_counter() - start,
        cpu_seconds=usage.ru_utime + usage.ru_stime,
        peak_megabytes=usage.ru_maxrss * _BYTES_AN_RSS_UNIT / 1e6,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to whyword batch.")
    parser.add_argument("--rows", type=int, nargs="+", default=[1, 3_000, 30_000], help="one row shows the start-up")
    args, flags = parser.parse_known_args()
    print("| Rows | Seconds | CPU seconds | Peak memory, MB |\n|---|---|---|---|")
    for rows in args.rows:
        with tempfile.TemporaryDirectory() as scratch:
            source = Path(scratch, "rows.csv")
            write_input(source, rows)
            usage = measure(["batch", str(source), str(Path(scratch, "results.jsonl")), *flags])
        print(f"| {rows:,} | {usage.seconds:.1f} | {usage.cpu_seconds:.1f} | {usage.peak_megabytes:.0f} |", flush=True)


if __name__ == "__main__":
    main()
