"""From a table's rows to texts to classify."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from whyword.errors import InvalidInput
from whyword.schema import LongText, PredictRequest, parse, quote_some
from whyword.schema.requests import Request, Text
from whyword.tasks.checks import require_words
from whyword.text.words import Passage
from whyword.workflows.batches.rows import TAGS, TaggedRows
from whyword.workflows.memory import Data

log = logging.getLogger("whyword")


class TextToClassify(Request):
    text: Text
    text_pair: Text | None = None

    @property
    def passage(self) -> Passage:
        return (self.text,) if self.text_pair is None else (self.text, self.text_pair)


class TextItems(TaggedRows[TextToClassify]):
    """Each row's text or pair. No other field changes a prediction, so a row's unknown keys are passed over."""

    verb = "predict"
    known_fields: Sequence[str] = (*TextToClassify.model_fields, *TAGS, "label", "options")

    def __init__(self, data: Data, *, long_text: LongText | None = None, **selection: Any) -> None:
        self.long_text = parse(PredictRequest, {"texts": [], "long_text": long_text}).long_text
        super().__init__(data, {} if long_text is None else {"long_text": long_text}, **selection)

    def check_before_first_run(self) -> None:
        self.require_texts()
        unused = self._unused_keys()
        if unused and self.source.format == "table":
            log.info("%s: passing over the keys %s", self.name, quote_some(unused, 15))

    def require_texts(self) -> None:
        """Refuse JSON in which no row has a text, as a table without that column is refused."""
        unused = self._unused_keys()
        if unused and "text" not in self.filled_fields:
            raise InvalidInput(
                f"{self.name}: no row has a text, only {quote_some(unused, 15)}; name its key with --text-column",
                code="invalid_file",
            )

    def _unused_keys(self) -> list[str]:
        return sorted(self.filled_fields.difference(self.known_fields))

    def _request(self, fields: Mapping[str, Any]) -> TextToClassify:
        texts = {name: fields[name] for name in ("text", "text_pair") if name in fields}
        request = parse(TextToClassify, texts)
        for name, text in texts.items():
            require_words(text, name)
        return request
