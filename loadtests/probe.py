"""Pseudo-log-likelihood in one run with transformers: the error against a plain loop, and the time against batches."""

import argparse
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
import transformers

import whyword
from loadtests.loaded import location_of
from whyword.backends.onnx.devices import thread_count
from whyword.data.corpora.questions import read_questions


def copies(tokenizer: Any, statement: str) -> list[tuple[list[int], int, int]]:
    """A masked copy for each token, with the token's place and id."""
    ids = tokenizer(statement)["input_ids"]
    return [([*ids[:at], tokenizer.mask_token_id, *ids[at + 1 :]], at, ids[at]) for at in range(1, len(ids) - 1)]


def stock(model: Any, tokenizer: Any, statements: Sequence[str], batch_size: int) -> list[float]:
    """The copies go in batches by length, and only the masked places get a softmax."""
    rows = [(owner, *copy) for owner, text in enumerate(statements) for copy in copies(tokenizer, text)]
    rows.sort(key=lambda row: len(row[1]))
    sums = [0.0] * len(statements)
    for first in range(0, len(rows), batch_size):
        owners, ids, places, wanted = zip(*rows[first : first + batch_size], strict=True)
        every = range(len(owners))
        with torch.inference_mode():
            logits = model(**tokenizer.pad({"input_ids": ids}, return_tensors="pt")).logits
            for owner, term in zip(owners, logits[every, places].log_softmax(-1)[every, wanted].tolist(), strict=True):
                sums[owner] += term
    return sums


def timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("probes", type=Path, help="a file of probes, such as mickey_en.jsonl; its first is used")
    parser.add_argument("--model", default="xlmr")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    torch.set_num_threads(thread_count())
    statements = read_questions([args.probes])[0].options
    ours = whyword.load(args.model, device="cpu")
    model = transformers.AutoModelForMaskedLM.from_pretrained(location_of(ours).source).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(location_of(ours).source)

    found = [statement.log_likelihood for statement in ours.probe(statements).statements]
    error = max(abs(a - b) for a, b in zip(found, stock(model, tokenizer, statements, 1), strict=True))
    print(f"{len(statements)} statements; the largest error against the plain loop is {error:.1e}")
    for _ in range(args.rounds):
        own, theirs = timed(lambda: ours.probe(statements)), timed(lambda: stock(model, tokenizer, statements, 32))
        print(f"whyword {own:.2f} s, transformers in batches of 32 {theirs:.2f} s: {theirs / own:.2f}×")


if __name__ == "__main__":
    main()
