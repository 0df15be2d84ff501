"""Reading the JSON files that hold a model's settings."""

import json
from pathlib import Path
from re import Pattern
from typing import Any

from pydantic import BaseModel, NonNegativeFloat

from whyword.errors import InvalidInput, UnsupportedModel
from whyword.schema import parse


class _Config(BaseModel):
    model_type: str | None = None
    architectures: list[str] | None = None
    auto_map: dict[str, Any] | None = None
    tokenizer_class: str | None = None


class _TokenizerConfig(BaseModel):
    tokenizer_class: str | None = None
    model_max_length: NonNegativeFloat | None = None


class _AdapterConfig(BaseModel):
    base_model_name_or_path: str | None = None
    revision: str | None = None
    task_type: str | None = None
    auto_mapping: dict[str, Any] | None = None
    target_modules: list[str] | Pattern[str] | None = None
    exclude_modules: list[str] | Pattern[str] | None = None


class _ShardIndex(BaseModel):
    weight_map: dict[str, str] = {}


_KEY_TYPES_BY_FILE: dict[str, type[BaseModel]] = {
    "config.json": _Config,
    "tokenizer_config.json": _TokenizerConfig,
    "adapter_config.json": _AdapterConfig,
    "model.safetensors.index.json": _ShardIndex,
}
"""Only the keys whose types a reader relies on are checked."""


def read_json(path: Path) -> dict[str, Any]:
    """The object in a file. One that is missing, damaged or has a key of the wrong type raises `UnsupportedModel`."""
    try:
        content = json.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UnsupportedModel(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise UnsupportedModel(f"{path} is not JSON in UTF-8: {error}") from error
    if not isinstance(content, dict):
        raise UnsupportedModel(f"{path} must hold a JSON object")
    if path.name in _KEY_TYPES_BY_FILE:
        try:
            parse(_KEY_TYPES_BY_FILE[path.name], content)
        except InvalidInput as error:
            raise UnsupportedModel(f"{path}: {error.message}") from None
    return content


def read_json_if_there(path: Path) -> dict[str, Any]:
    """As `read_json`, but a missing file has no settings."""
    return read_json(path) if path.is_file() else {}
