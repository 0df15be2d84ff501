"""Machine translation with any of transformers' sequence-to-sequence models."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import torch
import transformers

from whyword.data.examples import Example
from whyword.data.journal import Line, resume_jsonl
from whyword.errors import InvalidInput, ModelNotFound
from whyword.text.words import is_blank, split_sentences
from whyword_training.finetune import choose_device

log = logging.getLogger("whyword")

MARIAN = "Helsinki-NLP/opus-mt-{source}-{target}"
_T5_NAMES = {"en": "English", "de": "German", "fr": "French", "ro": "Romanian", "da": "Danish", "it": "Italian"}
_TEXTS_AT_ONCE = {"cpu": 16, "cuda": 64}
_MOST_TOKENS = 512


def pretrained(loader: Any, name: str, **options: Any) -> Any:
    """Many of MarianMT's models have no safetensors. transformers reads their files as weights alone, with no code."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        return loader.from_pretrained(name, trust_remote_code=False, **options)
    except Exception as error:  # transformers has no error type of its own.
        raise ModelNotFound(f"cannot load {name}: {str(error).splitlines()[0]}") from error


@dataclass
class Translator:
    """`model` and `prefix` may hold {source} and {target}. The model is loaded when it is first needed."""

    source: str
    target: str
    model: str = MARIAN
    prefix: str | None = None
    """What stands before each sentence. By default nothing, or T5's instruction."""
    device: str = "auto"

    def __post_init__(self) -> None:
        self.model, self.prefix = self._filled(self.model), self.prefix and self._filled(self.prefix)

    @property
    def provenance(self) -> Line:
        return {"translator": self.model, "prefix": self.prefix, "source": self.source, "format": 1}

    def __call__(self, texts: Sequence[str]) -> Iterator[str]:
        """Sentence by sentence, since these models drop the later sentences of a long text."""
        step = _TEXTS_AT_ONCE[choose_device(self.device)]
        for first in range(0, len(texts), step):
            split = [[span.text([text]) for span in split_sentences([text])] for text in texts[first : first + step]]
            sentences = [sentence for each in split for sentence in each]
            done = (
                text for at in range(0, len(sentences), step) for text in self._translate(sentences[at : at + step])
            )
            yield from (" ".join(islice(done, len(each))) for each in split)

    def _translate(self, sentences: list[str]) -> list[str]:
        model, tokenizer, prefix, forced = self._loaded
        inputs = tokenizer([prefix + sentence for sentence in sentences], padding=True, return_tensors="pt")
        if (length := inputs["input_ids"].shape[1]) > _MOST_TOKENS:
            longest = max(sentences, key=len)
            raise InvalidInput(f"the sentence {longest[:40]!r}… has over {_MOST_TOKENS} tokens; split it")
        with torch.inference_mode():
            most = min(3 * length + 10, _MOST_TOKENS)
            outputs = model.generate(**inputs.to(model.device), max_length=most, do_sample=False, **forced)
        return [text.strip() for text in tokenizer.batch_decode(outputs, skip_special_tokens=True)]

    @cached_property
    def _loaded(self) -> tuple[Any, Any, str, dict[str, int]]:
        tokenizer = pretrained(transformers.AutoTokenizer, self.model)
        model = pretrained(transformers.AutoModelForSeq2SeqLM, self.model).to(choose_device(self.device)).eval()
        prefix, forced = self.prefix or "", {}
        if self.prefix is None and model.config.model_type == "t5":
            if not {self.source, self.target} <= _T5_NAMES.keys():
                raise InvalidInput('T5 needs its instruction; give --prefix "translate English to …: "')
            prefix = f"translate {_T5_NAMES[self.source]} to {_T5_NAMES[self.target]}: "
        if hasattr(tokenizer, "src_lang"):  # M2M-100, mBART and NLLB know many languages, each by a token.
            known = tokenizer.get_vocab()
            for code in (self.source, self.target):
                if code not in known and f"__{code}__" not in known:
                    raise InvalidInput(f"{self.model} has no language {code!r}; use the codes of its model card")
            tokenizer.src_lang = self.source
            forced = {"forced_bos_token_id": known.get(f"__{self.target}__", known.get(self.target))}
        return model, tokenizer, prefix, forced

    def _filled(self, template: str) -> str:
        return template.replace("{source}", self.source).replace("{target}", self.target)


def translate_examples(examples: Sequence[Example], translator: Translator, output: Path) -> list[Line]:
    """Write rows that `whyword train` reads, or finish those of an earlier run."""

    def work(first: int) -> Iterator[Line]:
        texts = translator([text for e in examples[first:] for text in (e.text, e.text_pair) if text is not None])
        for number, example in enumerate(examples[first:], first):
            line: Line = {}
            for name, original in (("text", example.text), ("text_pair", example.text_pair)):
                if original is not None and is_blank(line.setdefault(name, next(texts))):
                    log.warning("Row %d came out blank, so it keeps its original", number)
                    line[name] = original
            yield line

    stamps = [
        {
            "id": number,
            "language": translator.target,
            "label": list(example.label) if isinstance(example.label, tuple) else example.label,
            "original": example.text,
            **({} if example.text_pair is None else {"original_pair": example.text_pair}),
            "provenance": translator.provenance,
        }
        for number, example in enumerate(examples)
    ]
    return resume_jsonl(output, stamps, work, unit="text")
