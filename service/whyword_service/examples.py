"""Example requests that suit a model, for the API reference and the warm-up."""

from collections.abc import Sequence

from pydantic import BaseModel

import whyword
from whyword.schema import BatchRequest, ExplainRequest, ModelRequest, PredictRequest
from whyword.schema.verbs import CHOOSE, EXPLAIN, EXPLAIN_BATCH, PREDICT, Verb

_QUERY = "Is the film any good?"
_PASSAGE = "It is a warm and funny film."


def example_for(model: whyword.Model, verb: Verb[BaseModel]) -> ModelRequest:
    """Of a verb that the model answers."""
    classifier = model.head()
    is_reranker = classifier.description.has_values and classifier.description.multi_label
    reads_pairs = is_reranker or classifier.backend.may_need_pairs
    if verb is PREDICT and reads_pairs:
        return PredictRequest(texts=[[_QUERY, _PASSAGE]])
    if verb is EXPLAIN and reads_pairs:
        return ExplainRequest(text=_QUERY, text_pair=_PASSAGE)
    if verb is EXPLAIN and classifier.description.head == "choice":
        choice = CHOOSE.example()
        return ExplainRequest(text=choice.question, options=choice.options)
    example: ModelRequest = verb.example()
    return example


def served_example(models: Sequence[whyword.Model], verb: Verb[BaseModel]) -> BaseModel | None:
    """Of a verb that takes a request, for the first model that answers it. None if it needs a model and none does."""
    if verb is EXPLAIN_BATCH:
        item = served_example(models, EXPLAIN)
        return BatchRequest(items=[item]) if item else None
    if not verb.heads:
        example: BaseModel = verb.example()
        return example
    able_models = [model for model in models if verb.name in model.info().verbs]
    able_models.sort(key=lambda model: model.head().description.head != verb.heads[0])  # A classifier explains first.
    return example_for(able_models[0], verb) if able_models else None
