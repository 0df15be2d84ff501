"""A loaded bundle, and the reading of its outputs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from whyword.arrays import Floats
from whyword.backends.onnx.backend import OnnxBackend
from whyword.backends.onnx.devices import Device
from whyword.backends.onnx.int8 import Int8Model
from whyword.backends.onnx.tokens import BundleTokenizer, Encoded
from whyword.bundles import bundle, calibrators
from whyword.bundles.store import BundleLocation
from whyword.errors import InvalidInput, TooLarge
from whyword.evaluation.calibrator import Calibrator
from whyword.schema import GRADIENT_METHODS, MASKING_METHODS, MOST_CHARACTERS, Notice, Prediction, quote_some
from whyword.tasks.cost import Cost
from whyword.text.words import Passage, Span, SpanIndex, is_blank, split_words


@dataclass(frozen=True)
class Classifier:
    """Of labels, of options or of masked tokens, as `manifest.head` says."""

    name: str
    manifest: bundle.Manifest
    tokens: BundleTokenizer
    engine: OnnxBackend
    calibrator: Calibrator | None

    @classmethod
    def open(cls, located: BundleLocation, manifest: bundle.Manifest, device: Device) -> "Classifier":
        tokens = BundleTokenizer(located.bundle / bundle.TOKENIZER, manifest)
        may_have_int8 = not device.half and manifest.layout == "packed" and manifest.head != "mask"
        int8 = Int8Model(located.bundle, manifest, tokens) if may_have_int8 else None
        return cls(
            name=located.name,
            manifest=manifest,
            tokens=tokens,
            engine=OnnxBackend(located.bundle, manifest, device, int8),
            calibrator=calibrators.find(located.source, manifest.fingerprint, is_users=located.is_users),
        )

    @property
    def methods(self) -> list[str]:
        """Those that can be named. `auto` chooses among them."""
        if self.manifest.head == "mask":
            return []
        return [*MASKING_METHODS, *(GRADIENT_METHODS if self.backend.has_gradients else ())]

    def require_time(self, cost: Cost, timeout: float | None, what: str) -> None:
        """Refuse work that an idle machine cannot finish in `timeout` seconds."""
        if timeout is not None and (seconds := cost.seconds(self.backend.idle_seconds_per_token())) > timeout:
            raise InvalidInput(
                f"these {what} need about {seconds:.3g} s, and the deadline is {timeout:g} s; "
                "send fewer or shorter ones",
                code="too_slow",
                field="timeout",
            )

    def probabilities(self, logits: Floats) -> Floats:
        """[..., classes] to the same shape: a sigmoid for each label of a multi-label model, or else a softmax."""
        total = np.logaddexp(0, logits) if self.manifest.multi_label else np.logaddexp.reduce(logits, -1, keepdims=True)
        return np.exp(logits - total)

    def log_odds(self, logits: Floats, label: int) -> Floats:
        """log(p / (1 - p)) of the label, [...], from logits, [..., classes]. It does not saturate as p does."""
        if self.manifest.multi_label:
            return logits[..., label]
        rivals = np.logaddexp.reduce(np.delete(logits, label, axis=-1), axis=-1)
        return np.asarray(logits[..., label] - rivals)

    def margin(self, logits: Floats, label: int) -> float:
        """What LRP explains."""
        return float(logits[label] - (0 if self.manifest.multi_label else np.delete(logits, label).mean()))

    def prediction(self, logits: Floats, labels: Sequence[str], warnings: list[Notice]) -> Prediction:
        probabilities = dict(zip(labels, self.probabilities(logits).tolist(), strict=True))
        likely = [label for label, probability in probabilities.items() if probability >= 0.5]
        return Prediction(
            label=labels[int(logits.argmax())],
            probabilities=probabilities,
            labels=likely if self.manifest.multi_label else None,
            warnings=warnings,
        )


def unknown_words(inputs: Sequence[Encoded]) -> list[Notice]:
    """The warning about characters for which the model has no token, if there are any."""
    words = [word for each in inputs if each.unknown for word in _words_touching(each.passage, each.unknown)]
    if not words:
        return []
    quoted = quote_some(list(dict.fromkeys(words)))
    message = f"the model has no token for some or all of {quoted}, and cannot tell such characters apart"
    return [Notice(code="unknown_words", message=message)]


def require_within_limit(text: str, field: str) -> None:
    if len(text) > MOST_CHARACTERS:
        raise TooLarge(f"{len(text):,} characters is over the limit of {MOST_CHARACTERS:,}; split it", field=field)


def require_words(text: str, field: str) -> None:
    require_within_limit(text, field)
    if is_blank(text):
        raise InvalidInput("the text is blank; give at least one word", code="blank_text", field=field)


def _words_touching(passage: Passage, spans: tuple[Span, ...]) -> list[str]:
    """The distinct words that share a character with a span, or else the spans' own texts."""
    words = split_words(passage)
    index = SpanIndex(words)
    touched = sorted({word for span in spans for word in index.touching(span)})
    named = [words[word] for word in touched] or spans
    return list(dict.fromkeys(span.text(passage) for span in named))
