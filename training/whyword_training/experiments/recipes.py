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


def _require_usable(name: str) -> str:
    if not name or "\0" in name:
        raise ValueError("must not be empty or hold a NUL")
    return name


Count = Annotated[int, Field(ge=1)]
Name = Annotated[str, Field(pattern=r"^\w[\w-]*$")]
PathOrName = Annotated[str, AfterValidator(_require_usable)]


class Section(BaseModel):
    """A table of the TOML file. An unknown key is refused."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)


class TrainingSection(Section):
    """The flags of `whyword train`."""

    lora: bool = False
    epochs: Count | None = None
    learning_rate: float | None = None
    batch_size: Count | None = None
    max_tokens: Count | None = None

    def recipe(self, seed: int) -> Recipe:
        """The stock recipe, with the keys that this section sets."""
        settings = self.model_dump(include=set(TrainingSection.model_fields) - {"lora"}, exclude_none=True)
        return replace(LORA if self.lora else FULL, seed=seed, **settings)


class Experiment(Section):
    """The keys at the top of every kind of recipe."""

    format: Literal[1] = 1
    models: list[PathOrName] = Field(min_length=1)
    seeds: list[Annotated[int, Field(ge=0)]] = Field([0], min_length=1)


class ClassifierTrainingSection(TrainingSection):
    """A table for each language, of which `labels` and `examples` pick a part."""

    data: dict[Name, PathOrName] = Field(min_length=1)
    labels: list[str] | None = None
    examples: Count | None = None


class ExplanationSection(Section):
    """The texts with rationales, and the flags of `whyword batch` for them."""

    data: PathOrName
    labels: PathOrName | None = None
    subset: Count | None = None
    methods: list[MethodName] = Field(["shap", "lime"], min_length=1)
    samples: int | None = None
    importance: Importance = "absolute"


class ProtocolExperiment(Experiment):
    """Classifiers that are trained on each language and on all, and then explained."""

    task: Literal["classify"] = "classify"
    protocols: list[Literal["base", "cross", "multi"]] = Field(["base", "cross", "multi"], min_length=1)
    train: ClassifierTrainingSection
    test: ExplanationSection


class QuestionsSection(Section):
    """Files of questions or probes."""

    data: list[PathOrName] = Field(min_length=1)
    """Each may be a pattern, such as xcopa/*/test*.jsonl."""
    subset: Count | None = None
    max_options: Count | None = None


class ChoiceTrainingSection(QuestionsSection, TrainingSection):
    """Questions to train on."""


class ContrastiveExperiment(Experiment):
    """Multiple-choice models that are trained with and without MCP, and then compared."""

    task: Literal["choice"]
    mcp: ChoiceTrainingSection
    train: ChoiceTrainingSection
    test: dict[Name, QuestionsSection] = Field(min_length=1)


def read(path: Path) -> ProtocolExperiment | ContrastiveExperiment:
    """The kind that the file's `task` names."""
    with files.opened(path) as file:
        try:
            content = tomllib.loads(file.read())
        except (ValueError, RecursionError) as error:
            raise InvalidInput(f"it is not TOML: {error}", code="invalid_file") from None
        if content.get("task") == "choice":
            return parse(ContrastiveExperiment, content)
        return parse(ProtocolExperiment, content)
