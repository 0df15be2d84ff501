"""A model's files of settings."""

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


_TYPES_OF_KEYS: dict[str, type[BaseModel]] = {
    "config.json": _Config,
    "tokenizer_config.json": _TokenizerConfig,
    "adapter_config.json": _AdapterConfig,
    "model.safetensors.index.json": _ShardIndex,
}
"""By a file's name, the keys whose readers rely on their types."""


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UnsupportedModel(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise UnsupportedModel(f"{path} is not JSON in UTF-8: {error}") from error
    if not isinstance(content, dict):
        raise UnsupportedModel(f"{path} must hold a JSON object")
    if types := _TYPES_OF_KEYS.get(path.name):
        try:
            parse(types, content)
        except InvalidInput as error:
            raise UnsupportedModel(f"{path}: {error.message}") from None
    return content


def read_json_if_there(path: Path) -> dict[str, Any]:
    return read_json(path) if path.is_file() else {}
