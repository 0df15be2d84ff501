"""The model's answer to every mask of some short sentences: the truth behind the Shapley benchmarks.

A sentence of 12 words takes about a minute on two cores, so answers are kept in the cache, and a run resumes.
"""

import hashlib

import numpy as np

import whyword
from loadtests import corpus
from whyword import fingerprints
from whyword.arrays import Floats
from whyword.backends.runner import CachingRunner, DirectRunner
from whyword.bundles.cache import cache_folder
from whyword.data.files import replacing
from whyword.methods.masked import MaskedText
from whyword.tasks.explained_text import TextUnderExplanation

WORDS = 12
TUNING, HELD_OUT = 9, 15


def sentences(every: list[corpus.Sentence]) -> tuple[list[corpus.Sentence], list[corpus.Sentence]]:
    """Those that the estimator was tuned on, and those held out. No sentence is another's translation."""
    waiting = corpus.of_length(every, WORDS, WORDS)
    chosen: list[corpus.Sentence] = []
    for turn in range(TUNING + HELD_OUT):
        language, taken = list(corpus.LANGUAGES)[turn % 3], {sentence.id for sentence in chosen}
        free = [sentence for sentence in waiting if sentence.id not in taken]
        chosen.append(next((sentence for sentence in free if sentence.language == language), free[0]))
    return chosen[:TUNING], chosen[TUNING:]


def scores(explanation: whyword.Explanation) -> Floats:
    return np.array([word.score for word in explanation.words])


def masked_text(model: whyword.Model, text: str) -> MaskedText:
    """Valued at the predicted label's probability."""
    explained = TextUnderExplanation(model.classifier, whyword.ExplainRequest(text=text))
    runner = CachingRunner(DirectRunner(model.classifier.backend))
    return explained.masked(runner, int(explained.windowed.logits(runner).argmax()))


def table(model: whyword.Model, text: str) -> Floats:
    """[2 ** words]. Bit i of an index says that word i is present."""
    key = hashlib.sha256(f"{model.info().fingerprint[: fingerprints.SHORT]} {text}".encode()).hexdigest()[:16]
    file = cache_folder() / "benchmarks" / f"{key}.npy"
    if not file.exists():
        masked = masked_text(model, text)
        every_mask = np.arange(2 ** len(masked))[:, None] >> np.arange(len(masked)) & 1 == 1
        with replacing(file) as partial, partial.open("wb") as out:
            np.save(out, masked(every_mask))
    return np.asarray(np.load(file))
