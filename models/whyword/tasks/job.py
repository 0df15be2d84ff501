"""A request that has passed every check, and whose cost is known."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from importlib import import_module
from typing import Any, Generic, TypeVar

from pydantic import BaseModel

from whyword.backends.runner import Runner
from whyword.schema import ModelRequest
from whyword.schema.verbs import verb_of
from whyword.tasks.classifier import Classifier
from whyword.tasks.cost import Cost

ReplyType = TypeVar("ReplyType", bound=BaseModel, covariant=True)


class Job(ABC, Generic[ReplyType]):
    """It is made from a classifier, a request and a timeout, and refuses then whatever it will refuse."""

    cost: Cost
    is_urgent = False
    """Whether it is about as quick as a prediction, and so goes before long work in the service."""
    has_optional_work = False
    """Whether it ends with work on `Runner.for_optional_work`, and can answer without all of that."""
    small_questions = 1
    """As in `rehearsal.Rehearsable`."""

    @abstractmethod
    def run(self, runner: Runner, /) -> ReplyType:
        """Do the work. Every model call goes through `runner`."""


JobMaker = Callable[[Classifier, Any, float | None], Job[BaseModel]]
"""As `prepare_job`, or a class of job."""


def prepare_job(classifier: Classifier, request: ModelRequest, timeout: float | None) -> Job[BaseModel]:
    """The job of any verb. Work that an idle machine cannot finish in `timeout` seconds is refused."""
    module = import_module(f"{__package__}.{verb_of(request).name}")
    job: Job[BaseModel] = module.JOB(classifier, request, timeout)
    return job
