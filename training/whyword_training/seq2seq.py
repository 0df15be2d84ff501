"""Running any of transformers' sequence-to-sequence models as a translator."""

import torch
import transformers

from whyword.errors import InvalidInput
from whyword_training.batching import batched
from whyword_training.pretrained import load_pretrained

_LANGUAGES_OF_T5 = {"en": "English", "de": "German", "fr": "French", "ro": "Romanian", "da": "Danish", "it": "Italian"}
_BATCH_SIZES = {"cpu": 16, "cuda": 64}
_MOST_TOKENS = 512
# A model that repeats itself is stopped at so many times the input's tokens, and a few more.
_MOST_GROWTH = 3
_SPARE_TOKENS = 10
_QUOTED_CHARACTERS = 40


class Seq2SeqModel:
    """A loaded model, set to one pair of languages. Without a `prefix`, T5 gets its instruction and others nothing."""

    def __init__(self, name: str, *, source: str, target: str, prefix: str | None, device: str) -> None:
        self._model, self._tokenizer = load_pretrained(transformers.AutoModelForSeq2SeqLM, name, device)
        self.batch_size = _BATCH_SIZES[self._model.device.type]
        self._prefix = prefix or ""
        if prefix is None and self._model.config.model_type == "t5":
            self._prefix = _t5_instruction(source, target)
        self._generation_options: dict[str, int] = {}
        if hasattr(self._tokenizer, "src_lang"):  # M2M-100, mBART and NLLB know many languages, each by a token.
            self._language_token_id(source, name)
            self._generation_options["forced_bos_token_id"] = self._language_token_id(target, name)
            self._tokenizer.src_lang = source

    def translate(self, sentences: list[str]) -> list[str]:
        """One translation for each sentence."""
        translations = []
        for batch in batched(sentences, self.batch_size):
            translations += self._translate_batch(batch)
        return translations

    def _translate_batch(self, sentences: list[str]) -> list[str]:
        inputs = self._tokenizer([self._prefix + sentence for sentence in sentences], padding=True, return_tensors="pt")
        input_length = inputs["input_ids"].shape[1]
        if input_length > _MOST_TOKENS:
            opening = max(sentences, key=len)[:_QUOTED_CHARACTERS]
            raise InvalidInput(f"the sentence {opening!r}… has over {_MOST_TOKENS} tokens; split it")
        max_length = min(_MOST_GROWTH * input_length + _SPARE_TOKENS, _MOST_TOKENS)
        with torch.inference_mode():
            outputs = self._model.generate(
                **inputs.to(self._model.device), max_length=max_length, do_sample=False, **self._generation_options
            )
        return [text.strip() for text in self._tokenizer.batch_decode(outputs, skip_special_tokens=True)]

    def _language_token_id(self, code: str, name: str) -> int:
        """A language that the model `name` does not have is refused."""
        vocabulary = self._tokenizer.get_vocab()
        for token in (f"__{code}__", code):
            if token in vocabulary:
                return int(vocabulary[token])
        raise InvalidInput(f"{name} has no language {code!r}; use the codes of its model card")


def _t5_instruction(source: str, target: str) -> str:
    if source not in _LANGUAGES_OF_T5 or target not in _LANGUAGES_OF_T5:
        raise InvalidInput('T5 needs its instruction, such as "translate English to …: "', field="prefix")
    return f"translate {_LANGUAGES_OF_T5[source]} to {_LANGUAGES_OF_T5[target]}: "
