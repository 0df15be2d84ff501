"""An experiment's TOML file. docs/experiments.md describes it."""

import tomllib
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from whyword.data.corpora import files
from whyword.errors import InvalidInput
from whyword.schema import Importance, MethodName, parse
from whyword_training.recipe import FULL, LORA, Recipe


def _require_location(name: str) -> str:
    if not name or "\0" in name:
        raise ValueError("must not be empty or hold a NUL")
    return name


Count = Annotated[int, Field(ge=1)]
Name = Annotated[str, Field(pattern=r"^\w[\w-]*$")]
Location = Annotated[str, AfterValidator(_require_location)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)


class Training(Section):
    """The flags of `whyword train`."""

    lora: bool = False
    epochs: Count | None = None
    learning_rate: float | None = None
    batch_size: Count | None = None
    max_tokens: Count | None = None

    def recipe(self, seed: int) -> Recipe:
        given = self.model_dump(include=set(Training.model_fields) - {"lora"}, exclude_none=True)
        return replace(LORA if self.lora else FULL, seed=seed, **given)


class Experiment(Section):
    format: Literal[1] = 1
    models: list[Location] = Field(min_length=1)
    seeds: list[Annotated[int, Field(ge=0)]] = Field([0], min_length=1)


class Classifying(Training):
    data: dict[Name, Location] = Field(min_length=1)
    labels: list[str] | None = None
    examples: Count | None = None


class Explaining(Section):
    data: Location
    labels: Location | None = None
    subset: Count | None = None
    methods: list[MethodName] = Field(["shap", "lime"], min_length=1)
    samples: int | None = None
    importance: Importance = "absolute"


class Protocols(Experiment):
    task: Literal["classify"] = "classify"
    protocols: list[Literal["base", "cross", "multi"]] = Field(["base", "cross", "multi"], min_length=1)
    train: Classifying
    test: Explaining


class Questions(Section):
    data: list[Location] = Field(min_length=1)
    """Each may be a pattern, such as xcopa/*/test*.jsonl."""
    subset: Count | None = None
    max_options: Count | None = None


class Choosing(Questions, Training):
    pass


class Contrastive(Experiment):
    task: Literal["choice"]
    mcp: Choosing
    train: Choosing
    test: dict[Name, Questions] = Field(min_length=1)


def read(path: Path) -> Protocols | Contrastive:
    with files.opened(path) as file:
        try:
            content = tomllib.loads(file.read())
        except (ValueError, RecursionError) as error:
            raise InvalidInput(f"it is not TOML: {error}", code="invalid_file") from None
        return parse(Contrastive, content) if content.get("task") == "choice" else parse(Protocols, content)
