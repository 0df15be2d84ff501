"""Training from a file, as `whyword train` does. The file is read first, since torch takes seconds to import."""

from pathlib import Path

from whyword.data.corpora.questions import read_questions
from whyword.data.examples import read_examples
from whyword.data.tables import Layout
from whyword.errors import InvalidInput
from whyword_training.recipe import Recipe


def train_classifier(
    data: Path,
    output: Path,
    *,
    base: str,
    recipe: Recipe,
    device: str = "auto",
    held_out: float = 0,
    phrases: int = 0,
    layout: Layout | None = None,
) -> None:
    """Run `finetune` on a table of labelled texts, or on SST's trees with so many of their short `phrases`."""
    if held_out and phrases:
        raise InvalidInput(
            "they would be parts of the sentences that --hold-out keeps back; give one of the two", field="phrases"
        )
    examples = read_examples(data, phrases=phrases, seed=recipe.seed, layout=layout)
    from whyword_training.finetune import finetune

    finetune(examples, base=base, output=output, recipe=recipe, device=device, held_out=held_out)


def train_chooser(
    data: Path,
    output: Path,
    *,
    base: str,
    recipe: Recipe,
    device: str = "auto",
    held_out: float = 0,
    subset: int | None = None,
    max_options: int | None = None,
) -> None:
    """Run `finetune_choice` on a file of questions or of MCP instances, which `read_questions` reads."""
    questions = read_questions([data], subset=subset, max_options=max_options, seed=recipe.seed)
    from whyword_training.finetune import finetune_choice

    finetune_choice(questions, base=base, output=output, recipe=recipe, device=device, held_out=held_out)
