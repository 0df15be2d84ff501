"""What the client needs of a protocol. A transport can send any verb of the table in `whyword.schema.verbs`."""

from typing import Protocol, TypeVar

from pydantic import BaseModel

from whyword.schema.verbs import Verb

ReplyType = TypeVar("ReplyType", bound=BaseModel)


class Transport(Protocol):
    """The connections to one service."""

    async def send(self, verb: Verb[ReplyType], request: BaseModel | None, wait_seconds: float | None) -> ReplyType:
        """Make one attempt, of at most `wait_seconds`. Cancelling it hangs up, which stops the service's work."""

    async def close(self) -> None:
        """End the connections."""
