"""Putting a LoRA adapter (Hu et al. 2022) on a model that is to be trained."""

from pathlib import Path
from typing import Any

import peft

from whyword.bundles import hub
from whyword.errors import InvalidInput

_TARGETS = ("query", "value", "intermediate.dense", "q_lin", "v_lin", "lin1")
_ALPHA_PER_RANK = 2


def with_new_adapter(model: Any, *, rank: int, base: hub.Snapshot, peft_task: str | None) -> Any:
    """Adapt the query, the value and the first feed-forward matrix.

    The lowest third of the layers is left alone, and so needs no gradient. `base` is where `model` came from.
    """
    module_names = [name for name, _ in model.named_modules()]
    targets = [target for target in _TARGETS if any(name.endswith(target) for name in module_names)]
    if not targets:
        raise InvalidInput(f"LoRA knows no matrices of a {model.config.model_type} model; tune it in full")

    # Not every base model's weights hold a pooler, and one drawn at random must travel with the adapter.
    head_modules = ["pooler", "pre_classifier"]
    if peft_task is None:  # For a task that it knows, peft adds the classifier itself.
        head_modules.append("classifier")
    short_names = {name.rpartition(".")[2] for name in module_names}

    layers = model.config.num_hidden_layers
    config = peft.LoraConfig(
        task_type=peft_task,
        r=rank,
        lora_alpha=_ALPHA_PER_RANK * rank,
        target_modules=targets,
        layers_to_transform=list(range(layers // 3, layers)),
        modules_to_save=[name for name in head_modules if name in short_names],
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
