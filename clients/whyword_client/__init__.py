"""Call a whyword service over HTTP or gRPC, with the verbs and types of `whyword.Model`.

Importing this package needs httpx and pydantic alone. A `grpc://` address also needs grpcio and protobuf.
"""

from whyword_client.async_client import DEFAULT_URL, AsyncClient
from whyword_client.client import Client

__all__ = ["DEFAULT_URL", "AsyncClient", "Client"]
