"""The time and memory of `whyword audit` on many results, made from real ones with new ids and jittered scores."""

import argparse
import json
import random
import resource
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from loadtests.timing import seconds


def write_many(real_results: Path, file: Path, count: int) -> None:
    """Write `count` results, by going through the real ones again and again."""
    results = [json.loads(line) for line in real_results.read_text(encoding="utf-8").splitlines()]
    generator = random.Random(0)
    with file.open("w", encoding="utf-8") as stream:
        for number in range(count):
            lap, index = divmod(number, len(results))
            result = results[index]
            # With the same orders of words over and over, the audit's cache of RBO would flatter it.
            words = [word | {"score": word["score"] * generator.lognormvariate(0, 1)} for word in result["words"]]
            print(json.dumps(result | {"id": f"{lap}-{result['id']}", "words": words}), file=stream)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="the output of `whyword batch`, with rationales")
    parser.add_argument("--count", type=int, default=100_000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        many_results = Path(scratch, "many.jsonl")
        page = Path(scratch, "audit.html")
        write_many(args.results, many_results, args.count)

        command = [sys.executable, "-m", "whyword_cli", "audit", str(many_results)]
        command += ["--html", str(page), "--json", str(Path(scratch, "audit.json"))]
        spent = seconds(partial(subprocess.run, command, check=True, capture_output=True))
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        print(
            f"{args.count:,} results, {many_results.stat().st_size / 1e6:.0f} MB: {spent:.1f} s, "
            f"{usage.ru_utime + usage.ru_stime:.1f} s of CPU, {usage.ru_maxrss / 1e3:.0f} MB at most, "
            f"and a report of {page.stat().st_size / 1e3:.0f} kB"
        )


if __name__ == "__main__":
    main()
