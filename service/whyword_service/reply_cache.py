"""The encoded replies to recent requests, for identical ones."""

import hashlib
from collections.abc import Callable
from typing import Any, NamedTuple

from cachetools import LRUCache
from pydantic import BaseModel

from whyword.schema import ModelRequest

ReplyEncoder = Callable[[Any], bytes]
"""A protocol's form of a reply. It runs with the request's work, since a large reply takes time and memory."""

_OVERHEAD_BYTES = 300
_MOST_ENTRY_BYTES = 250_000  # A cached reply passes no admission, and each caller that is slow to read holds a copy.


def to_json(reply: BaseModel) -> bytes:
    """The `ReplyEncoder` of HTTP."""
    return reply.model_dump_json().encode()


class CacheKey(NamedTuple):
    """All that a reply's bytes depend on. Two verbs may take the same fields, so the request's type is part of it."""

    model_name: str
    request_type: type[ModelRequest]
    content_digest: bytes
    encode: ReplyEncoder


def content_of(request: ModelRequest) -> str:
    """The fields that decide the reply once the model is chosen, as JSON."""
    return request.model_dump_json(exclude={"timeout", "model"})


def cache_key(model_name: str, request_type: type[ModelRequest], content: str, encode: ReplyEncoder) -> CacheKey:
    """The key of a request with that `content_of`. It holds no text."""
    return CacheKey(model_name, request_type, hashlib.sha256(content.encode()).digest(), encode)


class ReplyCache:
    """It keeps up to `max_bytes`, and drops what was used longest ago. Use it from the event loop only."""

    def __init__(self, max_bytes: int) -> None:
        self._replies: LRUCache[CacheKey, bytes] = LRUCache(max_bytes, _entry_bytes)

    def get(self, key: CacheKey) -> bytes | None:
        """The reply, if it is kept."""
        return self._replies.get(key)

    def offer(self, key: CacheKey, reply: bytes) -> None:
        """Keep the reply, unless it is large."""
        if _entry_bytes(reply) <= min(self._replies.maxsize, _MOST_ENTRY_BYTES):
            self._replies[key] = reply


def _entry_bytes(reply: bytes) -> int:
    return len(reply) + _OVERHEAD_BYTES
