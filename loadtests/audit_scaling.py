"""The time and memory of `whyword audit` on many results, made from real ones with new ids and jittered scores."""

import argparse
import itertools
import json
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="the output of `whyword batch`, with rationales")
    parser.add_argument("--count", type=int, default=100_000)
    args = parser.parse_args()
    lines = [json.loads(line) for line in args.results.read_text(encoding="utf-8").splitlines()]
    generator = random.Random(0)
    with tempfile.TemporaryDirectory() as scratch:
        many, page = Path(scratch, "many.jsonl"), Path(scratch, "audit.html")
        with many.open("w", encoding="utf-8") as file:
            for number, line in zip(range(args.count), itertools.cycle(lines), strict=False):
                # With the same orders of words over and over, the audit's cache of RBO would flatter it.
                words = [word | {"score": word["score"] * generator.lognormvariate(0, 1)} for word in line["words"]]
                print(json.dumps(line | {"id": f"{number // len(lines)}-{line['id']}", "words": words}), file=file)
        began = time.perf_counter()
        outputs = ["--html", str(page), "--json", str(Path(scratch, "audit.json"))]
        subprocess.run([sys.executable, "-m", "whyword_cli", "audit", many, *outputs], check=True, capture_output=True)
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        print(
            f"{args.count:,} results, {many.stat().st_size / 1e6:.0f} MB: {time.perf_counter() - began:.1f} s, "
            f"{used.ru_utime + used.ru_stime:.1f} s of CPU, {used.ru_maxrss / 1e3:.0f} MB at most, "
            f"and a report of {page.stat().st_size / 1e3:.0f} kB"
        )


if __name__ == "__main__":
    main()
