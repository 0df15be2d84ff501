"""The HTTP API as data, from which the guard and the OpenAPI document both work."""

from dataclasses import dataclass

from pydantic import BaseModel

from whyword import schema


@dataclass(frozen=True)
class Route:
    name: str
    summary: str
    request: type[BaseModel] | None
    """None for a GET."""
    reply: type[BaseModel]
    errors: tuple[int, ...]

    @property
    def verb(self) -> str:
        return "POST" if self.request else "GET"


_ANY = (400, 401, 403, 404, 413, 429, 500, 503, 504)

ROUTES = {
    "/v1/explain": Route("explain", "Explain one text", schema.ExplainRequest, schema.Explanation, _ANY),
    "/v1/explain/batch": Route("explain_batch", "Explain several texts", schema.BatchRequest, schema.BatchReply, _ANY),
    "/v1/predict": Route("predict", "Classify texts", schema.PredictRequest, schema.Predictions, _ANY),
    "/v1/choose": Route("choose", "Pick the best of several options", schema.ChooseRequest, schema.Choice, _ANY),
    "/v1/probe": Route("probe", "Rank statements by pseudo-log-likelihood", schema.ProbeRequest, schema.Probe, _ANY),
    "/v1/agreement": Route(
        "agreement", "Compare a rationale with existing scores", schema.ScoreRequest, schema.ScoreReply, _ANY
    ),
    "/v1/models": Route("models", "List the served models", None, schema.ModelList, (401, 403)),
}
