"""How long and how fast a repair trains, unless the user says."""

import math

from whyword.bundles.checkpoint import Checkpoint
from whyword_training.recipe import Recipe

_FEWEST_EDITS = 3000
_FEWEST_EDITS_A_PHRASE = 300
_MOST_EPOCHS = 20

_USUAL_WIDTH = 768
_RATE_FOR_PHRASES = 1.5e-5
"""Their own tokens learn faster, so that the rest can stay nearly as it is."""
_RATE_FOR_RATIONALES = 3e-5
_RATE_OF_AN_ADAPTER = 3e-4
_HIGHEST_RATE = 3e-3
_KEYS_OF_THE_WIDTH = ("hidden_size", "dim", "d_model", "n_embd")


def default_recipe(checkpoint: Checkpoint, *, row_count: int, phrase_count: int, rationales: bool) -> Recipe:
    """One pass over the rows, or over a small table as many as give enough edits.

    Dropout is off, since it would move the logits more than an edit does. The rate falls with the model's width, which
    keeps the size of a step alike in all models (Yang et al. 2022).
    """
    fewest_edits = max(_FEWEST_EDITS, _FEWEST_EDITS_A_PHRASE * phrase_count)
    epochs = min(math.ceil(fewest_edits / row_count), _MOST_EPOCHS)
    config = checkpoint.config()
    width = next((config[key] for key in _KEYS_OF_THE_WIDTH if config.get(key)), _USUAL_WIDTH)
    rate_in_full = _RATE_FOR_RATIONALES if rationales else _RATE_FOR_PHRASES
    usual_rate = _RATE_OF_AN_ADAPTER if checkpoint.adapter else rate_in_full
    learning_rate = min(usual_rate * _USUAL_WIDTH / width, _HIGHEST_RATE)
    lora_rank = checkpoint.adapter_settings().get("r")
    return Recipe(epochs=epochs, learning_rate=learning_rate, dropout=False, lora_rank=lora_rank)
