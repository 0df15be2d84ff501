"""AttnLRP (Achtibat et al. 2024). The passes themselves are in `bundles.graphs.lrp`."""

from whyword.methods.masked import Attribution, MaskedText
from whyword.methods.method import Method, cost_of_gradients


def lrp(text: MaskedText, *, samples: int, seed: int) -> Attribution:
    """`base_value` plus the scores is the margin of the label's logit. It takes no samples."""
    assert text.gradients is not None
    scores, margin = text.gradients.relevance()
    return Attribution(scores, margin - float(scores.sum()))


METHOD = Method(
    lrp,
    "Each word's share of the label's lead in logits.",
    cost_of_gradients,
    gradients="relevance",
    value_caption="Each word's share of the value.",
)
