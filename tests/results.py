"""Result lines made up without a model, and the scores of real ones."""

import json

import numpy as np


def line(scores, span=None, rank=None, *, words=None, right=True, sure=0.95, model="m", method="lrp", **tags):
    """A result that predicts "up" with the probability `sure`. A score of None is a word that was not read."""
    words = words or [f"w{index}" for index in range(len(scores))]
    starts = np.cumsum([0, *(len(word) + 1 for word in words)]).tolist()
    strongest_first = sorted(range(len(scores)), key=lambda index: -abs(scores[index] or 0))
    rank_of_word = {index: place for place, index in enumerate(strongest_first, start=1)}
    return {
        "gold": "up" if right else "down",
        "text": " ".join(words),
        "prediction": {"label": "up", "probabilities": {"down": 1 - sure, "up": sure}},
        "label": "up",
        "method": method,
        "base_value": 0.5,
        "words": [
            {"text": word, "start": start, "end": start + len(word), "score": score, "normalised": None}
            | {"rank": None if score is None else rank_of_word[index]}
            for index, (word, start, score) in enumerate(zip(words, starts, scores, strict=False))
        ],
        "rationale": None if span is None and rank is None else {"span": span, "rank": rank},
        "settings": {"unit": "word", "importance": "absolute", "samples": 500, "rbo_p": 0.68, "top_k": 5},
        "provenance": {"model": model, "fingerprint": model.encode().hex(), "version": "1", "device": "cpu"}
        | {"format": 2, "seed": 0, "rows": 1, "tokens": 1},
    } | tags


def drawn(generator, name, *, signal=1.0, accuracy=0.8, length=8, **tags):
    """A text whose marked words score higher by `signal`. Its words and marks depend on `name` alone."""
    span = sorted(np.random.default_rng(name).choice(length, 3, replace=False).tolist())
    scores = np.abs(generator.normal(size=length)) + signal * np.isin(np.arange(length), span)
    words = [f"t{name}", *("x" * (1 + (name + index) % 5) for index in range(length - 1))]
    rank = [[span[0]], [span[1]]]
    return line(scores.tolist(), span, rank, words=words, right=generator.random() < accuracy, id=name, **tags)


def write(path, lines):
    path.write_text("".join(json.dumps(result) + "\n" for result in lines), encoding="utf-8")
    return path


def corpus(sizes, *, seed=0, **tags):
    """Parallel texts: `sizes` gives each language's number."""
    generator = np.random.default_rng(seed)
    return [drawn(generator, name, language=code, **tags) for code, size in sizes.items() for name in range(size)]


def scores(explanation):
    return np.array([word.score for word in explanation.words])
