"""Made-up reviews, and two models for them that `python:tests.workflows.reviews:NAME` names."""

import random

import numpy as np
import pandas
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import whyword

CUES = {0: ["dull", "bad", "boring"], 1: ["warm", "good", "funny"]}
FILLERS = ["the", "film", "is", "a", "plot", "en", "very"]


def reviews(count, seed=0):
    """A frame with the labels 0 and 1, of which about one in five is wrong. `span` is the word that decides."""
    generator = random.Random(seed)
    rows = []
    for index in range(count):
        mood = int(generator.random() < 0.6)
        cue = generator.choice(CUES[mood])
        text = " ".join(generator.sample([cue, *generator.sample(FILLERS, 4)], 5))
        label = mood if generator.random() < 0.8 else 1 - mood
        rows.append({"id": index, "language": ["en", "da"][index % 2], "text": text, "label": label, "span": [cue]})
    return pandas.DataFrame(rows)


def fit(texts, labels, classifier=None):
    return make_pipeline(TfidfVectorizer(), classifier or LogisticRegression()).fit(texts, labels)


def count_cues(texts):
    margins = np.array([sum((word in CUES[1]) - (word in CUES[0]) for word in text.split()) for text in texts])
    positive = 1 / (1 + np.exp(-2.0 * margins))
    return np.column_stack([1 - positive, positive])


_training = reviews(300, seed=1)
pipeline = fit(_training.text, _training.label)
lexicon = whyword.wrap(count_cues, labels=["negative", "positive"], name="lexicon")
