"""AttnLRP (Achtibat et al. 2024). The passes themselves are in `bundles.lrp_graph`."""

from whyword.errors import InvalidInput
from whyword.methods.masked import Attribution, MaskedText


def lrp(text: MaskedText, *, samples: int, seed: int) -> Attribution:
    """`base_value` plus the scores is the margin of the label's logit. It takes no samples."""
    if text.gradients is None:
        raise InvalidInput("this model has no lrp", code="unsupported_method", field="method")
    scores, margin = text.gradients.relevance()
    return Attribution(scores, margin - float(scores.sum()))
