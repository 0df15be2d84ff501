"""Putting a LoRA adapter (Hu et al. 2022) on a model that is to be trained."""

from pathlib import Path
from typing import Any

import peft

from whyword.bundles import hub
from whyword.errors import InvalidInput
from whyword_training import anatomy

_ALPHA_PER_RANK = 2


def with_new_adapter(model: Any, *, rank: int, base: hub.Snapshot, peft_task: str | None) -> Any:
    """Adapt the query, the value and the first feed-forward matrix, and train the head in full.

    The lowest third of the layers is left alone, and so needs no gradient. `base` is where `model` came from.
    """
    targets = anatomy.lora_targets(model)
    if not targets:
        raise InvalidInput(f"LoRA knows no matrices of a {model.config.model_type} model; tune it in full")

    layers = model.config.num_hidden_layers
    config = peft.LoraConfig(
        task_type=peft_task,
        r=rank,
        lora_alpha=_ALPHA_PER_RANK * rank,
        target_modules=targets,
        layers_to_transform=list(range(layers // 3, layers)),
        # Any part of the head may have been drawn at random, so all of it travels with the adapter.
        modules_to_save=anatomy.head_modules(model),
    )
    adapted = peft.get_peft_model(model, config)
    # peft has recorded the folder that the model was loaded from, which another machine does not have.
    config.base_model_name_or_path = base.name
    config.revision = base.revision
    return adapted


def with_earlier_adapter(model: Any, adapter: Path, *, rank: int | None) -> Any:
    """Load an adapter to train it further. Without a `rank` it is merged, so that every weight can be tuned."""
    adapted = peft.PeftModel.from_pretrained(model, adapter, is_trainable=True)
    if rank is None:
        return adapted.merge_and_unload().requires_grad_(True)
    saved_rank = adapted.active_peft_config.r
    if saved_rank != rank:
        raise InvalidInput(f"{adapter} has the rank {saved_rank}; give --lora-rank {saved_rank}")
    return adapted
