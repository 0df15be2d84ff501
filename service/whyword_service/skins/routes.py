"""What a skin gives the guard: its routes, and its form of an error."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from pydantic import BaseModel, ConfigDict
from starlette.routing import compile_path

from whyword.errors import Error
from whyword_service.core import Core


class Body(BaseModel):
    """The base of what another server's callers send. As that server does, it passes over unknown fields."""

    model_config = ConfigDict(extra="ignore", frozen=True)


class Refusal(NamedTuple):
    """An error as a protocol sends it."""

    status: int
    content: dict[str, str]


@dataclass(frozen=True)
class GetRoute:
    """`describe` takes the core, and each parameter of the path by its name."""

    http_method: ClassVar[str] = "GET"
    path: str
    describe: Callable[..., dict[str, Any]]


@dataclass(frozen=True)
class PostRoute:
    """`read` takes the core, the body's JSON and the path's parameters, and makes the request that `answer` takes."""

    http_method: ClassVar[str] = "POST"
    path: str
    read: Callable[..., BaseModel]
    answer: Callable[[Core, Any], Awaitable[bytes]]


@dataclass(frozen=True)
class RouteMatch:
    """The route of one request."""

    route: GetRoute | PostRoute
    label: str
    """The path without its parameters' values, fit for a log or a metric."""
    parameters: dict[str, str]
    refusal: Callable[[Error], Refusal]


class Skin:
    """One protocol. Of two routes that fit a path, the earlier has it."""

    def __init__(self, routes: Sequence[GetRoute | PostRoute], refusal: Callable[[Error], Refusal]) -> None:
        self._compiled_routes = [(route, compile_path(route.path)) for route in routes]
        self._refusal = refusal

    def match(self, path: str) -> RouteMatch | None:
        """The route at that path, if the protocol has one."""
        for route, (pattern, label, _) in self._compiled_routes:
            path_match = pattern.fullmatch(path)
            if path_match:
                return RouteMatch(route, label, path_match.groupdict(), self._refusal)
        return None
