"""Machine translation of texts. torch is imported, and the model loaded, when the first text is translated."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

from whyword.data.journal import Line
from whyword.text.words import split_sentences
from whyword_training.batching import batched

if TYPE_CHECKING:
    from whyword_training.seq2seq import Seq2SeqModel

MARIAN = "Helsinki-NLP/opus-mt-{source}-{target}"


@dataclass(frozen=True, kw_only=True)
class TranslatorOptions:
    """How to translate between any two languages. In `model` and `prefix`, {source} and {target} are their codes."""

    model: str = MARIAN
    prefix: str | None = None
    """What stands before each sentence. By default nothing, or T5's instruction."""
    device: str = "auto"


class Translator:
    """From the language `source` into `target`."""

    def __init__(self, source: str, target: str, options: TranslatorOptions) -> None:
        self.source = source
        self.target = target
        self.model_name = self._with_languages(options.model)
        self._prefix = options.prefix and self._with_languages(options.prefix)
        self._device = options.device

    @property
    def provenance(self) -> Line:
        """What each translated line records. A run resumes only if it is the same."""
        return {"translator": self.model_name, "prefix": self._prefix, "source": self.source, "format": 1}

    def translate(self, texts: Sequence[str]) -> Iterator[str]:
        """Yield each text's translation. It goes sentence by sentence, since these models drop a long text's end."""
        for batch in batched(texts, self._model.batch_size):
            sentences_by_text = [_sentences_of(text) for text in batch]
            all_sentences = [sentence for sentences in sentences_by_text for sentence in sentences]
            translations = iter(self._model.translate(all_sentences))
            for sentences in sentences_by_text:
                yield " ".join(islice(translations, len(sentences)))

    @cached_property
    def _model(self) -> "Seq2SeqModel":
        from whyword_training.seq2seq import Seq2SeqModel

        return Seq2SeqModel(
            self.model_name, source=self.source, target=self.target, prefix=self._prefix, device=self._device
        )

    def _with_languages(self, template: str) -> str:
        return template.replace("{source}", self.source).replace("{target}", self.target)


def _sentences_of(text: str) -> list[str]:
    return [span.text([text]) for span in split_sentences([text])]
