"""Finding the parts of a transformers model by its structure, so that no architecture needs a list of names."""

from typing import Any

import torch

_MATRICES_IN_A_FUSED_ONE = 3
_FEWEST_MATRICES_IN_A_LAYER = 4

Matrices = dict[str, torch.nn.Linear]
"""Those of one layer, in the order in which it makes them, by their names within it."""


def lora_targets(model: Any) -> list[str]:
    """The names of a layer's query, value and first feed-forward matrix, or none if it is not built of such."""
    matrices = _matrices_of_last_layer(model)
    if len(matrices) < _FEWEST_MATRICES_IN_A_LAYER:
        return []
    targets = [*_query_and_value(matrices), _first_feed_forward(matrices)]
    return [_shortest_name(target, among=list(matrices)) for target in targets]


def head_modules(model: Any) -> list[str]:
    """The names of all that has weights above the encoder. BERT keeps its pooler within its base model."""
    above_encoder = [
        name
        for name, module in model.named_children()
        if module is not model.base_model and any(True for _ in module.parameters())
    ]
    has_inner_pooler = getattr(model.base_model, "pooler", None) is not None
    return ["pooler", *above_encoder] if has_inner_pooler else above_encoder


def _matrices_of_last_layer(model: Any) -> Matrices:
    """A layer may be spread over several lists, as XLM's is. ALBERT, whose layers share their weights, has none."""
    lists = [module for module in model.base_model.modules() if isinstance(module, torch.nn.ModuleList)]
    parts_of_layer = [modules[-1] for modules in lists if len(modules) == model.config.num_hidden_layers]
    return {
        name: module
        for part in parts_of_layer
        for name, module in part.named_modules()
        if isinstance(module, torch.nn.Linear)
    }


def _query_and_value(matrices: Matrices) -> list[str]:
    """One name if a single matrix gives the query, the key and the value."""
    first_name, first_matrix = next(iter(matrices.items()))
    if first_matrix.out_features == _MATRICES_IN_A_FUSED_ONE * first_matrix.in_features:
        return [first_name]
    names = []
    for initial in ("q", "v"):
        with_initial = [name for name in matrices if name.rpartition(".")[2].startswith(initial)]
        names += with_initial[:1]
    return names


def _first_feed_forward(matrices: Matrices) -> str:
    """The first after the query that widens its input, or if none does, the last but one."""
    names = list(matrices)
    widening = (name for name in names[1:] if matrices[name].out_features > matrices[name].in_features)
    return next(widening, names[-2])


def _shortest_name(name: str, *, among: list[str]) -> str:
    """The shortest end of a dotted name that no other of them has, since peft matches the ends of names."""
    parts = name.split(".")
    others = [other for other in among if other != name]
    for length in range(1, len(parts)):
        end = ".".join(parts[-length:])
        if not any(f".{other}".endswith(f".{end}") for other in others):
            return end
    return name
