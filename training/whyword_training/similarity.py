"""How close two sentences are in meaning."""

from collections.abc import Sequence

import torch
import transformers

from whyword_training.pretrained import load_pretrained


class SentenceEncoder:
    """A sentence's vector is the mean of its tokens', which is how Sentence-BERT's paraphrase models pool."""

    def __init__(self, model: str, device: str) -> None:
        self._model, self._tokenizer = load_pretrained(transformers.AutoModel, model, device)

    def similarities(self, originals: Sequence[str], others: Sequence[str]) -> list[float]:
        """The cosine between each original and the other sentence at its index."""
        inputs = self._tokenizer([*originals, *others], padding=True, truncation=True, return_tensors="pt")
        inputs = inputs.to(self._model.device)
        with torch.inference_mode():
            token_vectors = self._model(**inputs).last_hidden_state  # [sentences, tokens, width]
            # A sum has the direction of the mean.
            sentence_vectors = (token_vectors * inputs["attention_mask"][..., None]).sum(1)
        original_vectors, other_vectors = sentence_vectors.chunk(2)
        return list(torch.cosine_similarity(original_vectors, other_vectors).tolist())
