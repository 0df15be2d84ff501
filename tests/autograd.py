"""`ig` and `lrp` by torch's autograd on a transformers model. Each rule is a patch to one of its functions."""

from contextlib import ExitStack
from unittest import mock

import numpy as np
import torch
import transformers

STEPS = (np.arange(4) + 0.5) / 4
SHARES = {
    **dict.fromkeys(["query", "key", "q_lin", "k_lin", "query_proj", "key_proj"], (0.25,)),
    **dict.fromkeys(["value", "v_lin", "value_proj"], (0.5,)),
    "Wqkv": (0.25, 0.25, 0.5),
    "Wi": (0.5, 0.5),
}
"""Of the gradient at a linear layer's output, or at each equal part of it."""


def autograd_ig(model, encoding, label, *, gated_segments=(0, 1)):
    """The gradient to each word's gate at t², integrated over t. All rows of `encoding` share the first's words."""
    places = [list(zip(row.sequence_ids, row.word_ids, strict=True)) for row in encoding.encodings]
    words = [word for word in dict.fromkeys(places[0]) if word[0] in gated_segments]
    membership = torch.tensor([[[place == word for word in words] for place in row] for row in places]).float()
    is_token = encoding["attention_mask"]
    token_gates = None

    def gated_softmax(scores, dim, **_):
        weights = scores.detach().softmax(dim) * token_gates[:, None, None, :]
        return weights / weights.sum(-1, keepdim=True).clamp(min=1e-30)  # Padding may see only padding.

    def weigh_the_mean(_, __, vectors):
        return vectors * (token_gates * is_token.sum(1, keepdim=True) / token_gates.sum(1, keepdim=True))[..., None]

    model.eval().set_attn_implementation("eager")
    is_choice = "MultipleChoice" in type(model).__name__
    inputs = {name: values[None] if is_choice else values for name, values in encoding.items()}
    integral = np.zeros(len(words))
    with ExitStack() as patches:
        patches.enter_context(mock.patch("torch.nn.functional.softmax", gated_softmax))
        if getattr(model.config, "classifier_pooling", None) == "mean":
            patches.enter_context(model.base_model.final_norm.register_forward_hook(weigh_the_mean))
        for step in STEPS:
            gates = torch.full([len(words)], step**2, requires_grad=True)
            token_gates = (1 - membership @ (1 - gates)) * is_token
            logits = model(**inputs).logits[0]
            log_odds = logits[label]
            if model.config.problem_type not in ("multi_label_classification", "regression"):
                log_odds = log_odds - torch.cat([logits[:label], logits[label + 1 :]]).logsumexp(0)
            (gradient,) = torch.autograd.grad(log_odds, gates)
            integral += gradient.numpy() * 2 * step / len(STEPS)
    return integral


def autograd_lrp(model, encoding, label):
    """Each word's relevance by AttnLRP, and the margin that it is of."""
    vectors = []
    model.eval().requires_grad_().set_attn_implementation("eager")
    with ExitStack() as patches:
        for patch in _lrp_rules(model):
            patches.enter_context(patch)
        embeddings = model.base_model.embeddings
        patches.enter_context(embeddings.register_forward_hook(lambda _, __, output: vectors.append(output)))
        logits = model(**encoding).logits[0]
    has_rivals = model.config.problem_type not in ("multi_label_classification", "regression")
    margin = logits[label] - ((logits.sum() - logits[label]) / (len(logits) - 1) if has_rivals else 0)
    (gradient,) = torch.autograd.grad(margin, vectors[0])
    relevance = (gradient * vectors[0]).sum(-1)[0].detach().numpy()
    words = list(zip(encoding.sequence_ids(), encoding.word_ids(), strict=True))
    distinct = [word for word in dict.fromkeys(words) if word[0] is not None]
    return np.array([relevance[[each == word for each in words]].sum() for word in distinct]), margin.item()


def classifier_and_encoding(folder, passage):
    """What the two functions above take."""
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    return model, transformers.AutoTokenizer.from_pretrained(folder)(*passage, return_tensors="pt")


def _scaled(value, share):
    return value * share + (value * (1 - share)).detach()


def _identity_rule(function):
    return lambda x, **_: x * (function(x) / x).nan_to_num().detach()


def _layer_norm(self, x):
    centred = x - x.mean(-1, keepdim=True)
    scaled = centred / (centred.pow(2).mean(-1, keepdim=True) + self.eps).sqrt().detach() * self.weight
    return scaled if self.bias is None else scaled + self.bias


def _lrp_rules(model):
    gelu = _identity_rule(torch.nn.functional.gelu)
    yield mock.patch("torch.nn.LayerNorm.forward", _layer_norm)
    yield mock.patch("torch.tanh", _identity_rule(torch.tanh))
    yield mock.patch("torch.nn.functional.silu", _identity_rule(torch.nn.functional.silu))
    yield mock.patch("transformers.activations.GELUActivation.forward", lambda _, x: gelu(x))
    for name, module in model.named_modules():
        if shares := SHARES.get(name.rpartition(".")[2]):

            def share_out(_, __, output, shares=shares):
                return torch.cat(list(map(_scaled, output.chunk(len(shares), -1), shares)), -1)

            yield module.register_forward_hook(share_out)
        if by_distance := getattr(module, "disentangled_attention_bias", None):

            def with_whole_shares(query, key, *others, by_distance=by_distance):
                """A product with a table of distances has one factor that depends on the text."""
                return by_distance(_scaled(query, 2), _scaled(key, 2), *others)

            yield mock.patch.object(module, "disentangled_attention_bias", with_whole_shares)
