"""What a model says of many passages."""

from collections.abc import Sequence

from tqdm.auto import tqdm

import whyword
from whyword.schema import Prediction
from whyword.text.words import Passage
from whyword_training.batching import batched

_PASSAGES_A_CALL = 64


def predictions_of(model: whyword.Model, passages: Sequence[Passage], title: str) -> list[Prediction]:
    """One for each passage, with a progress bar of that title if they take long. Equal passages run once."""
    distinct = sorted(set(passages), key=lambda passage: (sum(map(len, passage)), passage))
    by_passage: dict[Passage, Prediction] = {}
    with tqdm(total=len(distinct), desc=title, unit="text", delay=2, mininterval=1) as bar:
        for group in batched(distinct, _PASSAGES_A_CALL):
            texts = [passage[0] if len(passage) == 1 else passage for passage in group]
            by_passage.update(zip(group, model.predict(texts), strict=True))
            bar.update(len(group))
    return [by_passage[passage] for passage in passages]
