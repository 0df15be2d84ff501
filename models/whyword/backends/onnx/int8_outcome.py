"""What is known of an int8 graph after its trial. It is cached beside the graph."""

from pydantic import BaseModel


class TrialOutcome(BaseModel):
    """How an int8 graph did against float32 on this kind of CPU."""

    obstacle: str | None = None
    """Why the graph is not used. It is then not kept either."""
    error: float = 0
    """The root mean square: of the log-odds for the forward graph, and as a share of the scores for ig."""
    speedup: float = 1
    checksums: dict[str, str] = {}
    """Of the graph's file, by its name."""
