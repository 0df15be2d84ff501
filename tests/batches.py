"""Inputs for `whyword batch`, and comparing its outputs."""

import json
import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests.serving import wait_until

WORDS = ["A", "warm", "funny", "film", "but", "the", "plot", "is", "dull", "and", "bad", "sjov"]


def write_rows(path, count):
    """Distinct texts, of which every seventh is blank and every eleventh is not JSON."""
    with path.open("w") as file:
        for index in range(count):
            text = " ".join([*WORDS[index % 5 : 6 + index % 6], str(index)]) if index % 7 != 3 else " "
            row = {"id": index, "text": text, "language": "en", "rationale": {"span": [0, 1], "rank": [1]}}
            print(json.dumps(row) if index % 11 != 5 else "{oops", file=file)
    return path


def lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def count_lines(path):
    return path.read_bytes().count(b"\n") if path.exists() else 0


def assert_same(path, expected):
    """The same rows in the same order, with scores within the tolerance of the API."""
    for line, expected_line in zip(lines(path), lines(expected), strict=True):
        for field in ("id", "language", "gold", "text", "label", "rationale", "error"):
            assert line.get(field) == expected_line.get(field)
        assert _scores(line) == pytest.approx(_scores(expected_line), abs=1e-4)


def _scores(line):
    return [word["score"] for word in line.get("words", [])]


@contextmanager
def running(*arguments, program="whyword_cli", **options):
    """`whyword batch` in a process of its own, which is killed when the block ends."""
    command = [sys.executable, "-m", program, "batch", *map(str, arguments)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for_lines(process, output, count):
    def written():
        assert process.poll() is None, process.stderr.read()
        return count_lines(output) >= count

    wait_until(written, 240)
