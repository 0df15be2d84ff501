"""Models and methods as a user would write them, for `--model python:…` and the entry-point group."""

import threading
import time

import numpy as np

import whyword

SECONDS_A_TEXT = 0.002


def count_good(texts):
    """It fails on a text with "poison", and quotes it. It never returns from one with "forever"."""
    for text in texts:
        if "poison" in text:
            raise ValueError(f"cannot read {text}")
        if "forever" in text:
            threading.Event().wait()
    leads = np.array([text.split().count("good") - text.split().count("bad") for text in texts])
    positive = 1 / (1 + np.exp(-leads))
    return np.stack([1 - positive, positive], axis=1)


def slow(texts):
    time.sleep(SECONDS_A_TEXT * len(texts))
    return count_good(texts)


def needs_words(texts):
    if not all(text.strip() for text in texts):
        raise ValueError("a text is empty")
    return count_good(texts)


def __getattr__(name):
    """scikit-learn takes seconds to import, so only a test that names the pipeline gets it."""
    if name != "pipeline":
        raise AttributeError(name)
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    texts = ["a good film", "great music", "a warm cast", "a bad film", "a dull plot", "bad music"]
    return make_pipeline(TfidfVectorizer(), LogisticRegression(C=10)).fit(texts, ["praise"] * 3 + ["blame"] * 3)


def _leave_one_out(text, *, samples, seed):
    whole, *without_each = text(np.vstack([np.ones(len(text), bool), ~np.eye(len(text), dtype=bool)]))
    scores = whole - np.array(without_each)
    return whyword.Attribution(scores, whole - scores.sum())


leave_one_out = whyword.Method(_leave_one_out, caption="The <b>fall</b> in the {scale} without the word.")


def two_words_only(text, *, samples, seed):
    """It fails on the text that the service warms up with."""
    first, second = text(np.eye(len(text), dtype=bool))
    return whyword.Attribution(np.array([first, second]), 0.0)


def endless(text, *, samples, seed):
    """On a text of one word, it is a step of arithmetic that never ends."""
    if len(text) == 1:
        print("endless has begun", flush=True)
        threading.Event().wait()
    return _leave_one_out(text, samples=samples, seed=seed)
