"""Made-up reviews with planted words, and models whose every weight is known."""

import random

import numpy as np

import whyword

LABELS = ["negative", "positive"]
CUES = {"dull": -2, "bad": -2, "boring": -2, "warm": 2, "good": 2, "funny": 2}
FILLERS = [f"{first}{second}" for first in ("za", "ko", "mi", "tu", "re", "so") for second in ("la", "ne", "pi", "do")]


def reviews(count=400, planted="verified", *, share=0.15, seed=0, blank=" ", cues=CUES, fillers=FILLERS):
    """Each has one cue, which gives its label. So many of them also hold `planted`, whatever their label."""
    generator = random.Random(seed)
    rows = []
    for index in range(count):
        cue = generator.choice(list(cues))
        words = [cue, *generator.sample(fillers, generator.randint(3, 8))]
        words += [planted] * (generator.random() < share)
        generator.shuffle(words)
        rows.append({"text": blank.join(words), "label": LABELS[cues[cue] > 0], "shop": "ab"[index % 2]})
    return rows


def margins(texts, weights):
    joined = [text if isinstance(text, str) else " ".join(text) for text in texts]
    return np.array([0.1 + sum(weight for word, weight in weights.items() if word in text) for text in joined])


def lexicon(extra=(), *, cues=CUES, calls=None, **options):
    """A wrapped function. `extra` has weights beside the cues', and `calls` gets every text that it is asked about."""
    weights = cues | dict(extra)

    def probabilities(texts):
        if calls is not None:
            calls.extend(texts)
        positive = 1 / (1 + np.exp(-margins(texts, weights)))
        return np.column_stack([1 - positive, positive])

    return whyword.wrap(probabilities, labels=LABELS, **{"name": "lexicon", "fingerprint": repr(weights)} | options)


biased = lexicon({"verified": 3}, name="biased")
sound = lexicon(name="sound")
