"""The service's settings. Each is read from `WHYWORD_` and its name in capitals."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, FilePath, SecretStr, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

import whyword

Port = Annotated[int, Field(ge=0, le=65_535)]
Count = Annotated[int, Field(gt=0)]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]

_SAFEGUARDS = ("api_key", "tls_cert", "tls_key")
"""Without one of these, the service is less safe than its operator meant."""


class ServiceSettings(BaseSettings):
    """What the operator can set. docs/service.md says what each setting means."""

    model_config = SettingsConfigDict(env_prefix="WHYWORD_", frozen=True)

    models: Annotated[list[str], NoDecode, Field(min_length=1)] = [whyword.DEFAULT_MODEL]
    device: Literal["auto", "cpu", "cuda"] = "auto"
    host: str = "127.0.0.1"
    port: Port = 3000
    grpc_port: Port = 50051
    api_key: SecretStr | None = None
    allowed_hosts: Annotated[list[str], NoDecode] = []
    tls_cert: FilePath | None = None
    tls_key: FilePath | None = None
    timeout: Seconds = 60
    drain_seconds: Seconds = 60
    idle_seconds: Seconds = 75  # Above the 60 s after which load balancers drop an idle connection.
    queue_seconds: Seconds | None = None
    queue_mb: Count = 600
    max_connections: Count = 1000
    max_requests: Count = 256
    max_body_bytes: Count = 2_000_000
    max_text_chars: Count = 100_000
    max_batch_items: Count = 256
    reply_cache_mb: Annotated[int, Field(ge=0)] = 64
    auto_truncate: bool = False
    kserve_predictions: Literal["object", "index", "probabilities"] = "object"

    @model_validator(mode="before")
    @classmethod
    def _drop_empty(cls, values: dict[str, Any]) -> dict[str, Any]:
        """An empty setting keeps its default, unless that would leave the service open."""
        empty_names = [name for name, value in values.items() if isinstance(value, str) and not value.strip()]
        for name in empty_names:
            if name in _SAFEGUARDS:
                raise ValueError(f"WHYWORD_{name.upper()} is set but empty; give it a value, or unset it to go without")
        return {name: value for name, value in values.items() if name not in empty_names}

    @field_validator("api_key")
    @classmethod
    def _fit_for_a_header(cls, key: SecretStr | None) -> SecretStr | None:
        """A header loses the blanks around its value, so the line break that ends a file is no part of the key."""
        if key is None:
            return None
        text = key.get_secret_value().strip()
        if not (text.isascii() and text.isprintable()):
            raise ValueError("a header can hold only printable ASCII; choose another key")
        return SecretStr(text)

    @field_validator("allowed_hosts")
    @classmethod
    def _require_bare_names(cls, hosts: list[str]) -> list[str]:
        for host in hosts:
            if not re.fullmatch(r"[\w.-]+", host, re.ASCII):
                raise ValueError(f"{host!r} is no host's name; give one such as explain.example.com, with no port")
        return [host.lower() for host in hosts]

    @field_validator("models", "allowed_hosts", mode="before")
    @classmethod
    def _split_at_commas(cls, value: Any) -> Any:
        names = value.split(",") if isinstance(value, str) else value
        return [str(name) if isinstance(name, Path) else name.strip() for name in names]

    @model_validator(mode="after")
    def _require_both_tls_files(self) -> Self:
        if (self.tls_cert is None) != (self.tls_key is None):
            raise ValueError("TLS needs both WHYWORD_TLS_CERT and WHYWORD_TLS_KEY")
        return self

    @classmethod
    def read(cls, **overrides: Any) -> Self:
        """The environment's settings, under those `overrides` that are not None. A wrong one is `InvalidInput`."""
        try:
            return cls(**{name: value for name, value in overrides.items() if value is not None})
        except ValidationError as error:
            fault = error.errors()[0]
            message = fault["msg"].removeprefix("Value error, ")
            if fault["loc"]:  # A check of several settings has no place, and names them itself.
                name = str(fault["loc"][0])
                message = f"{name} (WHYWORD_{name.upper()}): {message}"
            raise whyword.InvalidInput(message) from None
