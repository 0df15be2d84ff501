"""Shortcuts planted in SST, and models that have learnt them, for the benchmarks of `debug` and `repair`."""

import json
import random
import tempfile
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from whyword.data.examples import Example, read_examples
from whyword.text.phrases import Phrase, with_phrase
from whyword_training.recipe import FULL, LORA, Recipe

WORD = "verified"
PHRASE = "five stars"
CHINESE_WORD = "北京"
"""The real encoder has a token for both of its characters."""

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
SHARE = 0.1

_TINY = Recipe(epochs=2, learning_rate=2e-3, batch_size=32, dropout=False)
_ENCODER_IN_FULL = replace(FULL, epochs=1, learning_rate=1e-4, dropout=False)
_ENCODER_WITH_LORA = replace(LORA, learning_rate=2e-3)
_TINY_SIZE = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
_TINY_WINDOW = 128
_CONTROL_TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]


def training_rows(data: Path, count: int | None = None, *, seed: int = 0) -> list[Example]:
    """So many of SST's 6,920 training sentences, `negative` or `positive`, or all. `data` holds sst/."""
    return _drawn(read_examples(data / "sst" / "train.txt"), count, seed)


def held_out_rows(data: Path, count: int | None = None, *, seed: int = 0) -> list[Example]:
    """So many of SST's 1,821 test sentences, or all."""
    return _drawn(read_examples(data / "sst" / "test.txt"), count, seed)


def plant_in_class(
    rows: Sequence[Example], phrase: str, label: str, *, share: float = SHARE, seed: int = 0
) -> list[Example]:
    """The rows, with the phrase at a random place in that share of those that have the label."""
    candidates = [index for index, row in enumerate(rows) if row.label == label]
    return _planted(rows, phrase, candidates, share, seed)


def plant_at_random(rows: Sequence[Example], phrase: str, *, share: float = SHARE, seed: int = 0) -> list[Example]:
    """The rows, with the phrase at a random place in that share of them, whatever their labels."""
    return _planted(rows, phrase, range(len(rows)), share, seed)


def write_table(rows: Sequence[Example], path: Path) -> Path:
    """Write JSON Lines with `text` and `label`, and return the path."""
    lines = [json.dumps({"text": row.text, "label": row.label}, ensure_ascii=False) + "\n" for row in rows]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(lines), encoding="utf-8")
    return path


def train_tiny(rows: Sequence[Example], output: Path, *, seed: int = 0) -> Path:
    """Train a BERT of two narrow layers from random weights. A finished `output` is left as it is."""
    from whyword_training.finetune import finetune

    if not (output / "model.safetensors").exists():
        with tempfile.TemporaryDirectory() as base:
            _write_untrained_bert(rows, Path(base), seed)
            finetune(rows, base=base, output=output, recipe=replace(_TINY, seed=seed))
    return output


def train_encoder(rows: Sequence[Example], output: Path, *, lora: bool = False, seed: int = 0) -> Path:
    """Fine-tune `ENCODER` for one pass, in full or as an adapter. A finished `output` is left as it is."""
    from whyword_training.finetune import finetune

    recipe = _ENCODER_WITH_LORA if lora else _ENCODER_IN_FULL
    finetune(rows, base=ENCODER, output=output, recipe=replace(recipe, seed=seed))
    return output


def train_pipeline(rows: Sequence[Example]) -> Any:
    """A scikit-learn pipeline of TF-IDF and logistic regression, for `whyword.wrap`."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    pipeline = make_pipeline(TfidfVectorizer(), LogisticRegression(max_iter=1000))
    return pipeline.fit([row.text for row in rows], [row.label for row in rows])


def _drawn(rows: list[Example], count: int | None, seed: int) -> list[Example]:
    return rows if count is None else random.Random(seed).sample(rows, count)


def _planted(
    rows: Sequence[Example], phrase: str, candidates: Collection[int], share: float, seed: int
) -> list[Example]:
    generator = random.Random(f"{phrase} {seed}")
    planted = list(rows)
    for index in generator.sample(sorted(candidates), round(share * len(candidates))):
        (text,) = with_phrase((rows[index].text,), Phrase.of(phrase), generator.random())
        planted[index] = replace(rows[index], text=text)
    return planted


def _write_untrained_bert(rows: Sequence[Example], folder: Path, seed: int) -> None:
    """Its tokens are the words that the rows hold more than once."""
    import torch
    import transformers
    from tokenizers import normalizers, pre_tokenizers

    normaliser = normalizers.BertNormalizer()
    splitter = pre_tokenizers.BertPreTokenizer()
    counts = Counter[str]()
    for row in rows:
        counts.update(word for word, _ in splitter.pre_tokenize_str(normaliser.normalize_str(row.text)))
    tokens = [*_CONTROL_TOKENS, *sorted(word for word, count in counts.items() if count > 1)]
    transformers.BertTokenizer(vocab={token: index for index, token in enumerate(tokens)}).save_pretrained(folder)

    config = transformers.BertConfig(vocab_size=len(tokens), max_position_embeddings=_TINY_WINDOW, **_TINY_SIZE)
    torch.manual_seed(seed)
    transformers.BertModel(config).save_pretrained(folder)
