"""Answers each text on standard input with LXT's relevance, as lines of JSON. It runs in LXT's environment."""

import json
import sys
import warnings
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from tokenizers import Tokenizer
from transformers.models.bert import modeling_bert


def patch_bert() -> None:
    """Have LXT put its rules into the backward pass of transformers' BERT."""
    # LXT imports torchvision for its rules for images, and warns if zennit is missing. BERT needs neither.
    without_images: Any = SimpleNamespace(vision_transformer=None, cp_LRP=None)
    sys.modules["lxt.efficient.models.vit_torch"] = without_images
    with warnings.catch_warnings(action="ignore"):
        from lxt.efficient import monkey_patch

    monkey_patch(modeling_bert)


def relevance(network: Any, ids: list[int]) -> dict[str, Any]:
    """Input times gradient of the predicted label's margin, at the word embeddings and at the embedding layer."""
    words = network.get_input_embeddings()(torch.tensor([ids])).requires_grad_()
    output = network(inputs_embeds=words, output_hidden_states=True)
    layer = output.hidden_states[0]
    margin = output.logits.max() - output.logits.min()
    word_gradient, layer_gradient = torch.autograd.grad(margin, [words, layer])
    return {
        "ids": ids,
        "words": (words * word_gradient)[0].sum(-1).tolist(),
        "layer": (layer * layer_gradient)[0].sum(-1).tolist(),
    }


def main() -> None:
    folder, threads = sys.argv[1:]
    torch.set_num_threads(int(threads))
    patch_bert()
    network = modeling_bert.BertForSequenceClassification.from_pretrained(folder).eval().requires_grad_(False)
    tokenizer = Tokenizer.from_file(str(Path(folder, "tokenizer.json")))
    for line in sys.stdin:
        ids = tokenizer.encode(json.loads(line)).ids
        print(json.dumps(relevance(network, ids)), flush=True)


if __name__ == "__main__":
    main()
