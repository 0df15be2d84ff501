"""LXT's AttnLRP (Achtibat et al. 2024), in a process of its own.

LXT 2.1 needs transformers 4, and it patches torch's own layer norm, which would change every other peer's gradients.
"""

import json
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import whyword
from loadtests.speed.stock import on_torch
from loadtests.speed.token_scores import TokenScores
from whyword.backends.onnx.devices import thread_count

_WORKER = Path(__file__).with_name("lxt_worker.py")


class Relevance(NamedTuple):
    """LXT's scores of one text, taken at two places."""

    of_word_embeddings: TokenScores
    """Where LXT's README takes it."""
    of_embedding_layer: TokenScores
    """Where `lrp` takes it: after the positions are added, and after the layer norm."""


class LxtLrp:
    """Speaks with `lxt_worker.py`, a line of JSON each way."""

    def __init__(self, worker: subprocess.Popen[str]) -> None:
        self._worker = worker

    def relevance(self, text: str) -> Relevance:
        """For the text's predicted label."""
        assert self._worker.stdout
        print(json.dumps(text), file=self._worker.stdin, flush=True)
        line = self._worker.stdout.readline()
        if not line:
            raise RuntimeError("LXT's process has ended; its error is above")
        reply = json.loads(line)
        return Relevance(TokenScores(reply["ids"], reply["words"]), TokenScores(reply["ids"], reply["layer"]))


@contextmanager
def started_lxt(python: Path, model: whyword.Model) -> Iterator[LxtLrp]:
    """`model` is a BERT of two labels."""
    with tempfile.TemporaryDirectory() as folder:
        network, tokenizer = on_torch(model)
        network.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        # Isolated, it sees neither our PYTHONPATH nor the modules beside it.
        command = [str(python), "-I", str(_WORKER), folder, str(thread_count())]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as worker:
            yield LxtLrp(worker)
