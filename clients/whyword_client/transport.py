"""What the client needs of a protocol, and the calls that it makes over one."""

from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from pydantic import BaseModel

from whyword.schema import Choice, Explanation, ModelList, Predictions, Probe, ScoreReply

R = TypeVar("R", bound=BaseModel)


@dataclass(frozen=True)
class Call(Generic[R]):
    route: str
    rpc: str
    reply: type[R]


PREDICT = Call("/v1/predict", "Predict", Predictions)
EXPLAIN = Call("/v1/explain", "Explain", Explanation)
CHOOSE = Call("/v1/choose", "Choose", Choice)
PROBE = Call("/v1/probe", "Probe", Probe)
AGREEMENT = Call("/v1/agreement", "Agreement", ScoreReply)
MODELS = Call("/v1/models", "Models", ModelList)


class Transport(Protocol):
    async def send(self, call: Call[R], request: BaseModel | None, patience: float | None) -> R:
        """Make one attempt, of at most `patience` seconds. Cancelling it hangs up, which stops the service's work."""

    async def close(self) -> None: ...
