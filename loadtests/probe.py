"""Pseudo-log-likelihood in one run with transformers: the error against a plain loop, and the time against batches."""

import argparse
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers

import whyword
from loadtests.loaded import location_of
from loadtests.timing import seconds
from whyword.backends.onnx.devices import thread_count
from whyword.data.corpora.questions import read_questions

BATCH_SIZE = 32


class MaskedCopy(NamedTuple):
    """A statement with one token masked."""

    statement_index: int
    ids: list[int]
    position: int
    hidden_id: int


def masked_copies(tokenizer: Any, statements: Sequence[str]) -> list[MaskedCopy]:
    """One for each token of each statement, but for the control tokens at its ends."""
    copies = []
    for index, statement in enumerate(statements):
        ids = tokenizer(statement)["input_ids"]
        for position in range(1, len(ids) - 1):
            masked_ids = [*ids[:position], tokenizer.mask_token_id, *ids[position + 1 :]]
            copies.append(MaskedCopy(index, masked_ids, position, ids[position]))
    return copies


def stock_log_likelihoods(network: Any, tokenizer: Any, statements: Sequence[str], *, batch_size: int) -> list[float]:
    """The copies go in batches by length, and only the masked places get a softmax."""
    copies = sorted(masked_copies(tokenizer, statements), key=lambda copy: len(copy.ids))
    sums = [0.0] * len(statements)
    for first in range(0, len(copies), batch_size):
        statement_indices, ids, positions, hidden_ids = zip(*copies[first : first + batch_size], strict=True)
        every_row = range(len(ids))
        with torch.inference_mode():
            logits = network(**tokenizer.pad({"input_ids": ids}, return_tensors="pt")).logits
            log_probabilities = logits[every_row, positions].log_softmax(-1)[every_row, hidden_ids]
        for index, log_probability in zip(statement_indices, log_probabilities.tolist(), strict=True):
            sums[index] += log_probability
    return sums


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("probes", type=Path, help="a file of probes, such as mickey_en.jsonl; its first is used")
    parser.add_argument("--model", default="xlmr")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    torch.set_num_threads(thread_count())
    statements = read_questions([args.probes])[0].options
    model = whyword.load(args.model, device="cpu")
    checkpoint = location_of(model).source
    network = transformers.AutoModelForMaskedLM.from_pretrained(checkpoint).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint)
    run_stock = partial(stock_log_likelihoods, network, tokenizer, statements)

    ours = [statement.log_likelihood for statement in model.probe(statements).statements]
    error = np.abs(np.subtract(ours, run_stock(batch_size=1))).max()
    print(f"{len(statements)} statements; the largest error against the plain loop is {error:.1e}")
    for _ in range(args.rounds):
        our_seconds = seconds(partial(model.probe, statements))
        their_seconds = seconds(partial(run_stock, batch_size=BATCH_SIZE))
        print(
            f"whyword {our_seconds:.2f} s, transformers in batches of {BATCH_SIZE} {their_seconds:.2f} s: "
            f"{their_seconds / our_seconds:.2f}×"
        )


if __name__ == "__main__":
    main()
