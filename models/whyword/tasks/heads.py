"""What to tell someone whose model lacks the head that a request needs."""

from typing import NamedTuple

from whyword.errors import InvalidInput
from whyword.schema import Head


class _HeadWording(NamedTuple):
    name: str
    uses: str
    how_to_get_one: str
    if_it_has_no_head: str = ""


_WORDINGS: dict[Head, _HeadWording] = {
    "classify": _HeadWording(
        "classification",
        "predict, and explain without options",
        "fine-tune it with `whyword train`",
        ". If it is for another task, such as embeddings, docs/other-tasks.md shows how whyword.wrap explains it",
    ),
    "choice": _HeadWording(
        "multiple-choice",
        "choose, and explain with options",
        "use xlmr-commonsense, or fine-tune one with `whyword train --task choice`",
    ),
    "mask": _HeadWording(
        "masked-language-model",
        "probe",
        "probe a base model such as FacebookAI/xlm-roberta-base",
        ". DeBERTa-v3 and ELECTRA have none to probe, since they learnt to spot replaced words, and not to fill in any",
    ),
}


def missing_head(model_name: str, *, wanted: Head, own: Head | None) -> InvalidInput:
    """The error, which says how to get the `wanted` head, and what the model's `own` is for."""
    cause = f"the weights of {model_name} hold no {_WORDINGS[wanted].name} head; {_WORDINGS[wanted].how_to_get_one}"
    if own:
        cause += f". They hold a {_WORDINGS[own].name} head, for {_WORDINGS[own].uses}"
    else:
        cause += _WORDINGS[wanted].if_it_has_no_head
    return InvalidInput(cause, code="missing_head", field="model")
