"""Any number of texts to classify, as requests that fit their host's limits. `Model` and the clients send them.

The limits are learnt from refusals. That also covers those that depend on the model or the machine, such as memory
and time, and those of a proxy on the way.
"""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from pydantic_core import to_json

from whyword.errors import DeadlineExceeded, Error, InvalidInput, TooLarge
from whyword.schema import Failure, Prediction, PredictRequest, parse
from whyword.schema.containers import predict_items
from whyword.text.blanks import require_not_blank

# An error's field crosses the wire only as the start of its message.
_ABOUT_ONE_TEXT = re.compile(r"texts\[(?P<index>\d+)\](?P<side>\[\d\])?: (?P<cause>.*)", re.DOTALL)
_TOO_MANY_TEXTS = re.compile(r"texts: [\d,]+ items is over the limit of (?P<most>[\d,]+)")
_ABOUT_AN_OPTION = ("model: ", "long_text: ")

_SHRINKING_FOR_TIME = 4
"""Half of a request that was too slow might only just fit its deadline, and miss it once others come."""


@dataclass
class RequestLimits:
    """The most that goes into one request. A client keeps it from call to call, and refusals lower it."""

    texts: int = 256
    bytes: int = 100_000
    """Of the texts as JSON. That is seconds of work on a CPU, so other callers do not wait long behind it."""


@dataclass(eq=False)
class _Entry:
    index: int
    item: Any
    bytes: int = 0
    result: Prediction | Failure | None = None


class PredictQueue:
    """The texts of one call, from when they are drawn until their results are taken. It sends nothing itself.

    The caller adds texts while there is room, sends `next_request`, says how that went, and takes the results.
    `options` is a request without texts. With `fail_alone` a wrong text's result is a `Failure`, and without it the
    error is raised. Either names the text by its place among all that were added.
    """

    def __init__(self, options: PredictRequest, limits: RequestLimits, *, fail_alone: bool) -> None:
        self._options = options
        self._limits = limits
        self._fail_alone = fail_alone
        self._next_index = 0
        self._untaken: deque[_Entry] = deque()
        self._unanswered: deque[_Entry] = deque()
        self._unanswered_bytes = 0
        self._sent: list[_Entry] = []
        self._bytes_in_time = limits.bytes
        """The deadline and the model are this call's own, so this limit is not kept."""
        self._texts_for_now = limits.texts
        """Halved by a refusal that shows no limit, and doubled by each answer."""

    def __len__(self) -> int:
        return len(self._untaken)

    @property
    def has_room(self) -> bool:
        """Whether another text may be added before a request is sent."""
        return len(self._untaken) < self._limits.texts and self._unanswered_bytes < self._most_bytes

    @property
    def has_request(self) -> bool:
        """Whether any text still has to be sent."""
        return bool(self._unanswered)

    def add(self, item: Any) -> None:
        """A text or a pair, unchecked."""
        entry = _Entry(self._next_index, item)
        self._next_index += 1
        self._untaken.append(entry)
        try:
            (entry.item,) = parse(PredictRequest, {"texts": [item]}).texts
            require_not_blank(entry.item, "texts[0]")  # A service would name only the first of a request's blanks.
        except InvalidInput as error:
            self._fail(entry, error)
            return
        entry.bytes = len(to_json(entry.item)) + len(",")
        self._unanswered.append(entry)
        self._unanswered_bytes += entry.bytes

    def fill(self, items: Iterator[Any]) -> bool:
        """Add items while there is room. False once they have run out and every result is taken."""
        if self.has_room:
            for item in items:
                self.add(item)
                if not self.has_room:
                    break
        return bool(self._untaken)

    def next_request(self) -> PredictRequest:
        """The oldest unanswered texts that fit the limits. One that fits none goes alone, for its host to judge."""
        self._sent = []
        size = 0
        for entry in islice(self._unanswered, min(self._limits.texts, self._texts_for_now)):
            size += entry.bytes
            if self._sent and size > self._most_bytes:
                break
            self._sent.append(entry)
        return self._options.model_copy(update={"texts": [entry.item for entry in self._sent]})

    def answered(self, predictions: Sequence[Prediction]) -> None:
        """The last request got these."""
        for entry, prediction in zip(self._sent, predictions, strict=True):
            entry.result = prediction
            self._remove(entry)
        self._texts_for_now = min(2 * self._texts_for_now, self._limits.texts)

    def refused(self, error: InvalidInput | DeadlineExceeded) -> None:
        """The last request got this error. It is raised if no other request could do better."""
        if error.message.startswith(_ABOUT_AN_OPTION):
            raise error
        about_one_text = _ABOUT_ONE_TEXT.match(error.message)
        if about_one_text is None and len(self._sent) > 1:
            self._send_less(error)
            return
        if isinstance(error, DeadlineExceeded) and self._options.timeout is None:
            raise error  # A service admits only what it can finish when idle, so the fault is not the text's.
        culprit = self._sent[int(about_one_text["index"]) if about_one_text else 0]
        self._remove(culprit)
        self._fail(culprit, error)

    def halve(self) -> None:
        """Send half as many texts as in the last request, until answers come again."""
        self._texts_for_now = max(1, len(self._sent) // 2)

    def take(self) -> list[Prediction | Failure]:
        """The next results, as far as all before them are there."""
        results = []
        while self._untaken and (result := self._untaken[0].result) is not None:
            results.append(result)
            self._untaken.popleft()
        return results

    @property
    def _most_bytes(self) -> int:
        return max(1, min(self._limits.bytes, self._bytes_in_time))

    def _send_less(self, error: Error) -> None:
        sent_bytes = sum(entry.bytes for entry in self._sent)
        too_many = _TOO_MANY_TEXTS.match(error.message)
        if too_many:
            self._limits.texts = int(too_many["most"].replace(",", ""))
        elif isinstance(error, TooLarge):
            self._limits.bytes = min(self._limits.bytes, sent_bytes // 2)
        elif isinstance(error, DeadlineExceeded) or error.code == "too_slow":
            self._bytes_in_time = sent_bytes // _SHRINKING_FOR_TIME
        else:  # One of the texts is wrong, and the error does not say which.
            self.halve()

    def _remove(self, entry: _Entry) -> None:
        self._unanswered.remove(entry)
        self._unanswered_bytes -= entry.bytes

    def _fail(self, entry: _Entry, error: Error) -> None:
        about_one_text = _ABOUT_ONE_TEXT.match(error.message)
        side, cause = about_one_text.group("side", "cause") if about_one_text else (None, error.message)
        renamed = type(error)(cause, code=error.code, field=f"texts[{entry.index}]{side or ''}")
        if not self._fail_alone:
            raise renamed from None
        entry.result = Failure.of(renamed)


def predict_options(*, long_text: Any, model: Any, timeout: Any) -> PredictRequest:
    """A request without texts, which is checked before any are drawn."""
    return parse(PredictRequest, {"texts": [], "long_text": long_text, "model": model, "timeout": timeout})


def lazy_items(texts: Any) -> Iterator[Any]:
    """As `predict_items`, but a generator or a file is read only as far as it is needed."""
    return texts if isinstance(texts, Iterator) else iter(predict_items(texts))
